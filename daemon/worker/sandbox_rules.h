/* The system calls that a sandbox allows, and their compilation into a seccomp filter. */
#pragma once

#include "conf/conf.h"

#include <linux/filter.h>

/* A filter is compiled once, with these in place of what only a worker knows. */
enum { SANDBOX_OWN_PID = 0x7ffffff1, SANDBOX_OWN_SOCKET, SANDBOX_OWN_FILE };

/* The filter of a learning pool asks its listener about each call that a bare sandbox would stop.
 * The instructions come from malloc. Returns 0 or a negative errno. */
int sandbox_rules_compile(const struct conf_pool *pool, bool has_interpreter,
                          struct sock_fprog *filter);

/* Whether sandbox_read and sandbox_scratch allow this call or fail it softly, with `command` as its
 * second argument.
 */
bool sandbox_rules_come_with_files(const char *call, uint64_t command);

/* Whether the pool's sandbox_allow lists any of these names, which are separated by spaces. */
bool sandbox_rules_list_any(const struct conf_pool *pool, const char *calls);
