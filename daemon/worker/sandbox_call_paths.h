/* The files that a system call is about to use, for `sandbox = learn`. */
#pragma once

#include <linux/seccomp.h>
#include <stdbool.h>

typedef void sandbox_path_visitor(const char *path, bool writes);

/* Calls `visit` with the real path of each, while the call, whose name is `name`, is held up. It
 * takes no lock, since the thread that is held up may have it. */
void sandbox_call_paths_each(const struct seccomp_notif *call, const char *name,
                             sandbox_path_visitor *visit);
