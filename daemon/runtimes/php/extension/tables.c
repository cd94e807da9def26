#include "daemon/runtimes/php/extension/tables.h"

/* A table, with its columns' names as PHP strings, so that rows share them. */
struct open_table {
    struct open_table *next;
    const brood_table *table;
    size_t column_count;
    zend_string *columns[];
};

/* Brood\Rows, an Iterator over all rows of a table. */
struct cursor {
    const struct open_table *open;
    const brood_row *row;
    zend_long position;
    zend_object object;
};

static struct open_table *opened;
static zend_class_entry *cursor_class;
static zend_object_handlers cursor_handlers;

/* NULL with an exception pending. */
static const struct open_table *open_table(const char *name)
{
    const brood_table *table = brood_table_named(name);
    if (!table) {
        zend_value_error("there is no table named \"%s\"", name);
        return NULL;
    }
    for (const struct open_table *open = opened; open; open = open->next)
        if (open->table == table)
            return open;
    size_t count = brood_column_count(table);
    struct open_table *open = safe_emalloc(count, sizeof(void *), sizeof *open);
    *open = (struct open_table){opened, table, count};
    for (size_t i = 0; i < count; i++) {
        brood_str column = brood_column_name(table, i);
        open->columns[i] = zend_string_init(column.ptr, column.len, false);
    }
    return opened = open;
}

static void to_array(const struct open_table *open, const brood_row *row, zval *array)
{
    array_init_size(array, (uint32_t)open->column_count);
    for (size_t i = 0; i < open->column_count; i++) {
        brood_str cell = brood_cell(open->table, row, i);
        if (!cell.ptr)
            continue;
        zval value;
        ZVAL_STRINGL_FAST(&value, cell.ptr, cell.len);
        zend_symtable_update(Z_ARR_P(array), open->columns[i], &value);
    }
}

static void refuse_key(const char *table, const char *key, const char *cause)
{
    zend_value_error("\"%s\" is no key of the table \"%s\": %s", key, table, cause);
}

API_FUNCTION(tables_row)
{
    char *name;
    size_t name_size;
    zend_string *key;
    zend_long number = 0;
    ZEND_PARSE_PARAMETERS_START(2, 2)
    Z_PARAM_PATH(name, name_size)
    Z_PARAM_STR_OR_LONG(key, number)
    ZEND_PARSE_PARAMETERS_END();
    const struct open_table *open = open_table(name);
    if (!open)
        return;
    const char *error;
    key = key ? zend_string_copy(key) : zend_long_to_str(number);
    const brood_row *row = brood_row_find(open->table, ZSTR_VAL(key), ZSTR_LEN(key), &error);
    if (error)
        refuse_key(name, ZSTR_VAL(key), error);
    else if (row)
        to_array(open, row, return_value);
    zend_string_release(key);
}

static void list_rows(const struct open_table *open, const char *name, zend_string *key, zval *list)
{
    const char *error;
    size_t count = brood_rows_find(open->table, ZSTR_VAL(key), ZSTR_LEN(key), NULL, 0, &error);
    if (error) {
        refuse_key(name, ZSTR_VAL(key), error);
        return;
    }
    const brood_row **rows = safe_emalloc(count, sizeof(void *), 1);
    brood_rows_find(open->table, ZSTR_VAL(key), ZSTR_LEN(key), rows, count, NULL);
    array_init_size(list, (uint32_t)count);
    for (size_t i = 0; i < count; i++) {
        zval row;
        to_array(open, rows[i], &row);
        add_next_index_zval(list, &row);
    }
    efree(rows);
}

static struct cursor *cursor_of(zval *object)
{
    return (struct cursor *)((char *)Z_OBJ_P(object) - offsetof(struct cursor, object));
}

