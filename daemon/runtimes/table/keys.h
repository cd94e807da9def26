/* Finds rows by key. A lookup touches one slot and the row itself: keys are not stored twice. */
#pragma once

#include "conf/conf.h"
#include "daemon/runtimes/table/columns.h"

enum { KEYS_MAX_COLUMNS = CONF_MAX_KEY_COLUMNS };

struct key_index {
    enum conf_key_format format;
    const struct column *columns[KEYS_MAX_COLUMNS];
    size_t column_count;

    /* Linear probing. A slot is 0, or the address of a key's first row above 16 bits of its hash.
     */
    uint64_t *slots;
    size_t slot_count;

    /* The later rows of each key form a ring. For each slot, `last_repeat` is 0 or one more than
     * the index of the ring's last member; it is NULL while no key repeats. */
    uint32_t *last_repeat;
    struct buffer repeats;
    size_t repeat_count;
};

/* A cell, or the key of a table with one key column, in the form that is compared; `bytes` is NULL
 * when it is malformed. */
struct resp_string keys_normalize(enum conf_key_format format, struct resp_string key,
                                  struct text_scratch *scratch);

/* Normalizes a key as a client writes it. Of several columns, it is their cells with a colon
 * between them, in which a backslash escapes a colon or a backslash. Returns NULL, or what is
 * wrong. */
const char *keys_read(const struct key_index *index, struct resp_string *key,
                      struct text_scratch *scratch);

/* `format` and the columns are set already, and every row's key is well formed. */
void keys_build(struct key_index *index, const struct row_store *rows);
void keys_free(struct key_index *index);

/* These take a normalized key. keys_find_all appends row pointers, in file order. */
const struct table_row *keys_find(const struct key_index *index, struct resp_string key);
void keys_find_all(const struct key_index *index, struct resp_string key, struct buffer *rows);

/* Starts loading what keys_find will read: first the slot, and in a later call the row. */
void keys_prefetch(const struct key_index *index, struct resp_string key, bool row);
