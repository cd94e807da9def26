/* Each child's one timer: start and job deadlines, slow jobs, memory, and jobs that are stuck
 * behind another. It does not run for an idle child. */
#pragma once

#include "daemon/broker/child.h"

/* Call it when the child's state or batch has changed. */
void watch_schedule(struct child *child);
void watch_on_timer(struct ev_loop *loop, ev_timer *timer, int events);

/* Notes the memory of a child that has become ready. */
void watch_take_baseline(struct child *child);
