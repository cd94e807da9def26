#include "daemon/runtimes/table/row.h"

#include <stdlib.h>

enum { FIRST_BLOCK = 16 << 10, LARGEST_BLOCK = 2 << 20 };

/* A block's last row is followed by this head and the address of the next row, or NULL. */
enum { LINK = 0xff, LINK_SIZE = 1 + sizeof(void *) };

static void put_link(char *at, const void *next)
{
    *at = (char)LINK;
    memcpy(at + 1, &next, sizeof next);
}

static char *take(struct row_store *store, size_t size)
{
    if (store->room < size + LINK_SIZE) {
        if (store->block_size < LARGEST_BLOCK)
            store->block_size = store->block_size ? 2 * store->block_size : FIRST_BLOCK;
        /* Long rows get blocks that they fill, which bounds the waste at the end of each. */
        store->room = size > store->block_size / 16 ? size + LINK_SIZE : store->block_size;
        char *block = buffer_must(malloc(store->room));
        buffer_append(&store->blocks, &block, sizeof block);
        if (store->next)
            put_link(store->next, block);
        store->next = block;
    }
    char *start = store->next;
    store->next += size;
    store->room -= size;
    put_link(store->next, NULL);
    return start;
}

static void put_number(struct table_row *row, size_t index, size_t number)
{
    unsigned shift = row->head & ROW_WIDTH_SHIFT;
    if (shift == 0)
        row->numbers[index] = (unsigned char)number;
    else if (shift == 1)
        memcpy(row->numbers + 2 * index, &(uint16_t){(uint16_t)number}, 2);
    else
        memcpy(row->numbers + 4 * index, &(uint32_t){(uint32_t)number}, 4);
}

const struct table_row *row_add(struct row_store *store, const struct resp_string *cells,
                                const uint32_t *tags, size_t count)
{
    size_t text_size = count, tag_bits = 0;
    for (size_t i = 0; i < count; i++) {
        text_size += cells[i].size;
        tag_bits |= tags ? tags[i] : 0;
    }
    size_t bits = text_size | tag_bits;
    unsigned shift = bits <= UINT8_MAX ? 0 : bits <= UINT16_MAX ? 1 : 2;
    size_t numbers_size = (1 + (tags ? 2 * count : count)) << shift;

    struct table_row *row = (struct table_row *)take(store, 1 + numbers_size + text_size);
    row->head = (unsigned char)(shift | (tags ? ROW_TAGGED : 0));
    put_number(row, 0, count);
    char *text = (char *)row->numbers + numbers_size, *end = text;
    for (size_t i = 0; i < count; i++) {
        end = mempcpy(end, cells[i].bytes, cells[i].size);
        put_number(row, 1 + i, (size_t)(end - text));
        *end++ = 0;
        if (tags)
            put_number(row, 1 + count + i, tags[i]);
    }
    store->count++;
    return row;
}

const struct table_row *row_next(const struct row_store *store, const struct table_row *row)
{
    if (!row)
        return store->count ? *(void **)buffer_bytes(&store->blocks) : NULL;
    struct resp_string last = row_cell(row, row_count(row) - 1);
    const void *next = last.bytes + last.size + 1;
    row = next;
    if (row->head == LINK)
        memcpy(&next, row->numbers, sizeof next);
    return next;
}

struct resp_string row_field(const struct table_row *row, size_t position)
{
    size_t count = row_count(row);
    if (!(row->head & ROW_TAGGED))
        return position < count ? row_cell(row, position) : (struct resp_string){"", 0};
    /* Most rows have their fields in the order of the first. */
    size_t index = position < count ? position : 0;
    for (size_t tried = 0; tried < count; tried++, index = index ? index - 1 : count - 1) {
        size_t tag = row_tag(row, index);
        if (tag / ROW_KINDS == position && tag % ROW_KINDS != ROW_NULL)
            return row_cell(row, index);
    }
    return (struct resp_string){0};
}

void row_store_free(struct row_store *store)
{
    void **blocks = (void **)buffer_bytes(&store->blocks);
    for (size_t i = 0; i < buffer_size(&store->blocks) / sizeof *blocks; i++)
        free(blocks[i]);
    buffer_free(&store->blocks);
}
