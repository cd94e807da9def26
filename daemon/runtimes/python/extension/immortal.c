#include "daemon/runtimes/python/extension/immortal.h"

#include <dlfcn.h>

enum { VERSION_3_12 = 0x030c0000, VERSION_3_14 = 0x030e0000 };

static void (*make)(PyObject *object);
static PyObject *subject;
static Py_ssize_t immortal_count;

/* In 3.12 and 3.13 the count alone decides, and it has to be exactly this. */
static void set_count(PyObject *object)
{
    if (object->ob_refcnt != UINT_MAX)
        object->ob_refcnt = UINT_MAX;
}

void immortal_make(PyObject *object)
{
    make(object);
}

static PyObject *is_unwritten(PyObject *self, PyObject *unused)
{
    (void)self, (void)unused;
    return PyBool_FromLong(subject->ob_refcnt == immortal_count);
}

PyObject *immortal_self_test(PyObject *self, PyObject *hold)
{
    (void)self;
    static PyMethodDef definition = {"is_unwritten", is_unwritten, METH_NOARGS, NULL};
    /* From 3.14 on, the interpreter also looks at a flag beside the count. */
    if (Py_Version >= VERSION_3_14)
        make = dlsym(RTLD_DEFAULT, "_Py_SetImmortal");
    else if (Py_Version >= VERSION_3_12)
        make = set_count;
    if (!make)
        return api_hold(Py_False);

    OWNED PyObject *check = PyCFunction_New(&definition, NULL);
    if (!check || !(subject = PyList_New(0)))
        return NULL;
    make(subject);
    immortal_count = subject->ob_refcnt;
    OWNED PyObject *held = PyObject_CallFunctionObjArgs(hold, subject, check, NULL);
    if (!held)
        return NULL;
    Py_DecRef(subject);
    return PyBool_FromLong(held == Py_True && subject->ob_refcnt == immortal_count);
}
