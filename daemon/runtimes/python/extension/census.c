#include "daemon/runtimes/python/extension/census.h"

/* Unlike isinstance, this asks neither the object nor a metaclass, and so runs no Python code. */
static bool descends(PyTypeObject *type, PyObject *bases)
{
    for (Py_ssize_t i = PyTuple_Size(bases); i--;)
        if (PyType_IsSubtype(type, (PyTypeObject *)PyTuple_GetItem(bases, i)))
            return true;
    return false;
}

PyObject *census_instances(PyObject *self, PyObject *arguments)
{
    (void)self;
    PyObject *objects, *bases;
    if (!PyArg_ParseTuple(arguments, "O!O!", &PyList_Type, &objects, &PyTuple_Type, &bases))
        return NULL;
    OWNED PyObject *found = PyList_New(0);
    /* Most of a dataset is of a few types, which take turns. */
    PyTypeObject *unwanted[61] = {0};
    for (Py_ssize_t i = 0, count = PyList_Size(objects); found && i < count; i++) {
        PyObject *object = PyList_GetItem(objects, i);
        PyTypeObject *type = Py_TYPE(object);
        PyTypeObject **known = &unwanted[(uintptr_t)type % Py_ARRAY_LENGTH(unwanted)];
        if (*known == type || !descends(type, bases))
            *known = type;
        else if (PyList_Append(found, object) < 0)
            return NULL;
    }
    return api_hold(found);
}
