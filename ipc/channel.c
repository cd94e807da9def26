#include "ipc/channel.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

enum { CACHE_LINE = 64 };

/* Indexed by side. For each: written - the other's read <= CHANNEL_RING_SIZE. */
struct channel_shared {
    struct {
        alignas(CACHE_LINE) _Atomic uint32_t written;
        _Atomic uint32_t read;
        _Atomic uint32_t awaited;
        _Atomic uint32_t origins[2]; /* only the broker's */
        _Atomic uint32_t cpu;        /* only the worker's */
    } sides[2];
    alignas(CACHE_LINE) _Atomic uint64_t claim; /* claim_word(the first unstarted job) */
    _Atomic uint64_t cancelled;                 /* claim_word(a job), or 0 */
    alignas(CACHE_LINE) char rings[2][CHANNEL_RING_SIZE];
};

/* No fill of one repeated byte is a valid word. */
static uint64_t claim_word(uint32_t number)
{
    return (uint64_t)(number * 0x9e3779b1u ^ 0x5bd1e995u) << 32 | number;
}

static bool map(struct channel *channel, int fd, enum channel_side side)
{
    void *shared = mmap(NULL, sizeof *channel->shared, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    *channel = (struct channel){.shared = shared == MAP_FAILED ? NULL : shared, .side = side};
    return channel->shared;
}

int channel_create(struct channel *channel)
{
    int fd = memfd_create("brood-channel", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd < 0)
        return -1;
    /* A worker that could shrink the file would crash the broker. */
    if (ftruncate(fd, sizeof *channel->shared) < 0 ||
        fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) < 0 ||
        !map(channel, fd, CHANNEL_BROKER)) {
        int error = errno;
        close(fd);
        errno = error;
        return -1;
    }
    channel->shared->claim = claim_word(0);
    return fd;
}

bool channel_attach(struct channel *channel, int fd)
{
    /* A process that a job forks must not answer in the worker's place. */
    return map(channel, fd, CHANNEL_WORKER) &&
           madvise(channel->shared, sizeof *channel->shared, MADV_DONTFORK) == 0;
}

void channel_close(struct channel *channel)
{
    if (channel->shared)
        munmap(channel->shared, sizeof *channel->shared);
    channel->shared = NULL;
}

void channel_rewind(struct channel *channel)
{
    channel->origins[CHANNEL_BROKER] = channel->written;
    channel->origins[CHANNEL_WORKER] = channel->read;
    for (int side = 0; side < 2; side++)
        atomic_store_explicit(&channel->shared->sides[CHANNEL_BROKER].origins[side],
                              channel->origins[side], memory_order_relaxed);
}

static uint32_t checked_distance(struct channel *channel, uint32_t from, uint32_t to)
{
    if (to - from > CHANNEL_RING_SIZE)
        channel->broken = true;
    return channel->broken ? 0 : to - from;
}

size_t channel_unread(struct channel *channel)
{
    return checked_distance(channel, channel->read, channel->shared->sides[!channel->side].written);
}

size_t channel_room(struct channel *channel)
{
    uint32_t used =
        checked_distance(channel, channel->shared->sides[!channel->side].read, channel->written);
    return channel->broken ? 0 : CHANNEL_RING_SIZE - used;
}

/* How much of `size` bytes at `offset` lies before the ring wraps around. */
static size_t before_wrap(size_t offset, size_t size)
{
    size_t left = CHANNEL_RING_SIZE - offset;
    return size < left ? size : left;
}

void channel_write(struct channel *channel, const void *bytes, size_t size)
{
    char *ring = channel->shared->rings[channel->side];
    size_t offset = (channel->written - channel->origins[channel->side]) % CHANNEL_RING_SIZE;
    size_t first = before_wrap(offset, size);
    memcpy(ring + offset, bytes, first);
    if (first < size)
        memcpy(ring, (const char *)bytes + first, size - first);
    channel->written += (uint32_t)size;
}

