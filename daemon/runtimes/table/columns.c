#include "daemon/runtimes/table/columns.h"

#include "daemon/util/json_text.h"

#include <stdlib.h>

enum { MAX_DESCRIBED = 40 };

/* The slot that has this name, or the free one that would. */
static uint16_t *slot_for(const struct columns *columns, struct resp_string folded)
{
    for (size_t i = text_hash(folded);; i++) {
        uint16_t *slot = &columns->slots[i & (columns->slot_count - 1)];
        if (!*slot || text_equal(columns->list[*slot - 1].folded, folded))
            return slot;
    }
}

static void grow(struct columns *columns)
{
    size_t count = columns->slot_count = columns->slot_count ? 2 * columns->slot_count : 16;
    columns->list = buffer_must(reallocarray(columns->list, count / 2, sizeof *columns->list));
    free(columns->slots);
    columns->slots = buffer_must(calloc(count, sizeof *columns->slots));
    for (size_t i = columns->count; i > 0; i--)
        *slot_for(columns, columns->list[i - 1].folded) = (uint16_t)i;
}

void columns_add(struct columns *columns, struct resp_string name, size_t position)
{
    if (2 * columns->count == columns->slot_count)
        grow(columns);
    TEXT_SCRATCH(scratch);
    struct resp_string folded = text_fold(name, &scratch);
    struct buffer all = {0};
    buffer_append(&all, name.bytes, name.size);
    buffer_append(&all, "", 1);
    buffer_append(&all, folded.bytes, folded.size);
    json_text_quote(&all, name);
    buffer_append(&all, ":", 1);

    struct column *column = &columns->list[columns->count++];
    *column = (struct column){.name = {all.data, name.size}, .position = position};
    column->folded = (struct resp_string){all.data + name.size + 1, folded.size};
    column->label = text_between(column->folded.bytes + folded.size, all.data + all.end);
    uint16_t *slot = slot_for(columns, folded);
    if (!*slot) {
        *slot = (uint16_t)columns->count;
        return;
    }
    struct column *first = &columns->list[*slot - 1];
    column->is_distinct = first->is_distinct;
    column->next_spelling = (int)(columns_next_spelling(first) - column);
    first->next_spelling = (int)(column - first);
}

bool columns_find(const struct columns *columns, struct resp_string name, size_t *index)
{
    TEXT_SCRATCH(scratch);
    size_t slot = columns->count ? *slot_for(columns, text_fold(name, &scratch)) : 0;
    *index = slot - 1;
    if (!slot)
        return false;
    const struct column *first = &columns->list[*index], *column = columns_next_spelling(first);
    while (column != first && !text_equal(column->name, name))
        column = columns_next_spelling(column);
    *index = (size_t)(column - columns->list);
    return true;
}

bool columns_find_exactly(const struct columns *columns, struct resp_string name, size_t *index)
{
    return columns_find(columns, name, index) && text_equal(columns->list[*index].name, name);
}

void columns_distinguish(struct columns *columns, size_t index)
{
    for (struct column *column = &columns->list[index]; !column->is_distinct;
         column += column->next_spelling)
        column->is_distinct = true;
}

bool columns_same_name(struct resp_string a, struct resp_string b)
{
    TEXT_SCRATCH(for_a);
    TEXT_SCRATCH(for_b);
    return text_equal(text_fold(a, &for_a), text_fold(b, &for_b));
}

void columns_describe(const struct columns *columns, struct buffer *out)
{
    for (size_t i = 0; i < columns->count && i < MAX_DESCRIBED; i++)
        buffer_printf(out, "%s\"%.*s\"", i ? ", " : "", TEXT_SHOWN(columns->list[i].name));
    if (columns->count > MAX_DESCRIBED)
        buffer_printf(out, " and %zu more", columns->count - MAX_DESCRIBED);
    buffer_append(out, "", 1);
}

void columns_free(struct columns *columns)
{
    for (size_t i = 0; i < columns->count; i++)
        free((char *)columns->list[i].name.bytes);
    free(columns->list);
    free(columns->slots);
    *columns = (struct columns){0};
}
