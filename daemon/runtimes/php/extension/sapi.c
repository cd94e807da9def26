#include "daemon/runtimes/php/extension/sapi.h"

#include "daemon/runtimes/php/extension/lines.h"
#include "daemon/runtimes/php/extension/superglobals.h"

#pragma GCC visibility push(default)
#include <ext/standard/head.h>
#include <http_status_codes.h>
#include <php_main.h>
#pragma GCC visibility pop

/* All zero outside a request. */
static struct {
    brood_exchange *exchange;
    const struct brood_request *request;
    const char *script;
    uint64_t read, written;
    int body_file; /* once `read` is above 0, for a body that is in a file */
    bool is_finished;
} current;

/* ---- The response ---- */

static void heed_departure(void)
{
    if (brood_response_is_abandoned(current.exchange))
        php_handle_aborted_connection();
}

static size_t write_body(const char *bytes, size_t size)
{
    if (!current.exchange) {
        lines_print(bytes, size);
    } else if (!current.is_finished) {
        current.written += size;
        if (!brood_response_write(current.exchange, bytes, size))
            heed_departure();
    }
    return size;
}

static void flush_body(void *context)
{
    (void)context;
    if (!current.exchange || current.is_finished || PG(connection_status) & PHP_CONNECTION_ABORTED)
        return;
    sapi_send_headers();
    if (!brood_response_flush(current.exchange))
        heed_departure();
}

static const char *phrase_of(int code)
{
    for (size_t i = 0; i < http_status_map_len; i++)
        if (http_status_map[i].code == code)
            return http_status_map[i].str;
    return "";
}

/* As in CGI, a script may give its status as a header. Returns the value of such a one, or NULL. */
static const char *status_in(const sapi_header_struct *header)
{
    if (strncasecmp(header->header, "Status:", strlen("Status:")) != 0)
        return NULL;
    const char *value = header->header + strlen("Status:");
    return value + strspn(value, " \t");
}

static const char *start_response(const sapi_headers_struct *headers)
{
    const char *status = headers->http_status_line ? strchr(headers->http_status_line, ' ') : NULL;
    status = status ? status + 1 : NULL;
    for (const zend_llist_element *at = headers->headers.head; at && !status; at = at->next)
        status = status_in((const sapi_header_struct *)at->data);
    char usual[80];
    if (!status) {
        snprintf(usual, sizeof usual, "%d %s", headers->http_response_code,
                 phrase_of(headers->http_response_code));
        status = usual;
    }
    return brood_response_start(current.exchange, (brood_str){status, strlen(status)});
}

static const char *send_header(const sapi_header_struct *header)
{
    const char *line = header->header, *colon = memchr(line, ':', header->header_len);
    if (!colon || status_in(header))
        return NULL;
    size_t name_size = (size_t)(colon - line);
    return brood_response_header(current.exchange, (brood_str){line, name_size},
                                 (brood_str){colon + 1, header->header_len - name_size - 1});
}

static int send_headers(sapi_headers_struct *headers)
{
    if (!current.exchange)
        return SAPI_HEADER_SENT_SUCCESSFULLY;
    const char *refusal = start_response(headers);
    for (const zend_llist_element *at = headers->headers.head; at && !refusal; at = at->next)
        refusal = send_header((const sapi_header_struct *)at->data);
    if (refusal)
        brood_response_fail(current.exchange, refusal);
    return SAPI_HEADER_SENT_SUCCESSFULLY;
}

API_FUNCTION(sapi_finish_request)
{
    ZEND_PARSE_PARAMETERS_NONE();
    if (!current.exchange || current.is_finished)
        RETURN_FALSE;
    php_output_end_all();
    php_header();
    current.is_finished = true;
    brood_response_expect(current.exchange, current.written);
    brood_response_flush(current.exchange);
    RETURN_TRUE;
}

bool sapi_is_finished(void)
{
    return current.is_finished;
}

/* ---- The request ---- */

