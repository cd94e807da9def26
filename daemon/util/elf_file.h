/* Reads parts of an executable or a library from its file. A file that is damaged, or is no ELF
 * file, simply lacks them. */
#pragma once

#include <link.h>
#include <stdbool.h>

/* A section that is an array, with the strings that its entries refer to by their offsets. */
struct elf_table {
    void *entries;
    char *names;                     /* ends with a NUL */
    size_t entries_size, names_size; /* in bytes */
};

/* Reads the section of this type, such as SHT_SYMTAB. The caller frees both pointers. If there is
 * no such section, the sizes are 0. */
struct elf_table elf_file_read_table(int file, unsigned type);

/* Finds the path of the program's dynamic loader. It does not allocate. */
bool elf_file_find_loader(int file, char *path, size_t size);
