#include "daemon/runtimes/python/extension/wsgi.h"

#include "daemon/runtimes/python/extension/environ.h"
#include "daemon/runtimes/python/extension/glue.h"

struct wsgi_application {
    brood_module *section;
    PyObject *callable, *file_wrapper;
};

/* The request that is being served. `start_response` and `write` are bound to its ticket, so one
 * that an application has kept from an earlier request cannot reach into this one. */
static struct {
    brood_exchange *exchange;
    PyObject *ticket;
    bool has_started;
} current;

static PyObject *close_name;

static bool is_current(PyObject *ticket)
{
    if (ticket != current.ticket)
        PyErr_SetString(PyExc_RuntimeError, "the request that this belongs to has ended");
    return ticket == current.ticket;
}

/* `*owner` gets a reference to drop, if the bytes had to be made. */
static bool read_latin1(PyObject *string, brood_str *text, PyObject **owner)
{
    Py_ssize_t size;
    if (!PyUnicode_Check(string)) {
        PyErr_Format(PyExc_TypeError, "a status or a header must be a str, and is %R", string);
        return false;
    }
    if (!(text->ptr = PyUnicode_AsUTF8AndSize(string, &size)))
        return false;
    if (size != PyUnicode_GetLength(string)) {
        if (!(*owner = PyUnicode_AsLatin1String(string)))
            return false;
        PyBytes_AsStringAndSize(*owner, (char **)&text->ptr, &size);
    }
    text->len = (size_t)size;
    return true;
}

static bool accept_unless(const char *refusal, PyObject *what)
{
    if (refusal)
        PyErr_Format(PyExc_ValueError, "%.200R is refused: %s", what, refusal);
    return !refusal;
}

static bool add_header(PyObject *header)
{
    OWNED PyObject *pair = PySequence_Tuple(header), *name_owner = NULL, *value_owner = NULL;
    if (pair && PyTuple_Size(pair) != 2)
        return accept_unless("a header is a name and a value", header);
    brood_str name, value;
    return pair && read_latin1(PyTuple_GetItem(pair, 0), &name, &name_owner) &&
           read_latin1(PyTuple_GetItem(pair, 1), &value, &value_owner) &&
           accept_unless(brood_response_header(current.exchange, name, value),
                         PyTuple_GetItem(pair, 0));
}

static bool start(PyObject *status, PyObject *headers)
{
    brood_str text;
    OWNED PyObject *owner = NULL, *all = PySequence_Tuple(headers);
    if (!all || !read_latin1(status, &text, &owner) ||
        !accept_unless(brood_response_start(current.exchange, text), status))
        return false;
    for (Py_ssize_t i = 0, count = PyTuple_Size(all); i < count; i++)
        if (!add_header(PyTuple_GetItem(all, i)))
            return false;
    return true;
}

/* Returns 1 if more is wanted, 0 if not, and -1 with an exception set. */
static int send_chunk(PyObject *chunk, bool flushes)
{
    Py_buffer view;
    if (PyObject_GetBuffer(chunk, &view, PyBUF_SIMPLE) < 0) {
        PyErr_Format(PyExc_TypeError, "a body is made of bytes, and this one has a %R",
                     Py_TYPE(chunk));
        return -1;
    }
    int more = 1;
    if (view.len && !current.has_started) {
        PyErr_SetString(PyExc_RuntimeError, "the body began before start_response was called");
        more = -1;
    } else if (view.len) {
        more = brood_response_write(current.exchange, view.buf, (size_t)view.len) &&
               (!flushes || brood_response_flush(current.exchange));
    }
    PyBuffer_Release(&view);
    return more;
}

static PyObject *write_body(PyObject *ticket, PyObject *chunk)
{
    if (!is_current(ticket) || send_chunk(chunk, false) < 0)
        return NULL;
    if (current.has_started)
        brood_response_flush(current.exchange);
    /* Nothing else can stop an application that writes in a loop. */
    if (brood_response_is_abandoned(current.exchange))
        return PyErr_Format(PyExc_BrokenPipeError, "the client has gone");
    return api_hold(Py_None);
}

static PyObject *start_response(PyObject *ticket, PyObject *arguments, PyObject *keywords)
{
    static PyMethodDef write = {"write", write_body, METH_O, NULL};
    static char *names[] = {"status", "headers", "exc_info", NULL};
    PyObject *status, *headers, *error = Py_None;
    if (!is_current(ticket) ||
        !PyArg_ParseTupleAndKeywords(arguments, keywords, "OO|O:start_response", names, &status,
                                     &headers, &error))
        return NULL;
    if (error != Py_None && brood_response_has_left(current.exchange))
        return glue_call("raise_again", "(O)", error);
    if (error == Py_None && current.has_started)
        return PyErr_Format(PyExc_RuntimeError, "start_response was called again without exc_info");
    /* A response with a refused header must not be sent without it. */
    current.has_started = start(status, headers);
    return current.has_started ? PyCFunction_NewEx(&write, ticket, NULL) : NULL;
}

