#include "daemon/runtimes/php/extension/reply.h"

#include "daemon/runtimes/php/extension/engine.h"

#pragma GCC visibility push(default)
#include <ext/json/php_json.h>
#include <zend_enum.h>
#pragma GCC visibility pop

static void write_value(brood_job *job, zval *value, unsigned depth);

/* PHP turns the key "7" into a number, so a map's keys all go back as strings. */
static void write_key(brood_job *job, zend_string *key, zend_ulong index)
{
    char digits[MAX_LENGTH_OF_LONG + 1];
    if (key)
        brood_reply_string(job, ZSTR_VAL(key), ZSTR_LEN(key));
    else
        brood_reply_text(job, zend_print_long_to_buf(digits + sizeof digits - 1, (zend_long)index));
}

static void write_array(brood_job *job, HashTable *array, bool is_list, unsigned depth)
{
    if (is_list)
        brood_reply_array(job, zend_hash_num_elements(array));
    else
        brood_reply_map(job, zend_hash_num_elements(array));
    zend_string *key;
    zend_ulong index;
    zval *element;
    ZEND_HASH_FOREACH_KEY_VAL (array, index, key, element) {
        if (!is_list)
            write_key(job, key, index);
        write_value(job, element, depth + 1);
        if (EG(exception))
            return;
    }
    ZEND_HASH_FOREACH_END();
}

/* From PHP 8.4 on, a property with hooks is listed by its description, and not by its value. */
static void add_hooked(HashTable *visible, zval *object, zend_string *name,
                       const zend_property_info *info)
{
#if PHP_VERSION_ID >= 80400
    if (EG(exception) || ((info->flags & ZEND_ACC_VIRTUAL) && !info->hooks[ZEND_PROPERTY_HOOK_GET]))
        return;
    zval spare, *value = zend_read_property_ex(info->ce, Z_OBJ_P(object), name, true, &spare);
    if (value != &spare)
        Z_TRY_ADDREF_P(value);
    zend_hash_add_new(visible, name, value);
#else
    (void)visible, (void)object, (void)name, (void)info;
#endif
}

static void write_public_properties(brood_job *job, zval *object, unsigned depth)
{
    HashTable *all = zend_get_properties_for(object, ZEND_PROP_PURPOSE_JSON);
    HashTable *visible = zend_new_array(0);
    zend_string *name;
    zval *value;
    ZEND_HASH_FOREACH_STR_KEY_VAL_IND (all, name, value) {
        /* The names of private and protected properties begin with a NUL. */
        if (!name || (!*ZSTR_VAL(name) && ZSTR_LEN(name)))
            continue;
        if (Z_TYPE_P(value) == IS_PTR) {
            add_hooked(visible, object, name, Z_PTR_P(value));
        } else {
            Z_TRY_ADDREF_P(value);
            zend_hash_add_new(visible, name, value);
        }
    }
    ZEND_HASH_FOREACH_END();
    zend_release_properties(all);
    if (!EG(exception))
        write_array(job, visible, false, depth);
    zend_array_release(visible);
}

static bool is_plain_class(const zend_class_entry *class)
{
    while (class->type == ZEND_USER_CLASS && class->parent)
        class = class->parent;
    return class->type == ZEND_USER_CLASS || class == zend_standard_class_def;
}

static void write_object(brood_job *job, zval *value, unsigned depth)
{
    zend_object *object = Z_OBJ_P(value);
    zend_class_entry *class = object->ce;
    if (instanceof_function(class, php_json_serializable_ce)) {
        zval plain;
        zend_call_method_with_0_params(object, class, NULL, "jsonserialize", &plain);
        if (Z_TYPE(plain) == IS_OBJECT && Z_OBJ(plain) == object)
            write_public_properties(job, value, depth);
        else if (!EG(exception))
            write_value(job, &plain, depth + (Z_TYPE(plain) == IS_OBJECT));
        zval_ptr_dtor(&plain);
    } else if (class->ce_flags & ZEND_ACC_ENUM) {
        write_value(job,
                    class->enum_backing_type == IS_UNDEF ? zend_enum_fetch_case_name(object)
                                                         : zend_enum_fetch_case_value(object),
                    depth);
    } else if (is_plain_class(class)) {
        write_public_properties(job, value, depth);
    } else {
        engine_refuse("the job returned a %s, which cannot be sent", ZSTR_VAL(class->name));
    }
}

/* jsonSerialize may change any variable, so the container is held meanwhile. */
static void write_container(brood_job *job, zval *value, unsigned depth)
{
    if (depth == BROOD_HOST_MAX_DEPTH) {
        engine_refuse("the job returned a value that contains itself or is nested over 64 deep");
        return;
    }
    zval held;
    ZVAL_COPY(&held, value);
    if (Z_TYPE(held) == IS_ARRAY)
        write_array(job, Z_ARR(held), zend_array_is_list(Z_ARR(held)), depth);
    else
        write_object(job, &held, depth);
    zval_ptr_dtor(&held);
}

static void write_value(brood_job *job, zval *value, unsigned depth)
{
    ZVAL_DEREF(value);
    switch (Z_TYPE_P(value)) {
    case IS_NULL:
        brood_reply_null(job);
        break;
    case IS_FALSE:
    case IS_TRUE:
        brood_reply_bool(job, Z_TYPE_P(value) == IS_TRUE);
        break;
    case IS_LONG:
        brood_reply_int(job, Z_LVAL_P(value));
        break;
    case IS_DOUBLE:
        brood_reply_double(job, Z_DVAL_P(value));
        break;
    case IS_STRING:
        brood_reply_string(job, Z_STRVAL_P(value), Z_STRLEN_P(value));
        break;
    case IS_ARRAY:
    case IS_OBJECT:
        write_container(job, value, depth);
        break;
    default:
        engine_refuse("the job returned a %s, which cannot be sent", zend_zval_type_name(value));
    }
}

void reply_write(brood_job *job, zval *value)
{
    write_value(job, value, 0);
}
