#include "daemon/crash/symbols.h"

#include "ipc/buffer.h"

#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

struct function {
    uintptr_t offset;
    uint32_t size, name; /* `name` counts bytes into the object's `names` */
};

struct object {
    struct object *next;
    char *file;
    uintptr_t bias, start, end; /* in memory, the object fills [start, end) */
    struct function *functions;
    size_t function_count;
    char *names;
};

/* An object joins the list when it is complete, since a signal handler may be reading. */
static struct object *_Atomic objects;

/* Part of a file with a NUL after it, or NULL when the file has no such part. */
static void *read_part(int file, uint64_t offset, uint64_t size)
{
    struct stat status;
    if (fstat(file, &status) < 0 || size > (uint64_t)status.st_size)
        return NULL;
    char *bytes = buffer_must(calloc(size + 1, 1));
    if (pread(file, bytes, size, (off_t)offset) == (ssize_t)size)
        return bytes;
    free(bytes);
    return NULL;
}

static void read_functions(struct object *object, int file, const ElfW(Shdr) * table,
                           const ElfW(Shdr) * strings)
{
    ElfW(Sym) *symbols = read_part(file, table->sh_offset, table->sh_size);
    object->names = read_part(file, strings->sh_offset, strings->sh_size);
    size_t count = symbols && object->names ? table->sh_size / sizeof *symbols : 0;
    object->functions = buffer_must(calloc(count + 1, sizeof *object->functions));
    for (size_t i = 0; i < count; i++) {
        const ElfW(Sym) *symbol = &symbols[i];
        if (ELF64_ST_TYPE(symbol->st_info) == STT_FUNC && symbol->st_shndx != SHN_UNDEF &&
            symbol->st_name < strings->sh_size)
            object->functions[object->function_count++] =
                (struct function){symbol->st_value, (uint32_t)symbol->st_size, symbol->st_name};
    }
    free(symbols);
}

/* NULL if the file has none. */
static ElfW(Shdr) * read_sections(int file, ElfW(Ehdr) * header)
{
    if (pread(file, header, sizeof *header, 0) != sizeof *header)
        return NULL;
    return read_part(file, header->e_shoff, header->e_shnum * sizeof(ElfW(Shdr)));
}

/* The full table has static functions too. A stripped file has only the dynamic one. */
static void read_symbols(struct object *object, int file)
{
    ElfW(Ehdr) header;
    ElfW(Shdr) *sections = read_sections(file, &header);
    const ElfW(Shdr) *table = NULL;
    for (size_t i = 0; sections && i < header.e_shnum; i++)
        if (sections[i].sh_type == SHT_SYMTAB || (sections[i].sh_type == SHT_DYNSYM && !table))
            table = &sections[i];
    if (table && table->sh_link < header.e_shnum)
        read_functions(object, file, table, &sections[table->sh_link]);
    free(sections);
}

void symbols_each_needed(const char *path, void (*visit)(const char *library))
{
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return;
    ElfW(Ehdr) header;
    ElfW(Shdr) *sections = read_sections(file, &header);
    for (size_t i = 0; sections && i < header.e_shnum; i++) {
        if (sections[i].sh_type != SHT_DYNAMIC || sections[i].sh_link >= header.e_shnum)
            continue;
        const ElfW(Shdr) *strings = &sections[sections[i].sh_link];
        ElfW(Dyn) *entries = read_part(file, sections[i].sh_offset, sections[i].sh_size);
        char *names = read_part(file, strings->sh_offset, strings->sh_size);
        for (size_t k = 0; entries && names && k < sections[i].sh_size / sizeof *entries; k++)
            if (entries[k].d_tag == DT_NEEDED && entries[k].d_un.d_val < strings->sh_size)
                visit(names + entries[k].d_un.d_val);
        free(entries);
        free(names);
    }
    free(sections);
    close(file);
}

static bool is_known(uintptr_t bias, const char *file)
{
    const struct object *object = objects;
    while (object && (object->bias != bias || strcmp(object->file, file) != 0))
        object = object->next;
    return object;
}

static int add_object(struct dl_phdr_info *loaded, size_t size, void *context)
{
    (void)size, (void)context;
    bool executable = !loaded->dlpi_name[0];
    const char *name = executable ? program_invocation_short_name : basename(loaded->dlpi_name);
    if (is_known(loaded->dlpi_addr, name))
        return 0;
    struct object *object = buffer_must(malloc(sizeof *object));
    *object = (struct object){
        .next = objects,
        .file = buffer_must(strdup(name)),
        .bias = loaded->dlpi_addr,
        .start = UINTPTR_MAX,
    };
    for (size_t i = 0; i < loaded->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &loaded->dlpi_phdr[i];
        uintptr_t start = object->bias + segment->p_vaddr;
        if (segment->p_type == PT_LOAD && start < object->start)
            object->start = start;
        if (segment->p_type == PT_LOAD && start + segment->p_memsz > object->end)
            object->end = start + segment->p_memsz;
    }

    int file = open(executable ? "/proc/self/exe" : loaded->dlpi_name, O_RDONLY | O_CLOEXEC);
    if (file >= 0) {
        read_symbols(object, file);
        close(file);
    }
    objects = object;
    return 0;
}

void symbols_load(void)
{
    dl_iterate_phdr(add_object, NULL);
}

struct symbols_place symbols_find(uintptr_t address)
{
    const struct object *object = objects;
    while (object && (address < object->start || address >= object->end))
        object = object->next;
    if (!object)
        return (struct symbols_place){.offset = address};

    struct symbols_place place = {.file = object->file, .offset = address - object->bias};
    for (size_t i = 0; i < object->function_count && !place.function; i++)
        if (place.offset - object->functions[i].offset < object->functions[i].size)
            place.function = object->names + object->functions[i].name;
    return place;
}
