#include "daemon/runtimes/python/extension/tables.h"

#include <brood/module.h>

/* Python holds an open table as a tuple: its address, its name, and a tuple of its columns' names.
 * Only brood/_daemon.py sees one. */
enum { ADDRESS, NAME, COLUMNS };

enum { ROWS_AT_ONCE = 256 };

static const brood_table *table_of(PyObject *handle)
{
    return PyLong_AsVoidPtr(PyTuple_GetItem(handle, ADDRESS));
}

static PyObject *decode(brood_str text)
{
    return PyUnicode_DecodeUTF8(text.ptr, (Py_ssize_t)text.len, "surrogateescape");
}

PyObject *tables_open(PyObject *self, PyObject *name)
{
    (void)self;
    const char *text;
    if (!PyArg_Parse(name, "s", &text))
        return NULL;
    const brood_table *table = brood_table_named(text);
    if (!table)
        return PyErr_Format(PyExc_LookupError, "there is no table named %R", name);
    size_t count = brood_column_count(table);
    OWNED PyObject *columns = PyTuple_New((Py_ssize_t)count);
    for (size_t i = 0; columns && i < count; i++) {
        PyObject *column = decode(brood_column_name(table, i));
        if (!column)
            return NULL;
        PyTuple_SetItem(columns, (Py_ssize_t)i, column);
    }
    return Py_BuildValue("(NOO)", PyLong_FromVoidPtr((void *)table), name, columns);
}

static PyObject *to_dict(PyObject *handle, const brood_row *row)
{
    const brood_table *table = table_of(handle);
    PyObject *columns = PyTuple_GetItem(handle, COLUMNS);
    OWNED PyObject *dict = PyDict_New();
    for (Py_ssize_t i = 0, count = PyTuple_Size(columns); dict && i < count; i++) {
        brood_str text = brood_cell(table, row, (size_t)i);
        if (!text.ptr)
            continue;
        OWNED PyObject *cell = decode(text);
        if (!cell || PyDict_SetItem(dict, PyTuple_GetItem(columns, i), cell) < 0)
            return NULL;
    }
    return api_hold(dict);
}

static PyObject *to_list(PyObject *handle, const brood_row *const *rows, size_t count)
{
    OWNED PyObject *list = PyList_New((Py_ssize_t)count);
    for (size_t i = 0; list && i < count; i++) {
        PyObject *dict = to_dict(handle, rows[i]);
        if (!dict)
            return NULL;
        PyList_SetItem(list, (Py_ssize_t)i, dict);
    }
    return api_hold(list);
}

/* These two return NULL either with an exception set, or with the fault of the key in `error`. */

static PyObject *find_first(PyObject *handle, brood_str key, const char **error)
{
    const brood_row *row = brood_row_find(table_of(handle), key.ptr, key.len, error);
    if (*error)
        return NULL;
    return row ? to_dict(handle, row) : api_hold(Py_None);
}

static PyObject *find_all(PyObject *handle, brood_str key, const char **error)
{
    const brood_table *table = table_of(handle);
    size_t count = brood_rows_find(table, key.ptr, key.len, NULL, 0, error);
    if (*error)
        return NULL;
    const brood_row **rows = calloc(count + 1, sizeof(void *));
    if (!rows)
        return PyErr_NoMemory();
    brood_rows_find(table, key.ptr, key.len, rows, count, NULL);
    PyObject *list = to_list(handle, rows, count);
    free(rows);
    return list;
}

/* The arguments are a table and a str. */
static inline PyObject *look_up(PyObject *const *arguments, Py_ssize_t count,
                                typeof(find_first) *find)
{
    Py_ssize_t size;
    const char *key =
        count == 2 || PyErr_BadArgument() ? PyUnicode_AsUTF8AndSize(arguments[1], &size) : NULL;
    if (!key)
        return NULL;
    const char *error;
    PyObject *found = find(arguments[0], (brood_str){key, (size_t)size}, &error);
    return error ? PyErr_Format(PyExc_ValueError, "%R is no key of the table %R: %s", arguments[1],
                                PyTuple_GetItem(arguments[0], NAME), error)
                 : found;
}

PyObject *tables_row(PyObject *self, PyObject *const *arguments, Py_ssize_t count)
{
    (void)self;
    return look_up(arguments, count, find_first);
}

PyObject *tables_rows_of_key(PyObject *self, PyObject *const *arguments, Py_ssize_t count)
{
    (void)self;
    return look_up(arguments, count, find_all);
}

PyObject *tables_next_rows(PyObject *self, PyObject *arguments)
{
    (void)self;
    PyObject *handle, *after;
    if (!PyArg_ParseTuple(arguments, "OO!", &handle, &PyLong_Type, &after))
        return NULL;
    const brood_row *rows[ROWS_AT_ONCE], *last = PyLong_AsVoidPtr(after);
    size_t count = 0;
    while (count < ROWS_AT_ONCE && (last = brood_row_next(table_of(handle), last)))
        rows[count++] = last;
    return Py_BuildValue("(NN)", to_list(handle, rows, count), PyLong_FromVoidPtr((void *)last));
}
