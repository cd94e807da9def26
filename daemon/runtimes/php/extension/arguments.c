#include "daemon/runtimes/php/extension/arguments.h"

#include "daemon/runtimes/php/extension/engine.h"
#include "daemon/runtimes/php/extension/streams.h"
#include "ipc/utf8.h"

#pragma GCC visibility push(default)
#include <ext/json/php_json.h>
#pragma GCC visibility pop
#include <zend_smart_str.h>

enum { SHOWN = 60, JSON_DEPTH = 512 };

static uint32_t parameter_count(const zend_function *function)
{
    return function->common.num_args + !!(function->common.fn_flags & ZEND_ACC_VARIADIC);
}

static const char *name_of(const zend_function *function, uint32_t index)
{
    const zend_arg_info *parameter = &function->common.arg_info[index];
    bool is_php_string = function->type == ZEND_USER_FUNCTION ||
                         (function->common.fn_flags & ZEND_ACC_USER_ARG_INFO);
    return is_php_string ? ZSTR_VAL(parameter->name)
                         : ((const zend_internal_arg_info *)parameter)->name;
}

/* Returns the mask of the parameter's types that an argument can be converted to. */
static uint32_t types_of(const zend_function *function, uint32_t index)
{
    zend_type type = function->common.arg_info[index].type;
    uint32_t mask = ZEND_TYPE_IS_SET(type) ? ZEND_TYPE_PURE_MASK(type) : MAY_BE_STRING;
    if (!(mask & MAY_BE_TRUE) || !(mask & MAY_BE_FALSE))
        mask &= ~MAY_BE_BOOL;
    return mask & (MAY_BE_STRING | MAY_BE_LONG | MAY_BE_DOUBLE | MAY_BE_BOOL | MAY_BE_ARRAY);
}

static bool takes_resource(const zend_function *function, uint32_t index)
{
    zend_type type = function->common.arg_info[index].type;
    return !ZEND_TYPE_IS_SET(type) || (ZEND_TYPE_PURE_MASK(type) & MAY_BE_RESOURCE);
}

bool arguments_check_types(const char *job, const zend_function *function)
{
    for (uint32_t i = 0; i < parameter_count(function); i++) {
        if (streams_are_wanted(function, i) && !takes_resource(function, i)) {
            engine_refuse("the parameter $%s of the job %s is a Brood\\File, and so must have the "
                          "type mixed, or none",
                          name_of(function, i), job);
            return false;
        }
        if (types_of(function, i) && !ZEND_ARG_SEND_MODE(&function->common.arg_info[i]))
            continue;
        engine_refuse("the parameter $%s of the job %s cannot be given by a client; arguments are "
                      "passed by value, and can be string, int, float, bool or array",
                      name_of(function, i), job);
        return false;
    }
    return true;
}

bool arguments_check_count(const char *job, const zend_function *function, size_t count)
{
    uint32_t least = function->common.required_num_args, named = function->common.num_args;
    if (count >= least && (count <= named || parameter_count(function) > named))
        return true;
    smart_str usage = {0};
    smart_str_appends(&usage, job);
    for (uint32_t i = 0; i < parameter_count(function); i++)
        smart_str_append_printf(&usage, " %s%s%s", i < least ? "" : "[", name_of(function, i),
                                i < least   ? ""
                                : i < named ? "]"
                                            : " ...]");
    smart_str_0(&usage);
    if (count < least)
        engine_refuse("the argument \"%s\" is missing; usage: %s",
                      name_of(function, (uint32_t)count), ZSTR_VAL(usage.s));
    else
        engine_refuse("too many arguments (%zu); usage: %s", count, ZSTR_VAL(usage.s));
    smart_str_free(&usage);
    return false;
}

static bool to_number(uint32_t types, brood_str text, zval *value)
{
    zend_long whole;
    double real;
    int type = is_numeric_string(text.ptr, text.len, &whole, &real, false);
    if (type == IS_LONG && (types & MAY_BE_LONG))
        ZVAL_LONG(value, whole);
    else if (type && (types & MAY_BE_DOUBLE))
        ZVAL_DOUBLE(value, type == IS_LONG ? (double)whole : real);
    else
        return false;
    return true;
}

static bool to_bool(brood_str text, zval *value)
{
    static const char *const words[] = {"0", "1", "false", "true", "no", "yes", "off", "on"};
    for (size_t i = 0; i < sizeof words / sizeof *words; i++)
        if (zend_binary_strcasecmp(text.ptr, text.len, words[i], strlen(words[i])) == 0) {
            ZVAL_BOOL(value, i % 2);
            return true;
        }
    return false;
}

static bool to_array(brood_str text, zval *value)
{
    if (php_json_decode(value, text.ptr, text.len, true, JSON_DEPTH) != SUCCESS)
        return false;
    if (Z_TYPE_P(value) == IS_ARRAY)
        return true;
    zval_ptr_dtor(value);
    return false;
}

static const char *wanted(uint32_t types)
{
    if (types & MAY_BE_DOUBLE)
        return "a float";
    if (types & MAY_BE_LONG)
        return "an int";
    return types & MAY_BE_ARRAY ? "a JSON array or object" : "a bool, such as 1, 0, true or false";
}

bool arguments_convert(const char *job, const zend_function *function, const brood_job *running,
                       size_t index, zval *value)
{
    uint32_t named = function->common.num_args, parameter = index < named ? (uint32_t)index : named;
    if (streams_are_wanted(function, parameter)) {
        streams_open(running, index, value);
        return true;
    }
    brood_str text = brood_arg(running, index);
    uint32_t types = types_of(function, parameter);
    if (types & MAY_BE_STRING) {
        ZVAL_STRINGL_FAST(value, text.ptr, text.len);
        return true;
    }
    if (((types & (MAY_BE_LONG | MAY_BE_DOUBLE)) && to_number(types, text, value)) ||
        ((types & MAY_BE_BOOL) && to_bool(text, value)) ||
        ((types & MAY_BE_ARRAY) && to_array(text, value)))
        return true;
    engine_refuse("the argument \"%s\" of %s must be %s, and is '%.*s%s'",
                  name_of(function, parameter), job, wanted(types),
                  (int)utf8_fit(text.ptr, text.len, SHOWN), text.ptr,
                  text.len > SHOWN ? "..." : "");
    return false;
}
