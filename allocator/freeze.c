/* Moves the heap into sealed files. fork copies no page tables for a private mapping of a file, as
 * long as the process has not written to it. survey.h decides which pages move. */
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "allocator/generation.h"
#include "allocator/inherit.h"
#include "allocator/run.h"
#include "allocator/span.h"
#include "allocator/survey.h"
#include "allocator/thread.h"

#ifndef MADV_COLLAPSE
#define MADV_COLLAPSE 25
#endif

/* Each file is a mapping. What finds no room in so many stays where it is. */
enum { FILES_MAX = 256 };

#define SPARE_BYTES ((size_t)16 << 20)

static bool favours_forks;

/* The file being filled. One is enough, unless there is a limit on the size of files. */
struct store {
    int file;
    int files_made;
    size_t size, size_max; /* multiples of a huge page */
    size_t spare;          /* what may still be spent on the holes of sparse huge pages */
};

void heap_favour_forks(void)
{
    favours_forks = true;
}

static bool seal(struct store *store)
{
    if (store->file < 0)
        return true;
    int seals = F_SEAL_WRITE | F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL;
    bool done = fcntl(store->file, F_ADD_SEALS, seals) == 0;
    close(store->file);
    store->file = -1;
    return done;
}

static bool is_full(const struct store *store)
{
    return store->size == store->size_max && (store->files_made == FILES_MAX || !store->size_max);
}

