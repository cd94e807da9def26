/* A table's columns, found by name in any letter case. All zeros is an empty list. */
#pragma once

#include "daemon/runtimes/table/text.h"

enum { COLUMNS_MAX = 16384 };

struct column {
    struct resp_string name, folded;
    struct resp_string label; /* the name as it begins a member of a JSON object */
    size_t position;          /* for row_field */
};

struct columns {
    struct column *list;
    size_t count;
    uint16_t *slots; /* a hash table of indexes plus one, at most half full */
    size_t slot_count;
};

/* The name must be new, and the count below COLUMNS_MAX. */
void columns_add(struct columns *columns, struct resp_string name, size_t position);
bool columns_find(const struct columns *columns, struct resp_string name, size_t *index);

/* Whether two names are the same column. */
bool columns_same_name(struct resp_string a, struct resp_string b);

/* Appends `"a", "b"` and a NUL, for a message. */
void columns_describe(const struct columns *columns, struct buffer *out);
void columns_free(struct columns *columns);
