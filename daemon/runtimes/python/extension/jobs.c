#include "daemon/runtimes/python/extension/jobs.h"

#include "daemon/runtimes/python/extension/glue.h"
#include "daemon/runtimes/python/extension/reply.h"

enum { FEW_ARGUMENTS = 8 };

/* least <= most. An argument past the last of the converters takes that last one. */
struct python_job {
    struct python_job *next;
    brood_module *section;
    PyObject *function;
    PyObject *signature; /* a brood._arguments.Signature, which words the errors */
    char *doing;         /* "job NAME" */
    size_t least, most, converter_count;
    PyObject *converters[]; /* str and bytes stand for themselves; others are called with bytes */
};

static struct python_job *jobs;

static PyObject *lent_file; /* the running job's, whose descriptor will be another job's next */

static void close_lent_file(void)
{
    Py_DecRef(PyObject_CallMethod(lent_file, "close", NULL));
    PyErr_Clear();
    Py_DecRef(lent_file);
    lent_file = NULL;
}

/* A number as programs write it needs neither a bytes object nor a call. For any other text this
 * returns NULL with no exception, and leaves the decision to int or float. */
static PyObject *convert_plain_number(PyObject *converter, brood_str text)
{
    char *end = NULL;
    PyObject *number = NULL;
    if (converter == (PyObject *)&PyLong_Type)
        number = PyLong_FromString(text.ptr, &end, 10);
    else if (converter == (PyObject *)&PyFloat_Type)
        number = PyFloat_FromDouble(PyOS_string_to_double(text.ptr, &end, NULL));
    else
        return NULL;
    if (number && text.len && end == text.ptr + text.len)
        return number;
    PyErr_Clear();
    Py_DecRef(number);
    return NULL;
}

static PyObject *convert(const struct python_job *target, const brood_job *job, size_t index)
{
    brood_str argument = brood_arg(job, index);
    PyObject *converter =
        target->converters[index < target->converter_count ? index : target->converter_count - 1];
    Py_ssize_t size = (Py_ssize_t)argument.len;
    if (converter == (PyObject *)&PyUnicode_Type)
        return PyUnicode_DecodeUTF8(argument.ptr, size, NULL);
    PyObject *number = convert_plain_number(converter, argument);
    if (number)
        return number;
    int fd = brood_arg_fd(job, index);
    if (fd >= 0 && PyObject_HasAttrString(converter, "from_descriptor")) {
        lent_file = PyObject_CallMethod(converter, "from_descriptor", "i", fd);
        return api_hold(lent_file);
    }
    OWNED PyObject *bytes = PyBytes_FromStringAndSize(argument.ptr, size);
    if (!bytes || converter == (PyObject *)&PyBytes_Type)
        return api_hold(bytes);
    return PyObject_Vectorcall(converter, &bytes, 1, NULL);
}

/* The signature turns the pending exception into one that names the parameter. */
static void reject(const struct python_job *target, size_t index, brood_str argument)
{
    OWNED PyObject *error = glue_take_exception();
    Py_DecRef(PyObject_CallMethod(target->signature, "reject_value", "ny#O", (Py_ssize_t)index,
                                  argument.ptr, (Py_ssize_t)argument.len, error));
}

static PyObject *call(const struct python_job *target, brood_job *job)
{
    size_t count = brood_argc(job), made = 0;
    if (count < target->least || count > target->most)
        return PyObject_CallMethod(target->signature, "reject_count", "n", (Py_ssize_t)count);
    PyObject *few[FEW_ARGUMENTS];
    PyObject **arguments = count <= FEW_ARGUMENTS ? few : calloc(count, sizeof(void *));
    if (!arguments)
        return PyErr_NoMemory();

    while (made < count && (arguments[made] = convert(target, job, made)))
        made++;
    PyObject *result = NULL;
    if (made == count)
        result = PyObject_Vectorcall(target->function, arguments, count, NULL);
    else
        reject(target, made, brood_arg(job, made));

    while (made)
        Py_DecRef(arguments[--made]);
    if (arguments != few)
        free(arguments);
    return result;
}

static void run_job(brood_job *job, void *context)
{
    const struct python_job *target = context;
    glue_enter(target->section);
    PyObject *result = call(target, job);
    glue_end_if_forked();
    if (!result || !reply_write(job, result))
        brood_reply_error(job, "%s", glue_report(target->doing));
    Py_DecRef(result);
    if (lent_file)
        close_lent_file();
    glue_leave();
}

PyObject *jobs_add_job(PyObject *self, PyObject *arguments)
{
    (void)self;
    const char *name;
    PyObject *function, *signature, *converters;
    Py_ssize_t least, most;
    if (!PyArg_ParseTuple(arguments, "sOOO!nn", &name, &function, &signature, &PyTuple_Type,
                          &converters, &least, &most))
        return NULL;
    size_t count = (size_t)PyTuple_Size(converters);
    struct python_job *target = malloc(sizeof *target + count * sizeof(void *));
    char *doing;
    if (!target || asprintf(&doing, "job %s", name) < 0) {
        free(target);
        return PyErr_NoMemory();
    }
    *target = (struct python_job){.next = jobs,
                                  .section = glue_section(),
                                  .function = api_hold(function),
                                  .signature = api_hold(signature),
                                  .doing = doing,
                                  .least = (size_t)least,
                                  .most = (size_t)most,
                                  .converter_count = count};
    for (size_t i = 0; i < count; i++)
        target->converters[i] = api_hold(PyTuple_GetItem(converters, (Py_ssize_t)i));
    jobs = target;
    brood_register(target->section, name, run_job, target);
    return api_hold(Py_None);
}

PyObject *jobs_wrap_all(PyObject *self, PyObject *wrapper)
{
    (void)self;
    for (struct python_job *target = jobs; target; target = target->next) {
        OWNED PyObject *bare = target->function;
        if (!(target->function = PyObject_Vectorcall(wrapper, &bare, 1, NULL)))
            return NULL;
    }
    return api_hold(Py_None);
}

static int run_hook(brood_module *section, void *hook)
{
    glue_enter(section);
    PyObject *result = PyObject_CallNoArgs(hook);
    glue_end_if_forked();
    int status = result ? 0 : brood_fail(section, "a hook failed: %s", glue_report("a hook"));
    Py_DecRef(result);
    glue_leave();
    return status;
}

PyObject *jobs_add_hook(PyObject *self, PyObject *arguments)
{
    (void)self;
    const char *moment;
    PyObject *hook;
    if (!PyArg_ParseTuple(arguments, "sO", &moment, &hook))
        return NULL;
    if (strcmp(moment, "before_freeze") == 0)
        brood_before_freeze(glue_section(), run_hook, api_hold(hook));
    else if (strcmp(moment, "on_worker_start") == 0)
        brood_on_worker_start(glue_section(), run_hook, api_hold(hook));
    else
        brood_on_worker_exit(glue_section(), run_hook, api_hold(hook));
    return api_hold(Py_None);
}
