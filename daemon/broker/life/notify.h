/* What the broker tells whoever started it: systemd, or `brood run` through a pipe. */
#pragma once

#include "daemon/broker/life/generation.h"

/* Starts the watchdog's heartbeat, and the one that keeps a long build or drain from timing out. */
void notify_init(int ready_fd);

void notify_reloading(void);
void notify_stopping(void);

/* Ends the start or a reload, even one that has failed. `generation` is 0 when none serves. */
void notify_ready(unsigned generation, bool has_failed);

/* Keeps systemd waiting, and shows the progress of the build, until one of the calls above. */
void notify_building(const struct generation *generation);
