#include "daemon/runtimes/php/extension/superglobals.h"

#pragma GCC visibility push(default)
#include <php_variables.h>
#pragma GCC visibility pop

static HashTable *from_build; /* the part of $_SERVER that every request starts with */

static zend_auto_global *auto_global(const char *name)
{
    return zend_hash_str_find_ptr(CG(auto_globals), name, strlen(name));
}

/* PHP makes some only when it first compiles their name, which a booted application is past. */
static void make_now(const char *name)
{
    zend_is_auto_global_str(name, strlen(name));
}

static void drop(int track)
{
    zval_ptr_dtor(&PG(http_globals)[track]);
    ZVAL_UNDEF(&PG(http_globals)[track]);
}

void superglobals_begin_build(void)
{
    SG(request_info).argc = 0;
    zend_hash_str_del(&EG(symbol_table), ZEND_STRL("argc"));
    zend_hash_str_del(&EG(symbol_table), ZEND_STRL("argv"));
    auto_global("_SERVER")->armed = auto_global("_ENV")->armed = true;
    make_now("_SERVER");
    make_now("_ENV");
}

void superglobals_end_build(void)
{
    zval *server = zend_hash_str_find_deref(&EG(symbol_table), ZEND_STRL("_SERVER"));
    from_build = server && Z_TYPE_P(server) == IS_ARRAY ? Z_ARR_P(server) : zend_new_array(0);
    GC_TRY_ADDREF(from_build);
}

void superglobals_renew(void)
{
    zval environment = PG(http_globals)[TRACK_VARS_ENV];
    for (int track = 0; track < NUM_TRACK_VARS; track++)
        if (track != TRACK_VARS_ENV)
            drop(track);
    zend_auto_global *env = auto_global("_ENV");
    env->jit = true;
    php_hash_environment();
    env->armed = false;
    PG(http_globals)[TRACK_VARS_ENV] = environment;
    make_now("_SERVER");
    make_now("_REQUEST");
}

/* Each variable goes through input_filter, since that is how filter_input comes to know it. */
static void add_sized(zval *server, const char *name, const char *value, size_t size)
{
    char *filtered = estrndup(value, size);
    if (sapi_module.input_filter(PARSE_SERVER, name, &filtered, size, &size))
        php_register_variable_safe(name, filtered, size, server);
    efree(filtered);
}

static void add(zval *server, const char *name, const char *value)
{
    add_sized(server, name, value, strlen(value));
}

/* These are as a web server sets them when it sends every path to one front controller. */
static void add_script(zval *server, const char *script, const char *prefix)
{
    const char *file = strrchr(script, '/');
    char name[2 * MAXPATHLEN];
    snprintf(name, sizeof name, "%s%s", prefix, file);
    add(server, "SCRIPT_FILENAME", script);
    add_sized(server, "DOCUMENT_ROOT", script, (size_t)(file - script));
    add(server, "SCRIPT_NAME", name);
    add(server, "PHP_SELF", name);
}

void superglobals_fill_server(zval *server, const struct brood_request *request, const char *script)
{
    if (!request) {
        php_import_environment_variables(server);
        return;
    }
    zend_hash_extend(Z_ARR_P(server),
                     zend_hash_num_elements(from_build) + (uint32_t)request->variable_count + 16,
                     false);
    zend_hash_copy(Z_ARR_P(server), from_build, zval_add_ref);
    for (size_t i = 0; i < request->variable_count; i++) {
        const struct brood_variable *variable = &request->variables[i];
        if (strcmp(variable->name.ptr, "SCRIPT_NAME") == 0)
            add_script(server, script, variable->value.ptr);
        else
            add_sized(server, variable->name.ptr, variable->value.ptr, variable->value.len);
    }
    add(server, "GATEWAY_INTERFACE", "CGI/1.1");
    add(server, "SERVER_SOFTWARE", "brood");
    add(server, "REQUEST_SCHEME", request->is_https ? "https" : "http");
    if (request->is_https)
        add(server, "HTTPS", "on");
}
