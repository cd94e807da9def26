#include "daemon/runtimes/php/extension/leftovers.h"

#include "daemon/runtimes/php/extension/api.h"

#pragma GCC visibility push(default)
#include <ext/random/php_random.h>
#include <ext/standard/php_filestat.h>
#pragma GCC visibility pop

static void settle_stream(php_stream *stream)
{
    if (stream->flags & PHP_STREAM_FLAG_WAS_WRITTEN)
        php_stream_flush(stream);
    /* Every worker would be given the bytes that were read ahead from /dev/urandom. */
    php_stream_statbuf file;
    if (php_stream_is(stream, PHP_STREAM_IS_STDIO) && php_stream_stat(stream, &file) == 0 &&
        S_ISCHR(file.sb.st_mode))
        stream->readpos = stream->writepos = 0;
}

static void warn_of_generators(void)
{
    for (uint32_t handle = 1; handle < EG(objects_store).top; handle++) {
        const zend_object *object = EG(objects_store).object_buckets[handle];
        if (IS_OBJ_VALID(object) && object->ce->type == ZEND_INTERNAL_CLASS &&
            instanceof_function(object->ce, random_ce_Random_Engine) &&
            !instanceof_function(object->ce, random_ce_Random_CryptoSafeEngine))
            brood_log(BROOD_WARNING,
                      "the build left a %s, which gives every worker the same numbers; make it in "
                      "Brood\\on_worker_start",
                      ZSTR_VAL(object->ce->name));
    }
}

/* /proc/self leads to another folder in each process. */
static void forget_own_paths(void)
{
    realpath_cache_bucket **buckets = realpath_cache_get_buckets();
    for (zend_long i = 0; i < realpath_cache_max_buckets(); i++)
        for (const realpath_cache_bucket *entry = buckets[i]; entry; entry = entry->next)
            if (strncmp(entry->realpath, "/proc/", strlen("/proc/")) == 0) {
                realpath_cache_clean();
                return;
            }
}

void leftovers_settle(void)
{
    HashTable *resources = &EG(regular_list);
    for (zend_long handle = 0; handle < zend_hash_next_free_element(resources); handle++) {
        const zend_resource *resource = zend_hash_index_find_ptr(resources, (zend_ulong)handle);
        if (resource &&
            (resource->type == php_file_le_stream() || resource->type == php_file_le_pstream()))
            settle_stream(resource->ptr);
    }
    warn_of_generators();
    forget_own_paths();
}

void leftovers_forget(void)
{
    RANDOM_G(mt19937_seeded) = RANDOM_G(combined_lcg_seeded) = false;
#if PHP_VERSION_ID >= 80400
    RANDOM_G(fallback_seed_state).initialized = false;
#endif
    php_clear_stat_cache(false, NULL, 0);
    /* A worker may have a TMPDIR of its own. */
    if (PG(php_sys_temp_dir))
        efree(PG(php_sys_temp_dir));
    PG(php_sys_temp_dir) = NULL;
    if (PG(last_error_message))
        zend_string_release(PG(last_error_message));
    if (PG(last_error_file))
        zend_string_release(PG(last_error_file));
    PG(last_error_message) = PG(last_error_file) = NULL;
    PG(last_error_type) = PG(last_error_lineno) = 0;
}
