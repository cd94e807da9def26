/* `sandbox = learn`. The filter holds up each call that a bare sandbox would stop, and tells a
 * thread of the worker, which notes what the call needs and then lets it go on.
 *
 * The workers of a pool share their lessons, so a setting is logged only when it grows, and the
 * last line for each is the whole of it. The functions that fail have called build_fail. */
#pragma once

#include <linux/filter.h>
#include <stdbool.h>

struct sandbox_lessons;

/* In the master, once for each pool that learns. May be NULL. */
struct sandbox_lessons *sandbox_learn_prepare(void);

/* In a worker of that pool, which has set no_new_privs. */
bool sandbox_learn_start(struct sandbox_lessons *shared, const struct sock_fprog *filter);

/* In a sandboxed worker, which must not be able to teach another pool. */
void sandbox_learn_unmap(struct sandbox_lessons *shared);
