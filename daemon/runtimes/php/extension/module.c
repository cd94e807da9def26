/* The extension that makes the user's PHP a master. ../brood.stub.php describes its functions. */
#include "daemon/runtimes/php/extension/engine.h"
#include "daemon/runtimes/php/extension/hooks.h"
#include "daemon/runtimes/php/extension/lifecycle.h"
#include "daemon/runtimes/php/extension/lines.h"
#include "daemon/runtimes/php/extension/sapi.h"
#include "daemon/runtimes/php/extension/tables.h"

static API_FUNCTION(setting)
{
    char *key;
    size_t size;
    zend_string *usual = NULL;
    if (zend_parse_parameters(ZEND_NUM_ARGS(), "p|S!", &key, &size, &usual) != SUCCESS)
        return;
    const char *value = brood_setting(engine_section(), key);
    if (value)
        RETVAL_STRING(value);
    else if (usual)
        RETVAL_STR_COPY(usual);
}

static API_FUNCTION(progress)
{
    zend_long done, total = 0;
    if (zend_parse_parameters(ZEND_NUM_ARGS(), "l|l", &done, &total) == SUCCESS)
        brood_progress(engine_section(), (uint64_t)MAX(done, 0), (uint64_t)MAX(total, 0));
}

static API_FUNCTION(write_log)
{
    static const char *const levels[] = {
        [BROOD_ERROR] = "error", [BROOD_WARNING] = "warning", [BROOD_INFO] = "info"};
    char *text;
    const char *name = "info";
    size_t size, name_size;
    if (zend_parse_parameters(ZEND_NUM_ARGS(), "s|p", &text, &size, &name, &name_size) != SUCCESS)
        return;
    for (brood_level level = BROOD_ERROR; level <= BROOD_INFO; level++)
        if (strcmp(name, levels[level]) == 0) {
            lines_log(level, "", text, size);
            return;
        }
    zend_argument_value_error(2, "must be \"error\", \"warning\" or \"info\"");
}

/* clang-format off */
ZEND_BEGIN_ARG_WITH_RETURN_TYPE_INFO_EX(serve_types, 0, 0, IS_NEVER, 0)
ZEND_END_ARG_INFO()
ZEND_BEGIN_ARG_WITH_RETURN_TYPE_INFO_EX(setting_types, 0, 1, IS_STRING, 1)
    ZEND_ARG_TYPE_INFO(0, key, IS_STRING, 0)
    ZEND_ARG_TYPE_INFO_WITH_DEFAULT_VALUE(0, default, IS_STRING, 1, "null")
ZEND_END_ARG_INFO()
ZEND_BEGIN_ARG_WITH_RETURN_TYPE_INFO_EX(row_types, 0, 2, IS_ARRAY, 1)
    ZEND_ARG_TYPE_INFO(0, table, IS_STRING, 0)
    ZEND_ARG_TYPE_MASK(0, key, MAY_BE_STRING | MAY_BE_LONG, NULL)
ZEND_END_ARG_INFO()
ZEND_BEGIN_ARG_WITH_RETURN_OBJ_TYPE_MASK_EX(rows_types, 0, 1, Traversable, MAY_BE_ARRAY)
    ZEND_ARG_TYPE_INFO(0, table, IS_STRING, 0)
    ZEND_ARG_TYPE_MASK(0, key, MAY_BE_STRING | MAY_BE_LONG | MAY_BE_NULL, "null")
ZEND_END_ARG_INFO()
ZEND_BEGIN_ARG_WITH_RETURN_TYPE_INFO_EX(progress_types, 0, 1, IS_VOID, 0)
    ZEND_ARG_TYPE_INFO(0, done, IS_LONG, 0)
    ZEND_ARG_TYPE_INFO_WITH_DEFAULT_VALUE(0, total, IS_LONG, 0, "0")
ZEND_END_ARG_INFO()
ZEND_BEGIN_ARG_WITH_RETURN_TYPE_INFO_EX(log_types, 0, 1, IS_VOID, 0)
    ZEND_ARG_TYPE_INFO(0, text, IS_STRING, 0)
    ZEND_ARG_TYPE_INFO_WITH_DEFAULT_VALUE(0, level, IS_STRING, 0, "'info'")
ZEND_END_ARG_INFO()
ZEND_BEGIN_ARG_WITH_RETURN_TYPE_INFO_EX(hook_types, 0, 1, IS_VOID, 0)
    ZEND_ARG_TYPE_INFO(0, hook, IS_CALLABLE, 0)
ZEND_END_ARG_INFO()
ZEND_BEGIN_ARG_WITH_RETURN_TYPE_INFO_EX(headers_types, 0, 0, IS_ARRAY, 0)
ZEND_END_ARG_INFO()
ZEND_BEGIN_ARG_WITH_RETURN_TYPE_INFO_EX(finish_types, 0, 0, _IS_BOOL, 0)
ZEND_END_ARG_INFO()

static const zend_function_entry functions[] = {
    ZEND_NS_NAMED_FE("Brood", serve, lifecycle_serve, serve_types)
    ZEND_NS_NAMED_FE("Brood", setting, setting, setting_types)
    ZEND_NS_NAMED_FE("Brood", row, tables_row, row_types)
    ZEND_NS_NAMED_FE("Brood", rows, tables_rows, rows_types)
    ZEND_NS_NAMED_FE("Brood", progress, progress, progress_types)
    ZEND_NS_NAMED_FE("Brood", log, write_log, log_types)
    ZEND_NS_NAMED_FE("Brood", before_freeze, hooks_before_freeze, hook_types)
    ZEND_NS_NAMED_FE("Brood", on_worker_start, hooks_on_worker_start, hook_types)
    ZEND_NS_NAMED_FE("Brood", on_worker_exit, hooks_on_worker_exit, hook_types)
    ZEND_NAMED_FE(getallheaders, sapi_request_headers, headers_types)
    ZEND_NAMED_FE(apache_request_headers, sapi_request_headers, headers_types)
    ZEND_NAMED_FE(fastcgi_finish_request, sapi_finish_request, finish_types)
    {0},
};
/* clang-format on */

static zend_result start_module(int type, int number)
{
    (void)type, (void)number;
    tables_register_class();
    return SUCCESS;
}

__attribute__((visibility("default"))) zend_module_entry *get_module(void);

zend_module_entry *get_module(void)
{
    static zend_module_entry entry = {
        STANDARD_MODULE_HEADER,          "brood", functions, start_module, .version = BROOD_VERSION,
        .build_id = ZEND_MODULE_BUILD_ID};
    return &entry;
}
