#include "daemon/runtimes/php/extension/modules.h"

#include "daemon/runtimes/php/extension/api.h"

#include <ext/session/php_session.h>
#include <sys/random.h>

enum { FILTER, ZLIB, SESSION, MODULE_COUNT };
enum { HANDLER_FUNCTIONS = sizeof(((php_ps_globals *)NULL)->mod_user_names) / sizeof(zval) };

static const zend_module_entry *modules[MODULE_COUNT]; /* NULL for one that is not loaded */

/* The extension may be a library of its own, so nothing here links to it. */
static php_ps_globals *session(void)
{
    return modules[SESSION] ? modules[SESSION]->globals_ptr : NULL;
}

void modules_end_build(void)
{
    static const char *const names[] = {
        [FILTER] = "filter", [ZLIB] = "zlib", [SESSION] = "session"};
    for (size_t i = 0; i < MODULE_COUNT; i++)
        modules[i] = zend_hash_str_find_ptr(&module_registry, names[i], strlen(names[i]));
    modules_end_request(NULL);
}

void modules_begin_request(void *unused)
{
    (void)unused;
#if PHP_VERSION_ID >= 80400
    /* It decides which requests collect old sessions. */
    if (session() && getrandom(&session()->random_state, sizeof session()->random_state, 0) < 0)
        zend_error(E_WARNING, "the kernel gives no random bytes");
#endif
    for (size_t i = 0; i < MODULE_COUNT; i++)
        if (modules[i] && modules[i]->request_startup_func)
            modules[i]->request_startup_func(modules[i]->type, modules[i]->module_number);
}

/* The session extension drops its save handler, which an application registers only once. */
void modules_end_request(void *unused)
{
    (void)unused;
    zval kept[HANDLER_FUNCTIONS], *handler = session() ? (zval *)&session()->mod_user_names : NULL;
    for (size_t i = 0; handler && i < HANDLER_FUNCTIONS; i++)
        ZVAL_COPY(&kept[i], &handler[i]);
    for (size_t i = MODULE_COUNT; i--;)
        if (modules[i] && modules[i]->request_shutdown_func)
            modules[i]->request_shutdown_func(modules[i]->type, modules[i]->module_number);
    if (handler)
        memcpy(handler, kept, sizeof kept);
    /* Its objects must not be destroyed in the next visitor's request. */
    zend_hash_str_del(&EG(symbol_table), ZEND_STRL("_SESSION"));
}
