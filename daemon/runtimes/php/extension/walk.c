#include "daemon/runtimes/php/extension/walk.h"

#include "daemon/runtimes/php/extension/api.h"

#pragma GCC visibility push(default)
#include <ext/spl/spl_fixedarray.h>
#pragma GCC visibility pop

enum {
    NEWEST_KNOWN_PHP = 80599,
    /* Added to a count, so that no holder that the walk has missed can bring it down to 1 or 0. */
    IMMORTAL = 1 << 29,
    /* The first write to an immutable array copies all of it. One that has this many elements and
     * one holder stays counted, which costs a reader the page of its header. */
    LARGE_ARRAY = 4096,
};

/* An array that the walk has come to has GC_NOT_COLLECTABLE, which is also what keeps it out of the
 * collector's list of roots. Arrays nest to any depth, so those that are open are on a stack. */
struct open_array {
    HashTable *array;
    uint32_t position;
    bool can_be_immutable;
};

static zend_stack open_arrays;

static void intern(zend_string *string)
{
    if (ZSTR_IS_INTERNED(string))
        return;
    zend_string_hash_val(string);
    GC_SET_REFCOUNT(string, IMMORTAL);
    GC_ADD_FLAGS(string, IS_STR_INTERNED);
}

static void hide_from_collector(zend_refcounted *value)
{
    GC_REMOVE_FROM_BUFFER(value);
    GC_ADD_FLAGS(value, GC_NOT_COLLECTABLE);
}

/* Puts the array on the stack of open ones. Returns false if the walk has come to it before. */
static bool open_array(HashTable *array, bool can_be_immutable)
{
    if (GC_FLAGS(array) & (GC_NOT_COLLECTABLE | GC_IMMUTABLE))
        return false;
    hide_from_collector((zend_refcounted *)array);
    zend_stack_push(&open_arrays, &(struct open_array){array, 0, can_be_immutable});
    return true;
}

static bool is_better_immutable(const HashTable *array)
{
    return !HT_HAS_ITERATORS(array) && (array->nNumUsed < LARGE_ARRAY || GC_REFCOUNT(array) > 1);
}

/* False if it has opened an array. The value must be visited again when that has been closed. */
static bool visit(zval *value)
{
    if (!Z_REFCOUNTED_P(value))
        return true;
    ZVAL_DEREF(value);
    if (Z_TYPE_INFO_P(value) == IS_STRING_EX) {
        intern(Z_STR_P(value));
        Z_TYPE_INFO_P(value) = IS_INTERNED_STRING_EX;
    } else if (Z_TYPE_INFO_P(value) == IS_ARRAY_EX) {
        if (open_array(Z_ARR_P(value), is_better_immutable(Z_ARR_P(value))))
            return false;
        if (GC_FLAGS(Z_ARR_P(value)) & GC_IMMUTABLE)
            Z_TYPE_INFO_P(value) = IS_ARRAY;
    }
    return true;
}

/* `foreach ($array as &$element)` leaves references that nothing else refers to. */
static void drop_idle_reference(zval *element)
{
    if (!Z_ISREF_P(element) || Z_REFCOUNT_P(element) != 1)
        return;
    GC_REMOVE_FROM_BUFFER(Z_COUNTED_P(element));
    ZVAL_UNREF(element);
}

/* Goes on with the array on top of the stack, until it is closed or another is opened. */
static void advance(struct open_array *top)
{
    HashTable *array = top->array;
    for (; top->position < array->nNumUsed; top->position++) {
        zval *element = ZEND_HASH_ELEMENT(array, top->position);
        if (Z_ISUNDEF_P(element))
            continue;
        if (!HT_IS_PACKED(array) && array->arData[top->position].key)
            intern(array->arData[top->position].key);
        if (top->can_be_immutable)
            drop_idle_reference(element);
        if (!visit(element))
            return;
        if (Z_REFCOUNTED_P(element) || Z_TYPE_P(element) == IS_INDIRECT)
            top->can_be_immutable = false;
    }
    if (top->can_be_immutable) {
        GC_SET_REFCOUNT(array, IMMORTAL);
        GC_ADD_FLAGS(array, IS_ARRAY_IMMUTABLE);
        HT_FLAGS(array) |= HASH_FLAG_STATIC_KEYS;
    }
    zend_stack_del_top(&open_arrays);
}

static void close_all(void)
{
    while (!zend_stack_is_empty(&open_arrays))
        advance(zend_stack_top(&open_arrays));
}

static void walk_values(zval *values, int count)
{
    for (int i = 0; i < count; i++)
        while (!visit(&values[i]))
            close_all();
}

