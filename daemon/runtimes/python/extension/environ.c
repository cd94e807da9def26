#include "daemon/runtimes/python/extension/environ.h"

#include "daemon/runtimes/python/extension/glue.h"

enum { KEY_SLOTS = 512 };

/* Strings that most requests have, as keys or as values. Each is made once, with its hash. */
static const char *const usual[] = {"REQUEST_METHOD",
                                    "REQUEST_URI",
                                    "SCRIPT_NAME",
                                    "PATH_INFO",
                                    "QUERY_STRING",
                                    "SERVER_PROTOCOL",
                                    "SERVER_NAME",
                                    "SERVER_PORT",
                                    "REMOTE_ADDR",
                                    "REMOTE_PORT",
                                    "CONTENT_LENGTH",
                                    "CONTENT_TYPE",
                                    "HTTP_HOST",
                                    "HTTP_USER_AGENT",
                                    "HTTP_ACCEPT",
                                    "HTTP_ACCEPT_ENCODING",
                                    "HTTP_ACCEPT_LANGUAGE",
                                    "HTTP_AUTHORIZATION",
                                    "HTTP_CACHE_CONTROL",
                                    "HTTP_CONNECTION",
                                    "HTTP_COOKIE",
                                    "HTTP_ORIGIN",
                                    "HTTP_IF_MODIFIED_SINCE",
                                    "HTTP_IF_NONE_MATCH",
                                    "HTTP_PRIORITY",
                                    "HTTP_REFERER",
                                    "HTTP_SEC_CH_UA",
                                    "HTTP_SEC_CH_UA_MOBILE",
                                    "HTTP_SEC_CH_UA_PLATFORM",
                                    "HTTP_SEC_FETCH_DEST",
                                    "HTTP_SEC_FETCH_MODE",
                                    "HTTP_SEC_FETCH_SITE",
                                    "HTTP_SEC_FETCH_USER",
                                    "HTTP_UPGRADE_INSECURE_REQUESTS",
                                    "HTTP_X_FORWARDED_FOR",
                                    "HTTP_X_FORWARDED_HOST",
                                    "HTTP_X_FORWARDED_PROTO",
                                    "HTTP_X_REAL_IP",
                                    "HTTP_X_REQUEST_ID",
                                    "GET",
                                    "POST",
                                    "HTTP/1.1",
                                    "HTTP/1.0",
                                    "80",
                                    "443",
                                    "localhost",
                                    "127.0.0.1"};

/* An open hash table that is never full, and that no request adds to. */
static struct known {
    brood_str text;
    PyObject *string;
} known[KEY_SLOTS];

static PyObject *template, *bytes_io, *input_key, *scheme_key, *https;

static struct known *slot_of(brood_str text)
{
    size_t index = text.len * 31;
    if (text.len)
        index += (unsigned char)text.ptr[text.len - 1] * 7 + (unsigned char)text.ptr[text.len / 2];
    for (;; index++) {
        struct known *slot = &known[index % KEY_SLOTS];
        if (!slot->string ||
            (slot->text.len == text.len && memcmp(slot->text.ptr, text.ptr, text.len) == 0))
            return slot;
    }
}

/* WSGI passes bytes as the characters of the same numbers. */
static PyObject *string_of(brood_str text)
{
    PyObject *string = slot_of(text)->string;
    return string ? api_hold(string) : PyUnicode_DecodeLatin1(text.ptr, (Py_ssize_t)text.len, NULL);
}

bool environ_prepare(PyObject *constants)
{
    if (template)
        return true;
    for (size_t i = 0; i < sizeof usual / sizeof *usual; i++) {
        brood_str text = {usual[i], strlen(usual[i])};
        *slot_of(text) = (struct known){text, PyUnicode_InternFromString(usual[i])};
    }
    template = api_hold(constants);
    input_key = PyUnicode_InternFromString("wsgi.input");
    scheme_key = PyUnicode_InternFromString("wsgi.url_scheme");
    https = PyUnicode_InternFromString("https");
    OWNED PyObject *io = PyImport_ImportModule("io");
    bytes_io = io ? PyObject_GetAttrString(io, "BytesIO") : NULL;
    return !PyErr_Occurred();
}

PyObject *environ_open_input(brood_exchange *exchange)
{
    const struct brood_request *request = brood_request_of(exchange);
    if (request->body) {
        OWNED PyObject *body =
            PyBytes_FromStringAndSize(request->body, (Py_ssize_t)request->body_size);
        return body ? PyObject_Vectorcall(bytes_io, &body, 1, NULL) : NULL;
    }
    int fd = brood_request_open_body(exchange);
    return fd < 0 ? PyErr_SetFromErrno(PyExc_OSError) : glue_call("open_body", "(i)", fd);
}

PyObject *environ_make(const struct brood_request *request, PyObject *input)
{
    OWNED PyObject *dict = PyDict_Copy(template);
    if (!dict || PyDict_SetItem(dict, input_key, input) < 0 ||
        (request->is_https && PyDict_SetItem(dict, scheme_key, https) < 0))
        return NULL;
    for (size_t i = 0; i < request->variable_count; i++) {
        OWNED PyObject *key = string_of(request->variables[i].name);
        OWNED PyObject *value = string_of(request->variables[i].value);
        if (!key || !value || PyDict_SetItem(dict, key, value) < 0)
            return NULL;
    }
    return api_hold(dict);
}