void channel_publish(struct channel *channel)
{
    atomic_store_explicit(&channel->shared->sides[channel->side].written, channel->written,
                          memory_order_release);
}

void channel_peek(const struct channel *channel, void *bytes, size_t size)
{
    const char *ring = channel->shared->rings[!channel->side];
    size_t offset = (channel->read - channel->origins[!channel->side]) % CHANNEL_RING_SIZE;
    size_t first = before_wrap(offset, size);
    memcpy(bytes, ring + offset, first);
    if (first < size)
        memcpy((char *)bytes + first, ring, size - first);
}

void channel_consume(struct channel *channel, size_t size)
{
    channel->read += (uint32_t)size;
    atomic_store_explicit(&channel->shared->sides[channel->side].read, channel->read,
                          memory_order_release);
}

size_t channel_read(struct channel *channel, struct buffer *inbox)
{
    size_t size = channel_unread(channel);
    if (!size)
        return 0;
    for (int side = 0; channel->side == CHANNEL_WORKER && side < 2; side++)
        channel->origins[side] = channel->shared->sides[CHANNEL_BROKER].origins[side];
    channel_peek(channel, buffer_reserve(inbox, size), size);
    buffer_commit(inbox, size);
    channel_consume(channel, size);
    return size;
}

bool channel_has(struct channel *channel, unsigned events)
{
    return ((events & CHANNEL_BYTES) && channel_unread(channel)) ||
           ((events & CHANNEL_ROOM) && channel_room(channel) >= CHANNEL_RING_SIZE / 2) ||
           ((events & CHANNEL_DRAINED) && channel_room(channel) == CHANNEL_RING_SIZE);
}

/* The sleeper stores its request and then looks; the other side stores its news and then looks for
 * a request. With both in sequential order, at least one sees the other. */
bool channel_await(struct channel *channel, unsigned events)
{
    channel->shared->sides[channel->side].awaited = events;
    return !channel_has(channel, events) && !channel->broken;
}

bool channel_must_ring(struct channel *channel, unsigned events)
{
    _Atomic uint32_t *awaited = &channel->shared->sides[!channel->side].awaited;
    atomic_thread_fence(memory_order_seq_cst);
    return (*awaited & events) && atomic_exchange(awaited, 0);
}

bool channel_start_job(struct channel *channel, uint32_t number)
{
    uint64_t word = claim_word(number);
    if (atomic_compare_exchange_strong(&channel->shared->claim, &word, claim_word(number + 1)))
        return true;
    if (word != claim_word((uint32_t)word) || (int32_t)((uint32_t)word - number) < 0)
        channel->broken = true;
    return false;
}

static uint32_t checked_claim(struct channel *channel, uint64_t word, uint32_t oldest, uint32_t end)
{
    uint32_t number = (uint32_t)word;
    if (word == claim_word(number) && number - oldest <= end - oldest)
        return number;
    channel->broken = true;
    return end;
}

uint32_t channel_first_unstarted(struct channel *channel, uint32_t oldest, uint32_t end)
{
    return checked_claim(channel, channel->shared->claim, oldest, end);
}

uint32_t channel_take_back(struct channel *channel, uint32_t oldest, uint32_t end)
{
    return checked_claim(channel, atomic_exchange(&channel->shared->claim, claim_word(end)), oldest,
                         end);
}

void channel_cancel(struct channel *channel, uint32_t number)
{
    channel->shared->cancelled = claim_word(number);
}

bool channel_is_cancelled(const struct channel *channel, uint32_t number)
{
    return channel->shared->cancelled == claim_word(number);
}

void channel_note_cpu(struct channel *channel)
{
    atomic_store_explicit(&channel->shared->sides[CHANNEL_WORKER].cpu, (uint32_t)sched_getcpu(),
                          memory_order_relaxed);
}

unsigned channel_worker_cpu(const struct channel *channel)
{
    return channel->shared->sides[CHANNEL_WORKER].cpu;
}
