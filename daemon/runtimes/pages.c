#include "daemon/runtimes/pages.h"

#include "daemon/crash/report.h"
#include "daemon/runtimes/code_file.h"
#include "ipc/buffer.h"

#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/single_threaded.h>
#include <unistd.h>

#ifndef MADV_COLLAPSE
#define MADV_COLLAPSE 25
#endif

enum {
    HUGE_PAGE = 2 << 20,
    SMALLEST_PAGE = 4096,
    USED_KIB = 256, /* of a large mapping, for it to be worth a copy */
    LARGEST_USED = 8 << 20,
    LARGEST_DATA = 1 << 20,
};

struct mapping {
    char *start;
    size_t size, resident_kib;
    int protection;
    bool is_shared_memory;
    bool is_plain; /* it is private and readable, and has no advice that a new mapping would lose */
};

bool pages_are_worth_packing(const struct conf *conf)
{
    for (size_t i = 0; i < conf->pool_count; i++)
        if (conf->pools[i].max_jobs == 1)
            return conf->huge_pages;
    return false;
}

static bool has_advice(const char *flags)
{
    return strstr(flags, " dc") || strstr(flags, " wf") || strstr(flags, " dd") ||
           strstr(flags, " lo") || strstr(flags, " bt");
}

/* A struct mapping for each. They must not be read while they change. */
static struct buffer list_mappings(void)
{
    struct buffer list = {0};
    struct mapping *last = NULL;
    FILE *smaps = fopen("/proc/self/smaps", "re");
    char *line = NULL, mode[5];
    void *start, *end;
    for (size_t size = 0; smaps && getline(&line, &size, smaps) > 0;) {
        if (sscanf(line, "%p-%p %4s", &start, &end, mode) == 3) {
            last = (struct mapping *)buffer_reserve(&list, sizeof *last);
            *last = (struct mapping){
                .start = start,
                .size = (size_t)((char *)end - (char *)start),
                .protection = (mode[1] == 'w' ? PROT_WRITE : 0) | (mode[2] == 'x' ? PROT_EXEC : 0),
                .is_shared_memory = strcmp(mode, "rw-s") == 0 && strstr(line, " /dev/zero"),
                .is_plain = mode[0] == 'r' && mode[3] == 'p' && !strchr(line, '[')};
            buffer_commit(&list, sizeof *last);
        } else if (last && strncmp(line, "VmFlags:", strlen("VmFlags:")) == 0) {
            last->is_plain &= !has_advice(line);
        } else if (last) {
            sscanf(line, "Rss: %zu", &last->resident_kib);
        }
    }
    free(line);
    if (smaps)
        fclose(smaps);
    return list;
}

static char *next_huge_page(char *address)
{
    return address + -(uintptr_t)address % HUGE_PAGE;
}

/* For at most a huge page. Reading shared memory that nobody has used would allocate it. */
static bool is_in_use(char *start, size_t size)
{
    unsigned char pages[HUGE_PAGE / SMALLEST_PAGE];
    size_t count = size / (size_t)getpagesize();
    if (mincore(start, size, pages) < 0)
        return true;
    while (count && !(pages[count - 1] & 1))
        count--;
    return count;
}

/* A huge page must lie at a round address, and at a round place in its file. The new file also
 * covers the start of the first one, if those addresses are free. */
