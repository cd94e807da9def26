/* How much memory clients may hold in the broker, and the return of what they no longer use. */
#pragma once

#include "daemon/broker/client.h"

/* Whether its unread replies, with `more` bytes, are so many that no more of its jobs should start.
 */
bool allowance_is_choked(const struct client *client, size_t more);

/* Whether its unread replies alone are past a limit. */
bool allowance_is_flooded(const struct client *client);

/* The error for the limit that forbids reading more from it, or NULL. */
const char *allowance_limit_reached(const struct client *client);

/* Call the first before its buffers are consumed, and the second afterwards. That one returns
 * whether to call them again after BUFFER_KEEP_MS, even if nothing happens. */
void allowance_shrink(struct client *client);
bool allowance_count(struct client *client);

/* Frees its buffers. */
void allowance_release(struct client *client);

size_t allowance_total(void);