/* All of a list is at hand, so it has a length and leaves in one piece. */
static bool send_list(PyObject *body)
{
    OWNED PyObject *chunks = PySequence_Tuple(body);
    if (!chunks)
        return false;
    Py_ssize_t count = PyTuple_Size(chunks), length = 0;
    for (Py_ssize_t i = 0; i < count && length >= 0; i++) {
        PyObject *chunk = PyTuple_GetItem(chunks, i);
        length = PyBytes_Check(chunk) ? length + PyBytes_Size(chunk) : -1;
    }
    if (length >= 0)
        brood_response_expect(current.exchange, (uint64_t)length);
    int more = 1;
    for (Py_ssize_t i = 0; i < count && more > 0; i++)
        more = send_chunk(PyTuple_GetItem(chunks, i), false);
    return more >= 0;
}

static bool send_stream(PyObject *body)
{
    OWNED PyObject *iterator = PyObject_GetIter(body);
    for (int more = iterator != NULL; more > 0;) {
        OWNED PyObject *chunk = PyIter_Next(iterator);
        more = chunk ? send_chunk(chunk, true) : 0;
    }
    return !PyErr_Occurred();
}

static bool send_file(PyObject *wrapper)
{
    int fd = -1;
    unsigned long long offset = 0, size = 0;
    OWNED PyObject *region = PyObject_CallMethod(wrapper, "region", NULL);
    if (!region || (region != Py_None && !PyArg_ParseTuple(region, "iKK", &fd, &offset, &size)))
        return false;
    return (region != Py_None && brood_response_file(current.exchange, fd, offset, size)) ||
           send_stream(wrapper);
}

static bool send_body(const struct wsgi_application *application, PyObject *body)
{
    bool is_sent = PyList_CheckExact(body) || PyTuple_CheckExact(body)      ? send_list(body)
                   : (PyObject *)Py_TYPE(body) == application->file_wrapper ? send_file(body)
                                                                            : send_stream(body);
    if (is_sent && !current.has_started)
        PyErr_SetString(PyExc_RuntimeError, "the application never called start_response");
    return is_sent && current.has_started;
}

static void fail(void)
{
    if (brood_response_is_abandoned(current.exchange) &&
        PyErr_ExceptionMatches(PyExc_BrokenPipeError))
        PyErr_Clear();
    else
        brood_response_fail(current.exchange, glue_report("the application"));
}

/* By now the response is whole or has failed, and an error here changes neither. */
static void close_if_closable(PyObject *object)
{
    if (PyList_CheckExact(object) || !PyObject_HasAttr(object, close_name))
        return;
    brood_response_release(current.exchange);
    OWNED PyObject *result = PyObject_CallMethodObjArgs(object, close_name, NULL);
    if (!result)
        glue_report("close()");
}

static void respond(const struct wsgi_application *application, PyObject *input)
{
    static PyMethodDef definition = {"start_response", (PyCFunction)(void (*)(void))start_response,
                                     METH_VARARGS | METH_KEYWORDS, NULL};
    OWNED PyObject *variables = environ_make(brood_request_of(current.exchange), input);
    OWNED PyObject *starter = variables ? PyCFunction_NewEx(&definition, input, NULL) : NULL;
    OWNED PyObject *body = starter
                               ? PyObject_Vectorcall(application->callable,
                                                     (PyObject *[]){variables, starter}, 2, NULL)
                               : NULL;
    glue_end_if_forked();
    if (!body || !send_body(application, body))
        fail();
    if (body)
        close_if_closable(body);
}

/* The input is the request's ticket, since it is new for each. */
static void serve(brood_exchange *exchange, void *context)
{
    const struct wsgi_application *application = context;
    glue_enter(application->section);
    PyObject *input = environ_open_input(exchange);
    current = (typeof(current)){.exchange = exchange, .ticket = input};
    if (input)
        respond(application, input);
    else
        fail();
    /* A body in a file is closed now, since a cycle of references could keep it open for long. */
    if (input && !brood_request_of(exchange)->body)
        close_if_closable(input);
    current.ticket = NULL;
    Py_DecRef(input);
    glue_leave();
}

PyObject *wsgi_add_application(PyObject *self, PyObject *arguments)
{
    (void)self;
    PyObject *callable, *constants, *file_wrapper;
    if (!PyArg_ParseTuple(arguments, "OO!O", &callable, &PyDict_Type, &constants, &file_wrapper) ||
        !environ_prepare(constants) || !(close_name = PyUnicode_InternFromString("close")))
        return NULL;
    struct wsgi_application *application = malloc(sizeof *application);
    if (!application)
        return PyErr_NoMemory();
    *application =
        (struct wsgi_application){glue_section(), api_hold(callable), api_hold(file_wrapper)};
    brood_application_add(application->section, serve, application);
    return api_hold(Py_None);
}