static size_t read_body(char *buffer, size_t size)
{
    if (!current.request || current.read == current.request->body_size)
        return 0;
    size = MIN(size, current.request->body_size - current.read);
    if (current.request->body) {
        memcpy(buffer, current.request->body + current.read, size);
    } else {
        if (!current.read)
            current.body_file = brood_request_open_body(current.exchange);
        if (pread(current.body_file, buffer, size, (off_t)current.read) != (ssize_t)size)
            brood_response_fail(current.exchange, "the request's body cannot be read");
    }
    current.read += size;
    return size;
}

static char *variable(const char *name)
{
    return current.request ? (char *)brood_request_variable(current.request, name).ptr : NULL;
}

static char *read_cookies(void)
{
    return variable("HTTP_COOKIE");
}

static char *read_variable(const char *name, size_t size)
{
    (void)size;
    return variable(name);
}

static void fill_server(zval *server)
{
    superglobals_fill_server(server, current.request, current.script);
}

API_FUNCTION(sapi_request_headers)
{
    ZEND_PARSE_PARAMETERS_NONE();
    array_init(return_value);
    for (size_t i = 0; current.request && i < current.request->variable_count; i++) {
        const struct brood_variable *header = &current.request->variables[i];
        sapi_add_request_header(header->name.ptr, (unsigned)header->name.len,
                                (char *)header->value.ptr, (unsigned)header->value.len,
                                return_value);
    }
}

static void describe_request(sapi_request_info *info)
{
    info->request_method = variable("REQUEST_METHOD");
    info->query_string = variable("QUERY_STRING");
    info->request_uri = variable("REQUEST_URI");
    info->path_translated = (char *)current.script;
    info->content_type = variable("CONTENT_TYPE");
    info->content_length = (zend_long)current.request->body_size;
    /* With 1.1, PHP would answer a POST's Location with 303, where php-fpm has 302. */
    info->proto_num = 1000;
    php_handle_auth_data(variable("HTTP_AUTHORIZATION"));
}

/* ---- Beginning and end ---- */

static void log_message(const char *message, int priority)
{
    brood_level level = priority <= LOG_ERR       ? BROOD_ERROR
                        : priority == LOG_WARNING ? BROOD_WARNING
                                                  : BROOD_INFO;
    lines_log(level, "", message, strlen(message));
}

void sapi_take_over(void)
{
    sapi_module.name = "brood";
    sapi_module.pretty_name = "brood";
    sapi_module.phpinfo_as_text = false;
    sapi_module.deactivate = NULL;
    sapi_module.header_handler = NULL;
    sapi_module.ub_write = write_body;
    sapi_module.flush = flush_body;
    sapi_module.send_headers = send_headers;
    sapi_module.read_post = read_body;
    sapi_module.read_cookies = read_cookies;
    sapi_module.getenv = read_variable;
    sapi_module.register_server_variables = fill_server;
    sapi_module.log_message = log_message;
    ZVAL_STRING(zend_get_constant_str(ZEND_STRL("PHP_SAPI")), sapi_module.name);
}

/* PHP leaves a body to be closed with all other resources. php://input points into it. */
static void close_body(void)
{
    if (!SG(request_info).request_body)
        return;
    zend_resource *resource;
    ZEND_HASH_FOREACH_PTR (&EG(regular_list), resource) {
        const php_stream *stream = resource->type == php_file_le_stream() ? resource->ptr : NULL;
        if (stream && strcmp(stream->ops->label, "Input") == 0)
            zend_list_close(resource);
    }
    ZEND_HASH_FOREACH_END();
    php_stream_close(SG(request_info).request_body);
}

static void close_layers(void)
{
    php_output_deactivate();
    close_body();
    /* Else PHP would read the rest of the body. */
    SG(server_context) = NULL;
    sapi_deactivate();
    SG(request_info) = (sapi_request_info){0};
}

static void open_layers(void)
{
    SG(sapi_headers).http_response_code = 200;
    SG(server_context) = current.exchange;
    php_output_activate();
    sapi_activate();
}

void sapi_begin(brood_exchange *exchange, const char *script)
{
    SG(headers_sent) = true;
    close_layers();
    current.exchange = exchange;
    current.request = brood_request_of(exchange);
    current.script = script;
    describe_request(&SG(request_info));
    open_layers();
}

void sapi_end(void)
{
    close_layers();
    if (current.read && !current.request->body)
        close(current.body_file);
    memset(&current, 0, sizeof current);
    open_layers();
}
