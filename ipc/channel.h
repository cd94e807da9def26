/* The mapping that the broker shares with one worker: a ring of bytes each way, and the word that
 * says which jobs have started.
 *
 * What a worker has published outlives it, so a crash loses no finished reply. Neither side makes a
 * system call while the other is awake; a side that sleeps asks to be rung on the socketpair.
 *
 * Each side keeps its own positions in private memory, and checks the other's before use. The
 * broker also copies bytes out before it relies on them. `broken` is set, for good, by a value that
 * cannot be.
 *
 * The broker may swap the usual rings for a wider pair, which has no memory at other times. */
#pragma once

#include "ipc/buffer.h"

#include <stdbool.h>
#include <stdint.h>

enum { CHANNEL_RING_SIZE = 1 << 20, CHANNEL_WIDEST_RING = 32 << 20 };

enum channel_side { CHANNEL_BROKER, CHANNEL_WORKER };

struct channel {
    struct channel_shared *shared;
    char *whole;    /* a second mapping that takes in the wide rings, once they have been used */
    char *rings[2]; /* those in use, by the side that writes */
    uint32_t ring_size;
    enum channel_side side;
    uint32_t written, read; /* bytes so far, wrapping around */
    uint32_t origins[2];    /* by side: a position that lies at the start of its ring */
    bool can_widen, broken;
};

/* The broker's side. Returns the descriptor for channel_attach, or -1 with errno set. */
int channel_create(struct channel *channel);
bool channel_attach(struct channel *channel, int fd);
void channel_close(struct channel *channel);

/* The broker, while both rings are empty and the worker has no job: has them start over at their
 * first byte. So light traffic stays in the cache, and leaves the rest of the rings untouched. The
 * worker follows when the next bytes come. */
void channel_rewind(struct channel *channel);

/* The broker, just before channel_rewind: gives each ring `size` bytes, a power of two from
 * CHANNEL_RING_SIZE to CHANNEL_WIDEST_RING. The usual size frees the wide rings' memory, and any
 * other may fail. */
bool channel_resize(struct channel *channel, uint32_t size);

/* How many bytes the outgoing ring can take. */
size_t channel_room(struct channel *channel);

/* Writes no more than channel_room gave. The other side sees it after channel_publish. */
void channel_write(struct channel *channel, const void *bytes, size_t size);
void channel_publish(struct channel *channel);

/* Where the next `size` bytes can be written in place, or NULL if they would not fit before the
 * ring wraps around. They count as written only after channel_commit. */
char *channel_reserve(struct channel *channel, size_t size);
void channel_commit(struct channel *channel, size_t size);

/* How many bytes the other side has published that this one has not consumed. */
size_t channel_unread(struct channel *channel);

/* Each takes no more than channel_unread gave. Only the second gives the room back. */
void channel_peek(const struct channel *channel, void *bytes, size_t size);
void channel_consume(struct channel *channel, size_t size);

/* Where the next `*size` unread bytes lie. It cuts `*size` where the ring wraps around. The other
 * side can still write to them. */
char *channel_locate(const struct channel *channel, size_t *size);

/* Moves all that is unread to `inbox`, and returns its size. */
size_t channel_read(struct channel *channel, struct buffer *inbox);

/* What a side may wait for. */
enum channel_event {
    CHANNEL_BYTES = 1,   /* the incoming ring has some */
    CHANNEL_ROOM = 2,    /* half of the outgoing ring is free */
    CHANNEL_DRAINED = 4, /* all of it is */
};

/* Whether any of `events` holds. */
bool channel_has(struct channel *channel, unsigned events);

/* Asks to be rung for any of `events`; 0 takes the request back. False when one of them holds
 * already, so that sleeping would miss it. */
bool channel_await(struct channel *channel, unsigned events);

/* After publishing (CHANNEL_BYTES) or consuming (the other two): whether the other side waits for
 * any of `events`. It is true once for each request, and the caller then rings. */
bool channel_must_ring(struct channel *channel, unsigned events);

/* The worker, before it runs job `number`: false if the broker has taken the job back. */
bool channel_start_job(struct channel *channel, uint32_t number);

/* The broker: the first job that has not started, which must lie in [oldest, end]. If the word is
 * trampled, the answer is `end`, since any job may have started. */
uint32_t channel_first_unstarted(struct channel *channel, uint32_t oldest, uint32_t end);

/* The same, and no job before `end` starts from now on. */
uint32_t channel_take_back(struct channel *channel, uint32_t oldest, uint32_t end);

/* The broker says that nobody wants the rest of a job's reply, and the worker asks. */
void channel_cancel(struct channel *channel, uint32_t number);
bool channel_is_cancelled(const struct channel *channel, uint32_t number);

/* The worker says which CPU it is on, and the broker asks. The answer may be any number. */
void channel_note_cpu(struct channel *channel);
unsigned channel_worker_cpu(const struct channel *channel);
