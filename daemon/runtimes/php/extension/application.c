#include "daemon/runtimes/php/extension/application.h"

#include "daemon/runtimes/php/extension/engine.h"
#include "daemon/runtimes/php/extension/leftovers.h"
#include "daemon/runtimes/php/extension/modules.h"
#include "daemon/runtimes/php/extension/ownership.h"
#include "daemon/runtimes/php/extension/sapi.h"
#include "daemon/runtimes/php/extension/superglobals.h"

struct application {
    brood_module *section;
    zval closure;
    const char *script;
};

struct request {
    struct application *application;
    brood_exchange *exchange;
    bool has_failed;
};

static bool is_present, has_served;

static void start_buffering(void)
{
    if (PG(output_handler) && *PG(output_handler)) {
        zval handler;
        ZVAL_STRING(&handler, PG(output_handler));
        php_output_start_user(&handler, 0, PHP_OUTPUT_HANDLER_STDFLAGS);
        zval_ptr_dtor(&handler);
    } else if (PG(output_buffering)) {
        php_output_start_user(NULL, PG(output_buffering) > 1 ? (size_t)PG(output_buffering) : 0,
                              PHP_OUTPUT_HANDLER_STDFLAGS);
    } else if (PG(implicit_flush)) {
        php_output_set_implicit_flush(1);
    }
}

/* Under php-fpm, no script has set an error handler yet when a form turns out to be too large. */
static void begin(void *context)
{
    const struct request *request = context;
    zval error_handler = EG(user_error_handler);
    ZVAL_UNDEF(&EG(user_error_handler));
    PG(during_request_startup) = true;
    PG(connection_status) = PHP_CONNECTION_NORMAL;
    PG(header_is_being_sent) = false;
    sapi_begin(request->exchange, request->application->script);
    if (PG(expose_php))
        sapi_add_header(SAPI_PHP_VERSION_HEADER, sizeof SAPI_PHP_VERSION_HEADER - 1, 1);
    start_buffering();
    superglobals_renew();
    modules_begin_request(NULL);
    PG(during_request_startup) = false;
    EG(user_error_handler) = error_handler;
    zend_set_timeout(INI_INT("max_execution_time"), false);
}

static void call_exception_handler(void *unused)
{
    (void)unused;
    if (!Z_ISUNDEF(EG(user_exception_handler)))
        zend_user_exception_handler();
}

static void make_exception_fatal(void *unused)
{
    (void)unused;
    zend_exception_error(EG(exception), E_ERROR);
}

/* PHP has logged the error. If the headers are still to come, shutdown functions may yet show a
 * page for it. Otherwise the visitor must not take half a page for a whole one. */
static void fail(struct request *request)
{
    if (!SG(headers_sent)) {
        if (SG(sapi_headers).http_response_code < 500)
            sapi_header_op(SAPI_HEADER_SET_STATUS, (void *)500);
    } else if (!request->has_failed && !sapi_is_finished() &&
               !brood_response_is_abandoned(request->exchange)) {
        brood_response_fail(request->exchange,
                            engine_report(ENGINE_BAILED_OUT, "the request", true));
    }
    request->has_failed = true;
}

static void settle(struct request *request, enum engine_end end)
{
    if (end == ENGINE_THREW)
        end = engine_run(call_exception_handler, NULL);
    if (end == ENGINE_THREW)
        engine_run(make_exception_fatal, NULL);
    /* An exception handler that throws is fatal too, but PHP comes back from it. */
    bool is_fatal = !request->has_failed && (PG(last_error_type) & E_FATAL_ERRORS);
    if (end == ENGINE_THREW || end == ENGINE_BAILED_OUT || is_fatal)
        fail(request);
}

static void call_shutdown_functions(void *unused)
{
    (void)unused;
    php_call_shutdown_functions();
}

static void end_buffers(void *unused)
{
    (void)unused;
    php_output_end_all();
}

static void end_sapi(void *unused)
{
    (void)unused;
    zend_unset_timeout();
    sapi_end();
}

/* Drops the shutdown functions that the request has registered. Those that the boot has registered
 * stay, and run after every request. */
static void drop_shutdown_functions(void *from_boot)
{
    uint32_t kept = *(const uint32_t *)from_boot;
    HashTable *functions = BG(user_shutdown_function_names);
    while (functions && functions->nNumUsed > kept) {
        if (HT_IS_PACKED(functions))
            zend_hash_packed_del_val(functions, &functions->arPacked[functions->nNumUsed - 1]);
        else
            zend_hash_del_bucket(functions, &functions->arData[functions->nNumUsed - 1]);
    }
    if (functions && HT_IS_PACKED(functions))
        functions->nNextFreeElement = functions->nNumUsed;
}

static void serve(brood_exchange *exchange, void *context)
{
    struct request request = {context, exchange, false};
    const HashTable *shutdown_functions = BG(user_shutdown_function_names);
    uint32_t from_boot = shutdown_functions ? shutdown_functions->nNumUsed : 0;
    has_served = true;
    engine_enter(request.application->section);

    settle(&request, engine_run(begin, &request));
    if (!request.has_failed)
        settle(&request, engine_call(&request.application->closure));
    settle(&request, engine_run(call_shutdown_functions, NULL));
    /* In a worker that is reused, what is left belongs to the requests to come. */
    if (brood_host_is_single_use())
        settle(&request, engine_run(ownership_destruct, NULL));
    else if (!request.has_failed && !CG(unclean_shutdown))
        settle(&request, engine_run(drop_shutdown_functions, &from_boot));
    settle(&request, engine_run(end_buffers, NULL));
    settle(&request, engine_run(modules_end_request, NULL));
    settle(&request, engine_run(end_sapi, NULL));

    if (brood_host_is_single_use())
        return;
    if (request.has_failed || CG(unclean_shutdown)) {
        brood_response_retire_after(exchange);
        return;
    }
    leftovers_forget();
}

void application_add(brood_module *section, zval *closure, const char *script)
{
    struct application *application = emalloc(sizeof *application);
    *application = (struct application){section, *closure, script};
    brood_application_add(section, serve, application);
    is_present = true;
}

/* The date and OpenSSL extensions set themselves up at their first use. That is done here, once, so
 * that it is not repeated in every new worker. */
static void wake_libraries(void)
{
    static const char code[] =
        "function_exists('date_create') && date_create();"
        "function_exists('openssl_digest') && openssl_digest('', 'sha256');"
        "function_exists('openssl_encrypt') && openssl_encrypt('', 'aes-256-cbc', '', 0, "
        "'sixteen bytes...');";
    zend_eval_string(code, NULL, "brood");
}

void application_end_build(void)
{
    if (!is_present)
        return;
    wake_libraries();
    superglobals_end_build();
    modules_end_build();
}

bool application_has_served(void)
{
    return has_served;
}