/* For a table that its owner writes to in place, and that must therefore stay as it is. */
static void keep_mutable(HashTable *table)
{
    if (table)
        open_array(table, false);
}

/* What an internal class holds in C. The values may be copies, and the class may write to an array
 * among them without asking whether it is shared, as ArrayObject does. */
static void open_internals(zend_object *object)
{
    zval *values;
    int count;
    keep_mutable(object->handlers->get_gc(object, &values, &count));
    for (int i = 0; i < count; i++)
        if (Z_TYPE_INFO(values[i]) == IS_ARRAY_EX)
            keep_mutable(Z_ARR(values[i]));
        else if (Z_TYPE_INFO(values[i]) == IS_STRING_EX)
            intern(Z_STR(values[i]));
}

static bool is_fixed_array(const zend_object *object)
{
    return instanceof_function(object->ce, spl_ce_SplFixedArray);
}

static void open_object(zend_object *object)
{
    keep_mutable(object->properties);
    if (object->handlers->get_gc != zend_std_get_gc && !is_fixed_array(object))
        open_internals(object);
}

static void walk_object(zend_object *object)
{
    walk_values(object->properties_table, object->ce->default_properties_count);
    if (is_fixed_array(object)) {
        zval *values;
        int count;
        object->handlers->get_gc(object, &values, &count);
        walk_values(values, count);
    }
    GC_SET_REFCOUNT(object, IMMORTAL);
    hide_from_collector((zend_refcounted *)object);
    if (object->handlers != &std_object_handlers && object->ce != zend_ce_closure)
        return;
    /* The collector does not look inside an object that is marked as freed, and a fatal error,
     * which marks every object, passes over an invalid slot. Internal classes may go by these
     * marks. */
    GC_ADD_FLAGS(object, IS_OBJ_FREE_CALLED);
    SET_OBJ_BUCKET_NUMBER(EG(objects_store).object_buckets[object->handle], -1);
}

static void each_object(void (*step)(zend_object *object))
{
    for (uint32_t handle = 1; handle < EG(objects_store).top; handle++)
        if (IS_OBJ_VALID(EG(objects_store).object_buckets[handle]))
            step(EG(objects_store).object_buckets[handle]);
}

static void walk_static_variables(HashTable *functions)
{
    zend_function *function;
    ZEND_HASH_FOREACH_PTR (functions, function) {
        if (function->type == ZEND_USER_FUNCTION &&
            ZEND_MAP_PTR(function->op_array.static_variables_ptr))
            keep_mutable(ZEND_MAP_PTR_GET(function->op_array.static_variables_ptr));
        close_all();
    }
    ZEND_HASH_FOREACH_END();
}

static void walk_class(zend_class_entry *class)
{
    walk_static_variables(&class->function_table);
    if (class->default_static_members_count && ZEND_MAP_PTR(class->static_members_table) &&
        CE_STATIC_MEMBERS(class))
        walk_values(CE_STATIC_MEMBERS(class), class->default_static_members_count);
    zend_class_constant *constant;
    ZEND_HASH_FOREACH_PTR (CE_CONSTANTS_TABLE(class), constant) {
        walk_values(&constant->value, 1);
    }
    ZEND_HASH_FOREACH_END();
}

static void walk_roots(void)
{
    /* The tables that must stay mutable are all marked before any other array is met. */
    each_object(open_object);
    GC_DEL_FLAGS(&EG(symbol_table), GC_NOT_COLLECTABLE);
    keep_mutable(&EG(symbol_table));
    close_all();
    each_object(walk_object);

    walk_static_variables(EG(function_table));
    zend_class_entry *class;
    ZEND_HASH_FOREACH_PTR (EG(class_table), class) {
        if (class->type == ZEND_USER_CLASS && (class->ce_flags & ZEND_ACC_LINKED))
            walk_class(class);
    }
    ZEND_HASH_FOREACH_END();
    zend_constant *constant;
    ZEND_HASH_FOREACH_PTR (EG(zend_constants), constant) {
        if (!(ZEND_CONSTANT_FLAGS(constant) & CONST_PERSISTENT))
            walk_values(&constant->value, 1);
    }
    ZEND_HASH_FOREACH_END();
}

void walk_all(void)
{
    if (PHP_VERSION_ID > NEWEST_KNOWN_PHP) {
        brood_log(BROOD_WARNING, "this brood does not know PHP " PHP_VERSION ", so a worker copies "
                                 "the pages of the dataset that it reads");
        brood_host_reading_copies();
        return;
    }
    zend_stack_init(&open_arrays, sizeof(struct open_array));
    walk_roots();
    zend_stack_destroy(&open_arrays);
}
