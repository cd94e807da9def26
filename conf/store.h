/* The memory and the errors of one struct conf. conf_free releases all that these calls return. */
#pragma once

#include "conf/conf.h"

/* A line of an ini file that sets a key. */
struct conf_entry {
    char *key; /* in lower case */
    char *raw; /* the value, still with its quotes and comment */
    unsigned line;
};

struct conf_section {
    char *kind, *name; /* `kind` is in lower case; `name` is NULL in a header without a colon */
    char *title;       /* "[kind:name]" */
    unsigned line;
    struct conf_entry *entries;
    size_t entry_count;
};

struct conf_store {
    size_t holders;
    void **blocks;
    size_t block_count, block_capacity;
    unsigned *error_lines;
    size_t error_count;
    struct conf_section *sections;
    size_t section_count;
};

struct conf *store_new(const char *path);

/* Zeroed. */
void *store_alloc(struct conf *conf, size_t size);

/* Adds a NUL. */
char *store_copy(struct conf *conf, const char *bytes, size_t size);
char *store_printf(struct conf *conf, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Returns `array`, or a larger copy, with zeroed room for one more item and a terminator. An array
 * begins as NULL and grows only by this call. */
void *store_extend(struct conf *conf, void *array, size_t count, size_t item_size);

/* Adds an error, and returns false. Line 0 stands for a file that has no lines to point at. */
bool store_error(struct conf *conf, unsigned line, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* The line that sets `key` in the section whose header is on `section_line`, or 0. */
unsigned store_line_of(const struct conf *conf, unsigned section_line, const char *key);

/* Words to add to the error that a section lacks `key`, if one of the keys that it leaves to its
 * own code looks like that one; or NULL. */
const char *store_misspelling_hint(struct conf *conf, const struct conf_plugin *section,
                                   const char *key);