static void align(char *start, size_t size)
{
    size_t lead = (uintptr_t)start % HUGE_PAGE, step = (size_t)getpagesize();
    char *copy = mmap(NULL, lead + size, PROT_READ | PROT_WRITE,
                      MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (copy == MAP_FAILED)
        return;
    for (size_t at = 0; at < size; at += step)
        if (is_in_use(start + at, step))
            memcpy(copy + lead + at, start + at, step);
    bool has_lead = mmap(start - lead, lead, PROT_NONE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) == start - lead;
    size_t skipped = has_lead ? 0 : lead, moved = lead + size - skipped;
    start -= lead - skipped;
    if (mremap(copy + skipped, moved, moved, MREMAP_MAYMOVE | MREMAP_FIXED, start) != start)
        report_fatal("cannot move PHP's shared memory");
    munmap(copy, skipped);
}

void pages_align_shared(void)
{
    struct buffer list = list_mappings();
    const struct mapping *mappings = (struct mapping *)list.data;
    for (size_t i = 0; i < buffer_size(&list) / sizeof *mappings && __libc_single_threaded; i++)
        if (mappings[i].is_shared_memory && mappings[i].size > 2 * HUGE_PAGE &&
            (uintptr_t)mappings[i].start % HUGE_PAGE)
            align(mappings[i].start, mappings[i].size);
    buffer_free(&list);
}

static void collapse_what_is_used(char *start, size_t size)
{
    for (char *page = next_huge_page(start); page + HUGE_PAGE <= start + size; page += HUGE_PAGE)
        if (is_in_use(page, HUGE_PAGE))
            madvise(page, HUGE_PAGE, MADV_COLLAPSE);
}

void pages_collapse_shared(void)
{
    struct buffer list = list_mappings();
    const struct mapping *mappings = (struct mapping *)list.data;
    for (size_t i = 0; i < buffer_size(&list) / sizeof *mappings; i++)
        if (mappings[i].is_shared_memory)
            collapse_what_is_used(mappings[i].start, mappings[i].size);
    buffer_free(&list);
}

/* Cuts the mapping off where its library ends, since the kernel may have joined other memory to the
 * library's variables. A library's first mapping does not count as within it, since debuggers and
 * the dynamic linker know the library by that one's file. */
static int clip_if_within(struct dl_phdr_info *library, size_t size, void *context)
{
    (void)size;
    struct mapping *mapping = context;
    uintptr_t start = (uintptr_t)mapping->start, first = UINTPTR_MAX, end = 0;
    for (size_t i = 0; i < library->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &library->dlpi_phdr[i];
        if (segment->p_type != PT_LOAD)
            continue;
        first = end ? first : library->dlpi_addr + segment->p_vaddr;
        end = library->dlpi_addr + segment->p_vaddr + segment->p_memsz;
    }
    if (start <= first || start >= end)
        return false;
    end += -end % (size_t)getpagesize();
    if (mapping->size > end - start)
        mapping->size = end - start;
    return true;
}

/* Constants that no job reads are worth it too, for they join the relocated ones behind them. */
static bool is_worth_packing(const struct mapping *mapping)
{
    if (!(mapping->protection & PROT_EXEC) && mapping->size <= LARGEST_DATA)
        return true;
    return mapping->resident_kib >= USED_KIB && mapping->size <= LARGEST_USED;
}

/* Returns -1 if it cannot be made. */
static int make_huge_file(size_t size)
{
    int file = code_file_create("brood-code", size);
    if (file < 0)
        return -1;
    char *room = mmap(NULL, size + HUGE_PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char *view = next_huge_page(room);
    if (room != MAP_FAILED && ftruncate(file, (off_t)size) == 0 &&
        mmap(view, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file, 0) == view) {
        for (size_t at = 0; at < size; at += HUGE_PAGE)
            view[at] = 0;
        collapse_what_is_used(view, size);
    }
    munmap(room, size + HUGE_PAGE);
    return file;
}

static void pack(const struct mapping *mappings, size_t count, size_t total)
{
    int file = make_huge_file(total + -total % HUGE_PAGE);
    if (file < 0)
        return;
    off_t at = 0;
    for (const struct mapping *next = mappings; next < mappings + count; next++)
        if (code_file_take_over(file, at, next->start, next->size, PROT_READ | next->protection,
                                MAP_NORESERVE))
            at += (off_t)next->size;
    code_file_seal(file);
    close(file);
}

void pages_pack_libraries(void)
{
    if (!code_file_is_only_thread())
        return;
    struct buffer list = list_mappings();
    struct mapping *mappings = (struct mapping *)list.data;
    size_t chosen = 0, total = 0;
    for (size_t i = 0; i < buffer_size(&list) / sizeof *mappings; i++) {
        struct mapping next = mappings[i];
        if (next.is_plain && dl_iterate_phdr(clip_if_within, &next) && is_worth_packing(&next)) {
            mappings[chosen++] = next;
            total += next.size;
        }
    }
    pack(mappings, chosen, total);
    buffer_free(&list);
}
