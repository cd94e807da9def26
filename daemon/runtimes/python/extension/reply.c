#include "daemon/runtimes/python/extension/reply.h"

#include "daemon/runtimes/python/extension/glue.h"

static bool write_value(brood_job *job, PyObject *value, unsigned depth);

static bool refuse(const char *cause)
{
    Py_DecRef(glue_call("refuse_reply", "(s)", cause));
    return false;
}

/* A file's name or a table's cell that was not UTF-8 goes back as the bytes that it came from. */
static bool write_undecoded(brood_job *job, PyObject *value)
{
    PyErr_Clear();
    OWNED PyObject *bytes = PyUnicode_AsEncodedString(value, "utf-8", "surrogateescape");
    if (bytes)
        brood_reply_string(job, PyBytes_AsString(bytes), (size_t)PyBytes_Size(bytes));
    return bytes;
}

static bool write_str(brood_job *job, PyObject *value)
{
    Py_ssize_t size;
    const char *bytes = PyUnicode_AsUTF8AndSize(value, &size);
    if (!bytes)
        return write_undecoded(job, value);
    brood_reply_string(job, bytes, (size_t)size);
    return true;
}

static bool write_int(brood_job *job, PyObject *value)
{
    int overflow;
    long long number = PyLong_AsLongLongAndOverflow(value, &overflow);
    if (!overflow) {
        brood_reply_int(job, number);
        return true;
    }
    OWNED PyObject *digits = glue_call("digits", "(O)", value);
    if (digits)
        brood_host_reply_big_int(job, PyBytes_AsString(digits), (size_t)PyBytes_Size(digits));
    return digits;
}

/* Converting an element can run Python code, which may take it out of its container. */
static bool write_element(brood_job *job, PyObject *borrowed, unsigned depth)
{
    OWNED PyObject *element = api_hold(borrowed);
    return element && write_value(job, element, depth + 1);
}

static bool write_sequence(brood_job *job, PyObject *sequence, Py_ssize_t count,
                           PyObject *(*get)(PyObject *, Py_ssize_t), unsigned depth)
{
    brood_reply_array(job, (size_t)count);
    for (Py_ssize_t i = 0; i < count; i++)
        if (!write_element(job, get(sequence, i), depth))
            return false;
    return true;
}

static bool write_key(brood_job *job, PyObject *key, unsigned depth)
{
    if (PyUnicode_CheckExact(key) || PyLong_CheckExact(key) || PyBytes_CheckExact(key))
        return write_element(job, key, depth);
    OWNED PyObject *plain = glue_call("plain_key", "(O)", key);
    return plain && write_value(job, plain, depth + 1);
}

static bool write_dict(brood_job *job, PyObject *dict, unsigned depth)
{
    Py_ssize_t left = PyDict_Size(dict), at = 0;
    brood_reply_map(job, (size_t)left);
    for (PyObject *key, *borrowed; left-- && PyDict_Next(dict, &at, &key, &borrowed);) {
        OWNED PyObject *value = api_hold(borrowed);
        if (!write_key(job, key, depth) || !write_value(job, value, depth + 1))
            return false;
    }
    return true;
}

static bool write_container(brood_job *job, PyObject *value, unsigned depth)
{
    if (depth == BROOD_HOST_MAX_DEPTH)
        return refuse("a value that contains itself or is nested over 64 deep");
    if (PyDict_CheckExact(value))
        return write_dict(job, value, depth);
    if (PyList_Check(value))
        return write_sequence(job, value, PyList_Size(value), PyList_GetItem, depth);
    return write_sequence(job, value, PyTuple_Size(value), PyTuple_GetItem, depth);
}

static bool write_value(brood_job *job, PyObject *value, unsigned depth)
{
    unsigned long flags = PyType_GetFlags(Py_TYPE(value));
    if (flags & Py_TPFLAGS_UNICODE_SUBCLASS)
        return write_str(job, value);
    if (value == Py_None)
        brood_reply_null(job);
    else if (PyBool_Check(value))
        brood_reply_bool(job, value == Py_True);
    else if (flags & Py_TPFLAGS_LONG_SUBCLASS)
        return write_int(job, value);
    else if (flags & Py_TPFLAGS_BYTES_SUBCLASS)
        brood_reply_string(job, PyBytes_AsString(value), (size_t)PyBytes_Size(value));
    else if (PyDict_CheckExact(value) ||
             (flags & (Py_TPFLAGS_LIST_SUBCLASS | Py_TPFLAGS_TUPLE_SUBCLASS)))
        return write_container(job, value, depth);
    else if (PyFloat_Check(value))
        brood_reply_double(job, PyFloat_AsDouble(value));
    else {
        /* What comes back is one of the types above. */
        OWNED PyObject *plain = glue_call("plain", "(Oi)", value, depth);
        return plain && write_value(job, plain, depth);
    }
    return true;
}

bool reply_write(brood_job *job, PyObject *value)
{
    return write_value(job, value, 0);
}
