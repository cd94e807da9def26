/* Any file either fails with a cause, or gives rows that are valid JSON and can all be found. The
 * first byte chooses the table's settings. */
#include "tests/table_loader.h"

#include <jansson.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static const char *const SETTINGS[] = {
    "key = a",
    "key = a\nkey_format = nocase\ncomment = #",
    "key = a\nkey_format = hex\nquotes = no",
    "key = a\ncolumns = a, b, c\ninline_comment = //\ntrim = yes",
    "range = a, b",
    "range = a\nquotes = yes",
    "range = a\nkey_format = hex\ncolumns = a, b\nseparator = space",
    "key = a\nencoding = UTF-16",
};

static void check_json(const struct table *table, const struct table_row *row)
{
    struct buffer text = {0};
    render_row(&text, &table->columns, row);
    json_error_t error;
    json_t *json = json_loadb(text.data, text.end, JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES, &error);
    /* These are limits of Jansson's, or what JSON Lines may have beyond what it reads. */
    bool is_lenient =
        row->head & ROW_TAGGED &&
        (memmem(text.data, text.end, "NaN", 3) || memmem(text.data, text.end, "Infinity", 8) ||
         memmem(text.data, text.end, "\\ud", 3) || memmem(text.data, text.end, "\\uD", 3));
    assert(json || is_lenient || json_error_code(&error) == json_error_numeric_overflow ||
           json_error_code(&error) == json_error_null_byte_in_key ||
           json_error_code(&error) == json_error_stack_overflow ||
           (json_error_code(&error) == json_error_duplicate_key && row->head & ROW_TAGGED));
    json_decref(json);
    buffer_free(&text);
}

static void check_found(const struct table *table, const struct table_row *row)
{
    struct resp_string key = columns_cell(table->keys.columns[0], row);
    struct buffer found = {0};
    const char *error;
    table_lookup_all(table, key, &found, &error);
    const struct table_row *first = table_lookup(table, key, &error);
    assert(found.end ? first == *(void **)found.data : !first);
    /* A cell that holds both ends is no key, and one end alone may be read as an IPv4 address. */
    assert(table->conf->range || memmem(found.data, found.end, &row, sizeof(void *)));
    buffer_free(&found);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    if (size == 0)
        return 0;
    const struct table *table =
        fixture_load(SETTINGS[*bytes % (sizeof SETTINGS / sizeof *SETTINGS)],
                     (struct resp_string){(const char *)bytes + 1, size - 1});
    assert(table || strstr(fixture.fault, ": "));
    size_t count = 0;
    for (const struct table_row *row = NULL; table && (row = table_next_row(table, row)); count++) {
        check_json(table, row);
        check_found(table, row);
    }
    assert(!table || count == table->rows.count);
    return 0;
}
