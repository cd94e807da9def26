/* How an interpreter's extension serves HTTP requests. Like <brood/host.h>, this interface is
 * private to one version of brood. */
#ifndef BROOD_APPLICATION_H
#define BROOD_APPLICATION_H

#include <brood/module.h>

#pragma GCC visibility push(default)

/* One request and its response. It lasts until the application's function returns, which ends the
 * response. */
typedef struct brood_exchange brood_exchange;

/* Makes `serve` the application of the section, which is being built. */
typedef void brood_application_fn(brood_exchange *exchange, void *context);
void brood_application_add(brood_module *section, brood_application_fn *serve, void *context);

/* Sends the section's application one warm_up request, in this process. Returns NULL, or the cause
 * of the failure. */
const char *brood_application_warm_up(brood_module *section, const char *url);

/* ---- The request ---- */

struct brood_variable {
    brood_str name, value;
};

struct brood_request {
    /* CGI's variables, from REQUEST_METHOD to those of the headers, and REQUEST_URI. No name is
     * there twice. */
    const struct brood_variable *variables;
    size_t variable_count;
    bool is_https;
    uint64_t body_size;
    const char *body; /* NULL when it is in a file */
};

const struct brood_request *brood_request_of(const brood_exchange *exchange);

/* The value of the request's variable with this name, or {NULL, 0}. */
brood_str brood_request_variable(const struct brood_request *request, const char *name);

/* The file that holds a large body, at its start, for the caller to close. -1 with errno set. */
int brood_request_open_body(brood_exchange *exchange);

/* ---- The response ----
 *
 * The functions that return text give NULL, or the reason why they have refused. */

/* `status` is a code and a phrase, such as "200 OK". It drops all of the response so far, which is
 * possible until brood_response_has_left. */
const char *brood_response_start(brood_exchange *exchange, brood_str status);

/* Only between the start and the body. Headers about the connection are left out. */
const char *brood_response_header(brood_exchange *exchange, brood_str name, brood_str value);

/* Gives the length of the body, unless a header has. */
void brood_response_expect(brood_exchange *exchange, uint64_t length);

/* Adds to the body, which leaves when there is much of it, at a flush or at the end. Both may wait
 * for a slow client. They return whether more is wanted: not once the body has its stated length,
 * nor for a HEAD, nor when the client has gone. */
bool brood_response_write(brood_exchange *exchange, const char *ptr, size_t len);
bool brood_response_flush(brood_exchange *exchange);

/* A flush for a body that is whole, ahead of tidying up that is probably brief. */
void brood_response_release(brood_exchange *exchange);

/* Makes part of a regular file the whole body, and keeps no hold on `fd`. False if the file must be
 * read and written in the usual way. */
bool brood_response_file(brood_exchange *exchange, int fd, uint64_t offset, uint64_t size);

bool brood_response_has_left(const brood_exchange *exchange);

/* Whether a write or a flush has found that the client has gone. */
bool brood_response_is_abandoned(const brood_exchange *exchange);

/* Makes this response the worker's last. */
void brood_response_retire_after(brood_exchange *exchange);

/* The visitor gets a 500, or a broken connection if the response has begun to leave. The cause is
 * logged. */
void brood_response_fail(brood_exchange *exchange, const char *cause);

#pragma GCC visibility pop

#endif
