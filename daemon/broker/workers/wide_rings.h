/* Decides when a channel gets wider rings. A request or a reply that fits in its ring is used where
 * it lies, and one that does not is copied out of it, piece by piece.
 *
 * Fresh memory costs more than that copy. So rings widen only for a worker that has just had a
 * frame which was too large for the usual ones, and go back once it has had none for
 * BUFFER_KEEP_MS. All wide rings together take at most a quarter of max_total_buffer, and only what
 * clients leave of it.
 */
#pragma once

#include "daemon/broker/events.h"
#include "ipc/channel.h"

struct wide_rings {
    struct channel *channel;
    bool (*is_idle)(struct wide_rings *rings); /* whether the channel could be rewound now */
    size_t needed;                             /* by the largest recent frame, or 0 */
    double needed_at;
    ev_timer timer;
};

void wide_rings_init(struct wide_rings *rings, struct channel *channel,
                     bool (*is_idle)(struct wide_rings *rings));

/* Before the channel is closed. */
void wide_rings_stop(struct wide_rings *rings);

/* A frame of `size` bytes, with its header, is passing in either direction. */
void wide_rings_note(struct wide_rings *rings, size_t size);

/* Sizes the rings, just before a rewind. There is nothing to do while `needed` is 0. */
void wide_rings_fit(struct wide_rings *rings);
