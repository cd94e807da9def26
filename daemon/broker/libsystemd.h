/* libsystemd, which the broker loads when systemd has started it.
 *
 * Linking it would put it and its six dependencies into the master, where their forty mappings make
 * each fork a fifth slower. */
#pragma once

#include <stdbool.h>
#include <systemd/sd-daemon.h>

/* Outside a service, `is_loaded` is false and the rest NULL. */
extern struct libsystemd {
    bool is_loaded;
    typeof(sd_notifyf) *notifyf;
    typeof(sd_watchdog_enabled) *watchdog_enabled;
    typeof(sd_listen_fds) *listen_fds;
    typeof(sd_is_socket_unix) *is_socket_unix;
} libsystemd;

/* False, after logging why, if it is needed and cannot be loaded. */
bool libsystemd_load(void);
