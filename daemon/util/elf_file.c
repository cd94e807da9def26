#include "daemon/util/elf_file.h"

#include "ipc/buffer.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static bool read_exactly(int file, void *into, size_t size, uint64_t offset)
{
    return pread(file, into, size, (off_t)offset) == (ssize_t)size;
}

static bool read_header(int file, ElfW(Ehdr) * header)
{
    return read_exactly(file, header, sizeof *header, 0) &&
           memcmp(header->e_ident, ELFMAG, SELFMAG) == 0;
}

/* Part of a file with a NUL after it, or NULL when the file has no such part. */
static void *read_part(int file, uint64_t offset, uint64_t size)
{
    struct stat status;
    if (fstat(file, &status) < 0 || size > (uint64_t)status.st_size)
        return NULL;
    char *bytes = buffer_must(calloc(size + 1, 1));
    if (read_exactly(file, bytes, size, offset))
        return bytes;
    free(bytes);
    return NULL;
}

struct elf_table elf_file_read_table(int file, unsigned type)
{
    struct elf_table table = {0};
    ElfW(Ehdr) header;
    if (!read_header(file, &header))
        return table;
    ElfW(Shdr) *sections = read_part(file, header.e_shoff, header.e_shnum * sizeof *sections);
    for (size_t i = 0; sections && i < header.e_shnum; i++) {
        if (sections[i].sh_type != type || sections[i].sh_link >= header.e_shnum)
            continue;
        const ElfW(Shdr) *strings = &sections[sections[i].sh_link];
        table.entries = read_part(file, sections[i].sh_offset, sections[i].sh_size);
        table.names = read_part(file, strings->sh_offset, strings->sh_size);
        if (table.entries && table.names) {
            table.entries_size = sections[i].sh_size;
            table.names_size = strings->sh_size;
        }
        break;
    }
    free(sections);
    return table;
}

bool elf_file_find_loader(int file, char *path, size_t size)
{
    ElfW(Ehdr) header;
    if (!read_header(file, &header))
        return false;
    for (size_t i = 0; i < header.e_phnum; i++) {
        ElfW(Phdr) segment;
        if (!read_exactly(file, &segment, sizeof segment, header.e_phoff + i * sizeof segment))
            return false;
        if (segment.p_type == PT_INTERP && segment.p_filesz < size) {
            path[segment.p_filesz] = '\0';
            return read_exactly(file, path, segment.p_filesz, segment.p_offset);
        }
    }
    return false;
}
