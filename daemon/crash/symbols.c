#include "daemon/crash/symbols.h"

#include "daemon/util/elf_file.h"
#include "ipc/buffer.h"

#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <stdbool.h>
#include <stdlib.h>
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

/* Returns whether the file has a table of symbols of this type. */
static bool read_functions(struct object *object, int file, unsigned type)
{
    struct elf_table table = elf_file_read_table(file, type);
    const ElfW(Sym) *symbols = table.entries;
    size_t count = table.entries_size / sizeof *symbols;
    if (count) {
        object->names = table.names;
        object->functions = buffer_must(calloc(count, sizeof *object->functions));
    } else {
        free(table.names);
    }
    for (size_t i = 0; i < count; i++) {
        const ElfW(Sym) *symbol = &symbols[i];
        if (ELF64_ST_TYPE(symbol->st_info) == STT_FUNC && symbol->st_shndx != SHN_UNDEF &&
            symbol->st_name < table.names_size)
            object->functions[object->function_count++] =
                (struct function){symbol->st_value, (uint32_t)symbol->st_size, symbol->st_name};
    }
    free(table.entries);
    return count;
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
        /* The full table has static functions too. A stripped file has only the dynamic one. */
        if (!read_functions(object, file, SHT_SYMTAB))
            read_functions(object, file, SHT_DYNSYM);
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
