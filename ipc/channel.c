#include "ipc/channel.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

enum { CACHE_LINE = 64 };

/* Indexed by side. For each: written - the other's read <= the size of a ring. */
struct channel_shared {
    struct {
        alignas(CACHE_LINE) _Atomic uint32_t written;
        _Atomic uint32_t read;
        _Atomic uint32_t awaited;
        _Atomic uint32_t origins[2]; /* only the broker's */
        _Atomic uint32_t cpu;        /* only the worker's */
        _Atomic uint32_t wide_size;  /* only the broker's; 0 while the usual rings are in use */
    } sides[2];
    alignas(CACHE_LINE) _Atomic uint64_t claim; /* claim_word(the first unstarted job) */
    _Atomic uint64_t cancelled;                 /* claim_word(a job), or 0 */
    alignas(CACHE_LINE) char rings[2][CHANNEL_RING_SIZE];
};

/* The wide rings follow that struct in the file, past a boundary of any size of page. They start in
 * the middle of a page, since large buffers start at one's beginning, and some processors copy many
 * times slower to an address that is a few bytes further into its page. */
enum {
    WIDE_PAGES = 4 * CHANNEL_RING_SIZE,
    WIDE_START = WIDE_PAGES + 2048,
    WHOLE_SIZE = WIDE_START + 2 * CHANNEL_WIDEST_RING,
};

/* No fill of one repeated byte is a valid word. */
static uint64_t claim_word(uint32_t number)
{
    return (uint64_t)(number * 0x9e3779b1u ^ 0x5bd1e995u) << 32 | number;
}

static void use_usual_rings(struct channel *channel)
{
    channel->ring_size = CHANNEL_RING_SIZE;
    for (int side = 0; side < 2; side++)
        channel->rings[side] = channel->shared->rings[side];
}

/* With an old size of 0, mremap maps the same file again, and needs no descriptor. */
static bool use_wide_rings(struct channel *channel, uint32_t size)
{
    void *whole = channel->whole ?: mremap(channel->shared, 0, WHOLE_SIZE, MREMAP_MAYMOVE);
    if (whole == MAP_FAILED)
        return false;
    channel->whole = whole;
    channel->ring_size = size;
    for (size_t side = 0; side < 2; side++)
        channel->rings[side] = channel->whole + WIDE_START + side * CHANNEL_WIDEST_RING;
    return true;
}

static bool map(struct channel *channel, int fd, enum channel_side side)
{
    void *shared = mmap(NULL, sizeof *channel->shared, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    *channel = (struct channel){.shared = shared == MAP_FAILED ? NULL : shared, .side = side};
    if (channel->shared)
        use_usual_rings(channel);
    return channel->shared;
}

int channel_create(struct channel *channel)
{
    int fd = memfd_create("brood-channel", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd < 0)
        return -1;
    /* A limit on the size of files may leave no room for the wide rings. */
    bool can_widen = ftruncate(fd, WHOLE_SIZE) == 0;
    /* A worker that could shrink the file would crash the broker. */
    if ((!can_widen && ftruncate(fd, sizeof *channel->shared) < 0) ||
        fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) < 0 ||
        !map(channel, fd, CHANNEL_BROKER)) {
        int error = errno;
        close(fd);
        errno = error;
        return -1;
    }
    channel->can_widen = can_widen;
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
    if (channel->whole)
        munmap(channel->whole, WHOLE_SIZE);
    channel->shared = NULL;
    channel->whole = NULL;
}

bool channel_resize(struct channel *channel, uint32_t size)
{
    bool is_wide = size > CHANNEL_RING_SIZE;
    if (is_wide && !(channel->can_widen && use_wide_rings(channel, size)))
        return false;
    if (!is_wide && channel->whole) {
        use_usual_rings(channel);
        madvise(channel->whole + WIDE_PAGES, WHOLE_SIZE - WIDE_PAGES, MADV_REMOVE);
        munmap(channel->whole, WHOLE_SIZE);
        channel->whole = NULL;
    }
    channel->shared->sides[CHANNEL_BROKER].wide_size = is_wide ? size : 0;
    return true;
}

/* The worker learns of a rewind or a resize with the first bytes that come after it. */
static void follow(struct channel *channel)
{
    for (int side = 0; side < 2; side++)
        channel->origins[side] = channel->shared->sides[CHANNEL_BROKER].origins[side];
    uint32_t size = channel->shared->sides[CHANNEL_BROKER].wide_size ?: CHANNEL_RING_SIZE;
    if (size == channel->ring_size)
        return;
    if (size == CHANNEL_RING_SIZE)
        use_usual_rings(channel);
    else if (size < CHANNEL_RING_SIZE || size > CHANNEL_WIDEST_RING || size & (size - 1) ||
             !use_wide_rings(channel, size))
        channel->broken = true;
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
    if (to - from > channel->ring_size)
        channel->broken = true;
    return channel->broken ? 0 : to - from;
}

size_t channel_unread(struct channel *channel)
{
    uint32_t written = channel->shared->sides[!channel->side].written;
    if (channel->side == CHANNEL_WORKER && written != channel->read)
        follow(channel);
    return checked_distance(channel, channel->read, written);
}

size_t channel_room(struct channel *channel)
{
    uint32_t used =
        checked_distance(channel, channel->shared->sides[!channel->side].read, channel->written);
    return channel->broken ? 0 : channel->ring_size - used;
}

/* Where a position lies in the ring that `side` writes. It cuts `*size` at the end of the ring. */
static char *locate(const struct channel *channel, int side, uint32_t position, size_t *size)
{
    size_t offset = (position - channel->origins[side]) & (channel->ring_size - 1);
    if (*size > channel->ring_size - offset)
        *size = channel->ring_size - offset;
    return channel->rings[side] + offset;
}

void channel_write(struct channel *channel, const void *bytes, size_t size)
{
    size_t first = size;
    char *start = locate(channel, channel->side, channel->written, &first);
    memcpy(start, bytes, first);
    if (first < size)
        memcpy(channel->rings[channel->side], (const char *)bytes + first, size - first);
    channel_commit(channel, size);
}

char *channel_reserve(struct channel *channel, size_t size)
{
    size_t room = channel_room(channel);
    char *start = locate(channel, channel->side, channel->written, &room);
    return size <= room ? start : NULL;
}

void channel_commit(struct channel *channel, size_t size)
{
    channel->written += (uint32_t)size;
}

void channel_publish(struct channel *channel)
{
    atomic_store_explicit(&channel->shared->sides[channel->side].written, channel->written,
                          memory_order_release);
}

char *channel_locate(const struct channel *channel, size_t *size)
{
    return locate(channel, !channel->side, channel->read, size);
}

void channel_peek(const struct channel *channel, void *bytes, size_t size)
{
    size_t first = size;
    const char *start = channel_locate(channel, &first);
    memcpy(bytes, start, first);
    if (first < size)
        memcpy((char *)bytes + first, channel->rings[!channel->side], size - first);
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
    channel_peek(channel, buffer_reserve(inbox, size), size);
    buffer_commit(inbox, size);
    channel_consume(channel, size);
    return size;
}

bool channel_has(struct channel *channel, unsigned events)
{
    return ((events & CHANNEL_BYTES) && channel_unread(channel)) ||
           ((events & CHANNEL_ROOM) && channel_room(channel) >= channel->ring_size / 2) ||
           ((events & CHANNEL_DRAINED) && channel_room(channel) == channel->ring_size);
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