/* Adds a huge page's worth of hole to the store. Returns its position, or -1. */
static off_t extend(struct store *store)
{
    if (store->file < 0 || store->size == store->size_max) {
        if (!seal(store) ||
            (store->file = memfd_create("brood-heap", MFD_CLOEXEC | MFD_ALLOW_SEALING)) < 0)
            return -1;
        store->files_made++;
        store->size = 0;
    }
    store->size += HUGE_PAGE;
    return ftruncate(store->file, (off_t)store->size) == 0 ? (off_t)(store->size - HUGE_PAGE) : -1;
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

/* The end of the pages from `from` on that agree with it in the bits of `mask`. */
static size_t end_of_like(const uint8_t *pages, size_t from, size_t count, unsigned mask)
{
    size_t to = from + 1;
    while (to < count && !((pages[to] ^ pages[from]) & mask))
        to++;
    return to;
}

static bool is_written(uint8_t page)
{
    return (page & PAGE_USED) && !(page & PAGE_STAYS);
}

/* Without a file, the pages become zeros. */
static void remap(char *start, size_t size, uint8_t page, int file, off_t position)
{
    int protection = page & PAGE_READ_ONLY ? PROT_READ : PROT_READ | PROT_WRITE;
    int flags = MAP_PRIVATE | MAP_FIXED | (file < 0 ? MAP_ANONYMOUS : MAP_NORESERVE);
    if (mmap(start, size, protection, flags, file, position) != start)
        heap_die("cannot map the frozen heap at", start);
    if (page & PAGE_UNDUMPED)
        heap_os_advise(start, size, MADV_DONTDUMP);
}

/* Of the pages that stay, those that are zeros give their memory back. Whole chunks are mapped
 * anew, which also frees the page tables that each fork would copy. */
static void tidy_piece(char *start, const uint8_t *pages, size_t count)
{
    size_t page = heap_os_page_size();
    for (size_t from = 0, to; from < count; from = to) {
        to = end_of_like(pages, from, count, ~(unsigned)PAGE_USED);
        size_t size = (to - from) * page;
        if (!(pages[from] & PAGE_STAYS) || (pages[from] & PAGE_SPECIAL))
            continue;
        if (pages[from] & PAGE_DATA)
            heap.stats.frozen_bytes += size;
        else if (size == HUGE_PAGE)
            remap(start, size, pages[from], -1, 0);
        else
            heap_os_discard(start + from * page, size);
        heap_os_advise(start + from * page, size, MADV_NOHUGEPAGE);
    }
}

/* The spare memory goes to the lowest pieces, which hold what a program made first and uses most.
 */
static bool deserves_huge_page(struct store *store, size_t written)
{
    size_t holes = HUGE_PAGE - written;
    if (holes <= written)
        return true;
    if (!written || holes > store->spare)
        return false;
    store->spare -= holes;
    return true;
}

/* Moves at most a huge page. Pages that are in no block stay holes, unless they are few. */
static bool move_piece(struct store *store, char *start, uint8_t *pages, size_t count)
{
    size_t page = heap_os_page_size(), moved = 0, written = 0;
    for (size_t i = 0; i < count; i++) {
        pages[i] |= is_full(store) ? PAGE_STAYS : 0;
        moved += pages[i] & PAGE_STAYS ? 0 : page;
        written += is_written(pages[i]) ? page : 0;
    }
    tidy_piece(start, pages, count);
    if (!moved)
        return true;
    off_t position = extend(store);
    if (position < 0)
        return false;
    bool huge = !heap.shuns_huge_pages && moved == HUGE_PAGE &&
                deserves_huge_page(store, written) && collapse(store->file, position);
    for (size_t from = 0, to; from < count; from = to) {
        to = end_of_like(pages, from, count, PAGE_USED | PAGE_STAYS);
        if (is_written(pages[from]) &&
            !write_all(store->file, start + from * page, (to - from) * page,
                       position + (off_t)(from * page)))
            return false;
    }
    for (size_t from = 0, to; from < count; from = to) {
        to = end_of_like(pages, from, count, PAGE_STAYS | PAGE_READ_ONLY | PAGE_UNDUMPED);
        if (!(pages[from] & PAGE_STAYS))
            remap(start + from * page, (to - from) * page, pages[from], store->file,
                  position + (off_t)(from * page));
    }
    heap.stats.frozen_bytes += huge ? HUGE_PAGE : written;
    heap.stats.huge_bytes += huge ? HUGE_PAGE : 0;
    return true;
}

/* Piece by piece, so that memory never doubles. */
static bool move_area(struct store *store, char *start, uint8_t *pages, size_t count)
{
    size_t page = heap_os_page_size(), step = HUGE_PAGE / page;
    for (size_t first = 0; first < count; first += step)
        if (!move_piece(store, start + first * page, pages + first, smaller(step, count - first)))
            return false;
    return true;
}

/* `pages` is the survey of the blocks, and is then used again for the descriptors. */
static bool move_heap(struct store *store, uint8_t *pages)
{
    size_t blocks = heap.frozen_units * UNIT, page = heap_os_page_size();
    size_t described = blocks / CHUNK * sizeof(struct chunk);
    char *chunks = heap.chunk_area.start;
    /* Every child inherits the rest of the descriptors' last huge page, which is only zeros. */
    heap_os_discard(chunks + described, heap.chunk_area.mapped - described);
    if (!move_area(store, heap.base, pages, blocks / page))
        return false;
    heap_survey_descriptors(pages, described / page);
    return move_area(store, chunks, pages, described / page) && seal(store);
}

/* The limit on file size is meant for what a program writes out, but it holds for a memfd too. */
static bool move_heap_within_limit(uint8_t *pages)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) != 0)
        return false;
    bool is_raised = limit.rlim_cur < limit.rlim_max &&
                     setrlimit(RLIMIT_FSIZE, &(struct rlimit){limit.rlim_max, limit.rlim_max}) == 0;
    size_t size_max = is_raised ? limit.rlim_max : limit.rlim_cur;
    struct store store = {.file = -1,
                          .size_max = size_max - size_max % HUGE_PAGE,
                          .spare = favours_forks ? SPARE_BYTES : 0};
    bool moved = move_heap(&store, pages);
    int cause = errno;
    seal(&store);
    if (is_raised)
        setrlimit(RLIMIT_FSIZE, &limit);
    errno = cause;
    return moved;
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
    size_t count = round_up(heap.frontier * UNIT, CHUNK) / heap_os_page_size();
    size_t survey_size = round_up(count + 1, HUGE_PAGE);
    uint8_t *pages = (uint8_t *)heap_os_map_aligned(survey_size);
    if (!pages) {
        errno = ENOMEM;
        return -1;
    }
    heap_thread_trim();
    heap_span_purge_all();
    for (size_t unit = 0; unit < heap.frontier; unit++)
        if (run_starting_at(unit))
            heap_run_check(run_at(unit));
    heap_survey_blocks(pages, count, favours_forks ? HUGE_PAGE / 2 : SURVEY_FEWEST_ZEROS);

    /* A heap that is moved only in part is as sound as one moved whole, under the same rules. */
    heap_span_freeze();
    heap_generation_renew();
    heap.now->spares_frozen = true;
    bool moved = move_heap_within_limit(pages);
    int cause = errno;
    heap_os_unmap(pages, survey_size);
    /* Mapping the first fresh chunk here spares each child the calls. */
    heap_area_grow(&heap.block_area, heap.frozen_units * UNIT + 1, CHUNK);
    errno = cause;
    return moved ? 0 : -1;
}
