/* brood._native, the extension that makes the user's Python a master. brood/_native.pyi describes
 * its functions. */
#include "daemon/runtimes/python/extension/awaits.h"
#include "daemon/runtimes/python/extension/census.h"
#include "daemon/runtimes/python/extension/glue.h"
#include "daemon/runtimes/python/extension/immortal.h"
#include "daemon/runtimes/python/extension/jobs.h"
#include "daemon/runtimes/python/extension/lifecycle.h"
#include "daemon/runtimes/python/extension/tables.h"
#include "daemon/runtimes/python/extension/walk.h"
#include "daemon/runtimes/python/extension/wsgi.h"

static PyObject *setting(PyObject *self, PyObject *name)
{
    (void)self;
    const char *key;
    return PyArg_Parse(name, "s", &key) ? Py_BuildValue("z", brood_setting(glue_section(), key))
                                        : NULL;
}

static PyObject *progress(PyObject *self, PyObject *arguments)
{
    (void)self;
    unsigned long long done, total;
    if (!PyArg_ParseTuple(arguments, "KK", &done, &total))
        return NULL;
    brood_progress(glue_section(), done, total);
    return api_hold(Py_None);
}

static PyObject *log_line(PyObject *self, PyObject *arguments)
{
    (void)self;
    int level;
    const char *prefix, *text;
    Py_ssize_t size;
    if (!PyArg_ParseTuple(arguments, "isy#", &level, &prefix, &text, &size))
        return NULL;
    brood_host_log((brood_level)level, prefix, text, (size_t)size);
    return api_hold(Py_None);
}

static PyObject *claim_error(PyObject *self, PyObject *unused)
{
    (void)self, (void)unused;
    return PyBool_FromLong(brood_host_claim_error());
}

static PyObject *environment(PyObject *self, PyObject *name)
{
    (void)self;
    const char *key;
    return PyArg_Parse(name, "y", &key) ? Py_BuildValue("y", getenv(key)) : NULL;
}

static PyObject *pass_path(void (*function)(const char *path), PyObject *bytes)
{
    const char *path;
    if (!PyArg_Parse(bytes, "y", &path))
        return NULL;
    function(path);
    return api_hold(Py_None);
}

static PyObject *trust_folder(PyObject *self, PyObject *path)
{
    (void)self;
    return pass_path(brood_host_trust_folder, path);
}

static PyObject *remove_later(PyObject *self, PyObject *path)
{
    (void)self;
    return pass_path(brood_host_remove_later, path);
}

static PyObject *reading_copies(PyObject *self, PyObject *unused)
{
    (void)self, (void)unused;
    brood_host_reading_copies();
    return api_hold(Py_None);
}

static PyObject *is_trying(PyObject *self, PyObject *unused)
{
    (void)self, (void)unused;
    return PyBool_FromLong(brood_host_is_trying());
}

#define FAST(function) (PyCFunction)(void (*)(void))(function), METH_FASTCALL

static PyMethodDef functions[] = {
    {"serve", lifecycle_serve, METH_VARARGS, NULL},
    {"add_job", jobs_add_job, METH_VARARGS, NULL},
    {"add_application", wsgi_add_application, METH_VARARGS, NULL},
    {"add_hook", jobs_add_hook, METH_VARARGS, NULL},
    {"wrap_jobs", jobs_wrap_all, METH_O, NULL},
    {"note_awaits", awaits_note, METH_O, NULL},
    {"setting", setting, METH_O, NULL},
    {"progress", progress, METH_VARARGS, NULL},
    {"log", log_line, METH_VARARGS, NULL},
    {"claim_error", claim_error, METH_NOARGS, NULL},
    {"environment", environment, METH_O, NULL},
    {"open_table", tables_open, METH_O, NULL},
    {"row", FAST(tables_row), NULL},
    {"rows_of_key", FAST(tables_rows_of_key), NULL},
    {"next_rows", tables_next_rows, METH_VARARGS, NULL},
    {"instances", census_instances, METH_VARARGS, NULL},
    {"self_test", immortal_self_test, METH_O, NULL},
    {"walk", walk_all, METH_VARARGS, NULL},
    {"trust_folder", trust_folder, METH_O, NULL},
    {"remove_later", remove_later, METH_O, NULL},
    {"is_trying", is_trying, METH_NOARGS, NULL},
    {"reading_copies", reading_copies, METH_NOARGS, NULL},
    {0},
};

PyMODINIT_FUNC PyInit__native(void);

PyMODINIT_FUNC PyInit__native(void)
{
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "brood._native", .m_size = -1,
                                     .m_methods = functions};
    PyObject *module = PyModule_Create(&definition);
    if (module && PyModule_AddIntConstant(module, "STACK_FD", BROOD_HOST_STACK_FD) < 0)
        return NULL;
    return module;
}
