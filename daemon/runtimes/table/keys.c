#include "daemon/runtimes/table/keys.h"

#include "daemon/runtimes/build.h"

#include <assert.h>
#include <stdlib.h>

enum { HASH_BITS = 16, LOOKAHEAD = 16, PROGRESS_ROWS = 1 << 16 };

struct repeat {
    const struct table_row *row;
    uint32_t next;
};

struct resp_string keys_normalize(enum conf_key_format format, struct resp_string key,
                                  struct text_scratch *scratch)
{
    if (format == CONF_KEY_TEXT)
        return text_trim(key);
    return format == CONF_KEY_HEX ? text_hex(key, scratch) : text_fold(key, scratch);
}

/* Each part follows its size, so no two lists of parts are alike. False if it is malformed. */
static bool add_part(struct buffer *key, enum conf_key_format format, struct resp_string part)
{
    TEXT_SCRATCH(scratch);
    part = keys_normalize(format, part, &scratch);
    buffer_append(key, &(uint32_t){(uint32_t)part.size}, sizeof(uint32_t));
    buffer_append(key, part.bytes, part.bytes ? part.size : 0);
    return part.bytes;
}

static struct resp_string keep(struct buffer key, struct text_scratch *scratch)
{
    text_release(scratch);
    scratch->large = key.data;
    return (struct resp_string){key.data, buffer_size(&key)};
}

static struct resp_string key_of(const struct key_index *index, const struct table_row *row,
                                 struct text_scratch *scratch)
{
    if (index->column_count == 1)
        return keys_normalize(index->format, columns_cell(index->columns[0], row), scratch);
    struct buffer key = {0};
    for (size_t i = 0; i < index->column_count; i++)
        add_part(&key, index->format, columns_cell(index->columns[i], row));
    return keep(key, scratch);
}

/* No colon ends the last part, so it needs no escapes for them. Returns where the part ends. */
static const char *unescape_part(const char *at, const char *end, bool is_last, struct buffer *part)
{
    char *start = buffer_reserve(part, (size_t)(end - at)), *out = start;
    for (; at < end && (is_last || *at != ':'); at++) {
        at += *at == '\\' && at + 1 < end && (at[1] == ':' || at[1] == '\\');
        *out++ = *at;
    }
    buffer_commit(part, (size_t)(out - start));
    return at;
}

const char *keys_read(const struct key_index *index, struct resp_string *key,
                      struct text_scratch *scratch)
{
    if (index->column_count == 1)
        return (*key = keys_normalize(index->format, *key, scratch)).bytes ? NULL
                                                                           : "not hexadecimal";
    const char *at = key->bytes, *end = at + key->size, *fault = NULL;
    struct buffer whole = {0}, part = {0};
    for (size_t left = index->column_count; !fault && left--; at += at < end) {
        buffer_truncate(&part, 0);
        at = unescape_part(at, end, !left, &part);
        if (left && at == end)
            fault = "too few parts; write one for each key column, with a colon between them";
        else if (!add_part(&whole, index->format,
                           (struct resp_string){part.data, buffer_size(&part)}))
            fault = "not hexadecimal";
    }
    buffer_free(&part);
    *key = keep(whole, scratch);
    return fault;
}

static const struct table_row *row_in(uint64_t slot)
{
    return (const struct table_row *)(uintptr_t)(slot >> HASH_BITS);
}

static size_t home_of(const struct key_index *index, uint64_t hash)
{
    return (size_t)((unsigned __int128)hash * index->slot_count >> 64);
}

static size_t after(const struct key_index *index, size_t at)
{
    return at + 1 < index->slot_count ? at + 1 : 0;
}

/* The first slot from `at` on that is free or may hold a key with this hash. */
static size_t candidate(const struct key_index *index, size_t at, uint64_t hash)
{
    while (index->slots[at] && (uint16_t)index->slots[at] != (uint16_t)hash)
        at = after(index, at);
    return at;
}

/* Most rows cross into a second cache line, whose miss need not wait for the first. */
static void prefetch_row(const struct table_row *row)
{
    __builtin_prefetch(row);
    __builtin_prefetch((const void *)((uintptr_t)row + 64));
}

