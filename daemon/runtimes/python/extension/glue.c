#include "daemon/runtimes/python/extension/glue.h"

#include <stdarg.h>

static PyObject *module;
static PyThreadState *main_thread;
static brood_module *current;

void glue_open(PyObject *host)
{
    module = api_hold(host);
    main_thread = PyEval_SaveThread();
}

void glue_end_if_forked(void)
{
    if (!brood_host_is_forked())
        return;
    OWNED PyObject *error = glue_take_exception();
    Py_DecRef(glue_call("end_child", "(O)", error ?: Py_None));
    _exit(1);
}

void glue_enter(brood_module *section)
{
    PyEval_RestoreThread(main_thread);
    /* In a worker, a needless store would copy a shared page. */
    if (current != section)
        current = section;
}

void glue_leave(void)
{
    PyEval_SaveThread();
}

brood_module *glue_section(void)
{
    return current;
}

PyObject *glue_call(const char *function, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    OWNED PyObject *arguments = Py_VaBuildValue(format, values);
    va_end(values);
    /* getattr would put each new copy of the name into the cache of methods, on a shared page. */
    OWNED PyObject *callable =
        arguments ? PyMapping_GetItemString(PyModule_GetDict(module), function) : NULL;
    return callable ? PyObject_CallObject(callable, arguments) : NULL;
}

PyObject *glue_take_exception(void)
{
    OWNED PyObject *type = NULL, *traceback = NULL;
    PyObject *error;
    PyErr_Fetch(&type, &error, &traceback);
    PyErr_NormalizeException(&type, &error, &traceback);
    if (traceback)
        PyException_SetTraceback(error, traceback);
    return error;
}

const char *glue_report(const char *doing)
{
    static char line[2048];
    OWNED PyObject *error = glue_take_exception();
    OWNED PyObject *words = glue_call("report", "(Os)", error, doing);
    const char *text = words ? PyBytes_AsString(words) : NULL;
    /* With no memory left, even the report fails, and it may have claimed the error before that. */
    if (!text) {
        text = PyErr_GivenExceptionMatches(error, PyExc_MemoryError)
                   ? "MemoryError"
                   : "an exception that cannot be put into words";
        if (brood_host_claim_error())
            brood_log(BROOD_ERROR, "%s failed: %s", doing, text);
    }
    PyErr_Clear();
    snprintf(line, sizeof line, "%s", text);
    return line;
}
