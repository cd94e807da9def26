/* Moves the heap into a sealed file. fork copies no page tables for a private mapping of a file, as
 * long as the process has not written to it. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "allocator/generation.h"
#include "allocator/inherit.h"
#include "allocator/run.h"
#include "allocator/span.h"
#include "allocator/thread.h"

#ifndef MADV_COLLAPSE
#define MADV_COLLAPSE 25
#endif

static bool is_zeros(const char *bytes, size_t size)
{
    return bytes[0] == 0 && memcmp(bytes, bytes + 1, size - 1) == 0;
}

static bool write_all(int file, const char *bytes, size_t size, off_t position)
{
    for (size_t done = 0; done < size;) {
        ssize_t written = pwrite(file, bytes + done, size - done, position + (off_t)done);
        if (written < 0 && errno != EINTR)
            return false;
        done += written < 0 ? 0 : (size_t)written;
    }
    return true;
}

/* Puts a huge page in the file, which the kernel does only where the file has some data. Linux
 * 6.1 also wants the view to have page tables, which reading it makes. */
static bool collapse(int file, off_t position)
{
    char *view = heap_os_map_aligned(HUGE_PAGE);
    if (!view)
        return false;
    bool done = write_all(file, "", 1, position) &&
                mmap(view, HUGE_PAGE, PROT_READ, MAP_SHARED | MAP_FIXED, file, position) == view &&
                !*(volatile char *)view && heap_os_advise(view, HUGE_PAGE, MADV_COLLAPSE);
    heap_os_unmap(view, HUGE_PAGE);
    return done;
}

/* Moves at most a huge page. Pages of zeros stay holes, unless they are few. */
static bool move_piece(int file, char *start, size_t size, off_t position)
{
    size_t page = heap_os_page_size(), filled = 0;
    for (size_t offset = 0; offset < size; offset += page)
        filled += is_zeros(start + offset, page) ? 0 : page;
    bool huge = !heap.shuns_huge_pages && size == HUGE_PAGE && filled >= HUGE_PAGE / 4 &&
                collapse(file, position);
    for (size_t from = 0, to; from < size; from = to + page) {
        for (to = from; to < size && !is_zeros(start + to, page);)
            to += page;
        if (!write_all(file, start + from, to - from, position + (off_t)from))
            return false;
    }
    if (mmap(start, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_FIXED | MAP_NORESERVE, file,
             position) != start)
        heap_die("cannot map the frozen heap at", start);
    heap.stats.frozen_bytes += huge ? size : filled;
    heap.stats.huge_bytes += huge ? size : 0;
    return true;
}

/* Piece by piece, so that memory never doubles. */
static bool move_area(int file, const struct area *area, size_t size, size_t position)
{
    for (size_t offset = 0; offset < size; offset += HUGE_PAGE)
        if (!(area == &heap.block_area && heap_area_is_hole(&heap.holes, offset)) &&
            !move_piece(file, area->start + offset, smaller(HUGE_PAGE, size - offset),
                        (off_t)(position + offset)))
            return false;
    return true;
}

static bool move_heap(int file)
{
    size_t blocks = heap.frozen_units * UNIT, page = heap_os_page_size();
    size_t described = blocks / CHUNK * sizeof(struct chunk), chunks = described / page * page;
    /* Every child inherits the rest of the descriptors' last huge page, which is only zeros. */
    heap_os_advise(heap.chunk_area.start + chunks, heap.chunk_area.mapped - chunks,
                   MADV_NOHUGEPAGE);
    heap_os_discard(heap.chunk_area.start + described, heap.chunk_area.mapped - described);
    return ftruncate(file, (off_t)(blocks + chunks)) == 0 &&
           move_area(file, &heap.block_area, blocks, 0) &&
           move_area(file, &heap.chunk_area, chunks, blocks) &&
           fcntl(file, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0;
}

int heap_freeze(void)
{
    if (!atomic_load(&heap.now))
        return 0;
    heap_enter();
    if (heap.frozen_units || heap.now->threads_attached > (heap_self->tag != 0)) {
        errno = heap.frozen_units ? EALREADY : EBUSY;
        return -1;
    }
    int file = memfd_create("brood-heap", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (file < 0)
        return -1;
    heap_thread_trim();
    heap_span_purge_all();
    for (size_t unit = 0; unit < heap.frontier; unit++)
        if (run_starting_at(unit))
            heap_run_check(run_at(unit));

    /* A heap that is moved only in part is as sound as one moved whole, under the same rules. */
    heap_span_freeze();
    heap_generation_renew();
    heap.now->spares_frozen = true;
    bool moved = move_heap(file);
    int cause = errno;
    close(file);
    /* Mapping the first fresh chunk here spares each child the calls. */
    heap_area_grow(&heap.block_area, heap.frozen_units * UNIT + 1, CHUNK, false);
    errno = cause;
    return moved ? 0 : -1;
}