/* The slot that has the key, or the free one that would. */
static size_t probe(const struct key_index *index, struct resp_string key, uint64_t hash)
{
    TEXT_SCRATCH(scratch);
    for (size_t at = home_of(index, hash);; at = after(index, at)) {
        at = candidate(index, at, hash);
        const struct table_row *row = row_in(index->slots[at]);
        if (!row)
            return at;
        prefetch_row(row);
        struct resp_string held = key_of(index, row, &scratch);
        if (held.bytes && text_equal(held, key))
            return at;
    }
}

static struct repeat *repeat_at(const struct key_index *index, size_t at)
{
    return (struct repeat *)buffer_bytes(&index->repeats) + at;
}

static void add_repeat(struct key_index *index, size_t at, const struct table_row *row)
{
    if (!index->last_repeat)
        index->last_repeat = buffer_must(calloc(index->slot_count, sizeof *index->last_repeat));
    uint32_t added = (uint32_t)index->repeat_count++, last = index->last_repeat[at];
    struct repeat repeat = {row, last ? repeat_at(index, last - 1)->next : added};
    if (last)
        repeat_at(index, last - 1)->next = added;
    buffer_append(&index->repeats, &repeat, sizeof repeat);
    index->last_repeat[at] = added + 1;
}

static void insert(struct key_index *index, const struct table_row *row, uint64_t hash)
{
    TEXT_SCRATCH(scratch);
    size_t at = candidate(index, home_of(index, hash), hash);
    if (index->slots[at])
        at = probe(index, key_of(index, row, &scratch), hash);
    if (index->slots[at]) {
        add_repeat(index, at, row);
        return;
    }
    index->slots[at] = (uint64_t)(uintptr_t)row << HASH_BITS | (uint16_t)hash;
    assert(row_in(index->slots[at]) == row); /* Linux maps above 48 bits only on request */
}

void keys_build(struct key_index *index, const struct row_store *rows)
{
    index->slot_count = rows->count + rows->count / 2 + 1;
    index->slots = buffer_must(calloc(index->slot_count, sizeof *index->slots));

    /* Each slot is fetched some rows before it is filled, so that the misses overlap. */
    struct {
        const struct table_row *row;
        uint64_t hash;
    } waiting[LOOKAHEAD] = {0};
    TEXT_SCRATCH(scratch);
    const struct table_row *row = NULL;
    for (size_t i = 0; i < rows->count + LOOKAHEAD; i++) {
        size_t turn = i % LOOKAHEAD;
        if (i >= LOOKAHEAD)
            insert(index, waiting[turn].row, waiting[turn].hash);
        if (i >= rows->count)
            continue;
        waiting[turn].row = row = row_next(rows, row);
        waiting[turn].hash = text_hash(key_of(index, row, &scratch));
        __builtin_prefetch(&index->slots[home_of(index, waiting[turn].hash)], 1);
        if (i % PROGRESS_ROWS == 0)
            build_progress(3 * rows->count + i, 4 * rows->count);
    }
}

void keys_free(struct key_index *index)
{
    free(index->slots);
    free(index->last_repeat);
    buffer_free(&index->repeats);
}

const struct table_row *keys_find(const struct key_index *index, struct resp_string key)
{
    return row_in(index->slots[probe(index, key, text_hash(key))]);
}

void keys_find_all(const struct key_index *index, struct resp_string key, struct buffer *rows)
{
    size_t at = probe(index, key, text_hash(key));
    const void *row = row_in(index->slots[at]);
    if (!row)
        return;
    buffer_append(rows, &row, sizeof row);
    if (!index->last_repeat || !index->last_repeat[at])
        return;
    const struct repeat *last = repeat_at(index, index->last_repeat[at] - 1), *repeat = last;
    do {
        repeat = repeat_at(index, repeat->next);
        buffer_append(rows, &repeat->row, sizeof row);
    } while (repeat != last);
}

void keys_prefetch(const struct key_index *index, struct resp_string key, bool row)
{
    uint64_t hash = text_hash(key);
    size_t home = home_of(index, hash);
    if (row)
        prefetch_row(row_in(index->slots[candidate(index, home, hash)]));
    else
        __builtin_prefetch(&index->slots[home]);
}