API_FUNCTION(tables_rows)
{
    char *name;
    size_t name_size;
    zend_string *key = NULL;
    zend_long number = 0;
    bool has_no_key = true;
    ZEND_PARSE_PARAMETERS_START(1, 2)
    Z_PARAM_PATH(name, name_size)
    Z_PARAM_OPTIONAL
    Z_PARAM_STR_OR_LONG_OR_NULL(key, number, has_no_key)
    ZEND_PARSE_PARAMETERS_END();
    const struct open_table *open = open_table(name);
    if (open && has_no_key) {
        object_init_ex(return_value, cursor_class);
        cursor_of(return_value)->open = open;
        cursor_of(return_value)->row = brood_row_next(open->table, NULL);
    } else if (open) {
        key = key ? zend_string_copy(key) : zend_long_to_str(number);
        list_rows(open, name, key, return_value);
        zend_string_release(key);
    }
}

/* A cursor that users' code has made with `new` has no table, and so no rows. */
static API_FUNCTION(cursor_rewind)
{
    struct cursor *cursor = cursor_of(ZEND_THIS);
    cursor->row = cursor->open ? brood_row_next(cursor->open->table, NULL) : NULL;
    cursor->position = 0;
}

static API_FUNCTION(cursor_next)
{
    struct cursor *cursor = cursor_of(ZEND_THIS);
    if (cursor->row)
        cursor->row = brood_row_next(cursor->open->table, cursor->row);
    cursor->position++;
}

static API_FUNCTION(cursor_valid)
{
    RETURN_BOOL(cursor_of(ZEND_THIS)->row);
}

static API_FUNCTION(cursor_key)
{
    RETURN_LONG(cursor_of(ZEND_THIS)->position);
}

static API_FUNCTION(cursor_current)
{
    const struct cursor *cursor = cursor_of(ZEND_THIS);
    if (cursor->row)
        to_array(cursor->open, cursor->row, return_value);
}

static zend_object *make_cursor(zend_class_entry *class)
{
    struct cursor *cursor = zend_object_alloc(sizeof *cursor, class);
    zend_object_std_init(&cursor->object, class);
    cursor->object.handlers = &cursor_handlers;
    return &cursor->object;
}

/* clang-format off */
ZEND_BEGIN_ARG_WITH_RETURN_TYPE_INFO_EX(gives_void, 0, 0, IS_VOID, 0)
ZEND_END_ARG_INFO()
ZEND_BEGIN_ARG_WITH_RETURN_TYPE_INFO_EX(gives_bool, 0, 0, _IS_BOOL, 0)
ZEND_END_ARG_INFO()
ZEND_BEGIN_ARG_WITH_RETURN_TYPE_INFO_EX(gives_mixed, 0, 0, IS_MIXED, 0)
ZEND_END_ARG_INFO()

static const zend_function_entry cursor_methods[] = {
    ZEND_FENTRY(rewind, cursor_rewind, gives_void, ZEND_ACC_PUBLIC)
    ZEND_FENTRY(next, cursor_next, gives_void, ZEND_ACC_PUBLIC)
    ZEND_FENTRY(valid, cursor_valid, gives_bool, ZEND_ACC_PUBLIC)
    ZEND_FENTRY(key, cursor_key, gives_mixed, ZEND_ACC_PUBLIC)
    ZEND_FENTRY(current, cursor_current, gives_mixed, ZEND_ACC_PUBLIC)
    {0},
};
/* clang-format on */

void tables_register_class(void)
{
    zend_class_entry entry;
    INIT_CLASS_ENTRY(entry, "Brood\\Rows", cursor_methods);
    cursor_class = zend_register_internal_class(&entry);
    cursor_class->ce_flags |= ZEND_ACC_FINAL | ZEND_ACC_NOT_SERIALIZABLE;
    cursor_class->create_object = make_cursor;
    zend_class_implements(cursor_class, 1, zend_ce_iterator);
    cursor_handlers = std_object_handlers;
    cursor_handlers.offset = offsetof(struct cursor, object);
    cursor_handlers.clone_obj = NULL;
}
