#include "daemon/runtimes/php/extension/ownership.h"

#include "daemon/runtimes/php/extension/api.h"

enum { ROOM_FOR_OBJECTS = 1 << 16 };

static uint32_t first_object;
static zend_long first_resource;

void ownership_draw_line(void)
{
    zend_objects_store *store = &EG(objects_store);
    first_object = store->top;
    first_resource = zend_hash_next_free_element(&EG(regular_list));
    store->free_list_head = -1;
    /* A worker that had to enlarge the table would copy all of it. */
    if (store->size - store->top < ROOM_FOR_OBJECTS) {
        store->size = store->top + ROOM_FOR_OBJECTS;
        store->object_buckets =
            safe_erealloc(store->object_buckets, store->size, sizeof(void *), 0);
    }
}

/* NULL for a free handle, or an object that has had that step. */
static zend_object *object_lacking(uint32_t handle, uint32_t flag)
{
    zend_object *object = EG(objects_store).object_buckets[handle];
    return IS_OBJ_VALID(object) && !(OBJ_FLAGS(object) & flag) ? object : NULL;
}

void ownership_destruct(void *unused)
{
    (void)unused;
    EG(flags) |= EG_FLAGS_OBJECT_STORE_NO_REUSE;
    for (uint32_t handle = first_object; handle < EG(objects_store).top && !EG(exception);
         handle++) {
        zend_object *object = object_lacking(handle, IS_OBJ_DESTRUCTOR_CALLED);
        if (!object ||
            (object->handlers->dtor_obj == zend_objects_destroy_object && !object->ce->destructor))
            continue;
        GC_ADD_FLAGS(object, IS_OBJ_DESTRUCTOR_CALLED);
        GC_ADDREF(object);
        object->handlers->dtor_obj(object);
    }
}

void ownership_release(void *unused)
{
    (void)unused;
    HashTable *resources = &EG(regular_list);
    for (zend_long handle = zend_hash_next_free_element(resources); handle-- > first_resource;) {
        zend_resource *resource = zend_hash_index_find_ptr(resources, (zend_ulong)handle);
        if (resource)
            zend_list_close(resource);
    }
    for (uint32_t handle = EG(objects_store).top; handle-- > first_object;) {
        zend_object *object = object_lacking(handle, IS_OBJ_FREE_CALLED);
        if (!object || object->handlers->free_obj == zend_object_std_dtor ||
            object->ce == zend_ce_closure)
            continue;
        GC_ADD_FLAGS(object, IS_OBJ_FREE_CALLED | IS_OBJ_DESTRUCTOR_CALLED);
        GC_ADDREF(object);
        object->handlers->free_obj(object);
    }
}
