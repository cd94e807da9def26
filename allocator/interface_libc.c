/* A library that is opened with RTLD_DEEPBIND, as PHP opens its extensions, looks for `free` in
 * libc before it looks in the program, and would mix two heaps. So the allocation functions in
 * glibc's table of symbols are made to name the program's, if those are this heap's. dlopen is left
 * alone, so the flag, RUNPATH and $ORIGIN all keep their meaning. musl has no RTLD_DEEPBIND. */
#include <stdlib.h>

#ifdef __GLIBC__
#include <gnu/libc-version.h>
#include <link.h>
#include <string.h>
#include <sys/mman.h>

#include "allocator/interface.h"
#include "allocator/layout.h"

#define FUNCTION(name) #name, (void (*)(void))(name)

static const struct {
    const char *name;
    void (*address)(void);
} functions[] = {
    {FUNCTION(malloc)},         {FUNCTION(free)},
    {FUNCTION(calloc)},         {FUNCTION(realloc)},
    {FUNCTION(reallocarray)},   {FUNCTION(aligned_alloc)},
    {FUNCTION(posix_memalign)}, {FUNCTION(memalign)},
    {FUNCTION(valloc)},         {FUNCTION(pvalloc)},
    {FUNCTION(malloc_trim)},    {FUNCTION(malloc_usable_size)},
    {FUNCTION(free_sized)},     {FUNCTION(free_aligned_sized)},
};

enum { FUNCTION_COUNT = sizeof functions / sizeof *functions };

/* The head of a DT_GNU_HASH section. Its filter is followed by the buckets and the chains. */
struct hash_table {
    uint32_t bucket_count, first_symbol, filter_words, filter_shift;
    ElfW(Addr) filter[];
};

static const ElfW(Phdr) * segment_holding(const struct dl_phdr_info *object, const void *address)
{
    for (const ElfW(Phdr) *at = object->dlpi_phdr; at < object->dlpi_phdr + object->dlpi_phnum;
         at++)
        if (at->p_type == PT_LOAD &&
            (uintptr_t)address - object->dlpi_addr - at->p_vaddr < at->p_memsz)
            return at;
    return NULL;
}

/* On most architectures the loader has added the base to these addresses already. */
static void *dynamic_table(const struct dl_phdr_info *object, ElfW(Sxword) tag)
{
    uintptr_t base = object->dlpi_addr;
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        if (object->dlpi_phdr[i].p_type != PT_DYNAMIC)
            continue;
        for (const ElfW(Dyn) *at = (void *)(base + object->dlpi_phdr[i].p_vaddr); at->d_tag; at++)
            if (at->d_tag == tag)
                return (void *)(at->d_un.d_ptr + (at->d_un.d_ptr < base ? base : 0));
    }
    return NULL;
}

static ElfW(Sym) * find_symbol(const struct dl_phdr_info *object, const char *name)
{
    const struct hash_table *table = dynamic_table(object, DT_GNU_HASH);
    ElfW(Sym) *symbols = dynamic_table(object, DT_SYMTAB);
    const char *names = dynamic_table(object, DT_STRTAB);
    if (!table || !symbols || !names)
        return NULL;
    uint32_t hash = 5381;
    for (const char *at = name; *at; at++)
        hash = hash * 33 + (unsigned char)*at;
    const uint32_t *buckets = (const uint32_t *)&table->filter[table->filter_words];
    const uint32_t *chains = buckets + table->bucket_count;
    for (uint32_t index = buckets[hash % table->bucket_count]; index; index++) {
        uint32_t entry = chains[index - table->first_symbol];
        if ((entry | 1) == (hash | 1) && strcmp(names + symbols[index].st_name, name) == 0)
            return &symbols[index];
        if (entry & 1)
            break;
    }
    return NULL;
}

static int redirect_if_libc(struct dl_phdr_info *object, size_t size, void *unused)
{
    (void)size, (void)unused;
    if (!segment_holding(object, gnu_get_libc_version()))
        return 0;
    ElfW(Sym) * symbols[FUNCTION_COUNT];
    uintptr_t from = UINTPTR_MAX, to = 0;
    for (size_t i = 0; i < FUNCTION_COUNT; i++) {
        if ((symbols[i] = find_symbol(object, functions[i].name))) {
            from = smaller(from, (uintptr_t)symbols[i]);
            to = larger(to, (uintptr_t)(symbols[i] + 1));
        }
    }
    const ElfW(Phdr) *segment = segment_holding(object, (void *)from);
    from -= from % heap_os_page_size();
    if (!segment || mprotect((void *)from, to - from, PROT_READ | PROT_WRITE) != 0)
        return 1;
    for (size_t i = 0; i < FUNCTION_COUNT; i++)
        if (symbols[i])
            symbols[i]->st_value = (uintptr_t)functions[i].address - object->dlpi_addr;
    /* These pages hold no code, even where their segment does, so they need not be executable. */
    if (!(segment->p_flags & PF_W))
        mprotect((void *)from, to - from, PROT_READ);
    return 1;
}

/* This must run before there is a second thread. */
__attribute__((constructor(102))) static void redirect_libc(void)
{
    /* A program may bring its own malloc, or merely open this library. */
    void *block = malloc(1);
    bool is_ours = granule_of(block) < atomic_load(&heap.granules);
    free(block);
    if (is_ours)
        dl_iterate_phdr(redirect_if_libc, NULL);
}
#endif
