#include "daemon/runtimes/php/extension/memory.h"

#include "daemon/runtimes/php/extension/api.h"

#include <malloc.h>

/* Freeing a block of the build's can make `used` negative. */
static struct {
    int64_t used, peak;
    bool is_limited;
} memory;

/* The shutdown functions that follow need memory too. The pool's max_memory still holds for them.
 */
static _Noreturn void exhaust(size_t size)
{
    memory.is_limited = false;
    zend_error_noreturn(E_ERROR,
                        "Allowed memory size of " ZEND_LONG_FMT
                        " bytes exhausted (tried to allocate %zu bytes)",
                        PG(memory_limit), size);
}

static void check_room(size_t size, size_t freed)
{
    int64_t room = PG(memory_limit) - memory.used + (int64_t)freed;
    if (PG(memory_limit) >= 0 && memory.is_limited && (room < 0 || size > (size_t)room))
        exhaust(size);
}

static void *count(void *block, size_t size, size_t freed)
{
    if (!block)
        zend_error_noreturn(E_ERROR, "Out of memory (tried to allocate %zu bytes)", size);
    memory.used += (int64_t)malloc_usable_size(block) - (int64_t)freed;
    memory.peak = MAX(memory.peak, memory.used);
    return block;
}

static void *allocate(size_t size)
{
    check_room(size, 0);
    return count(malloc(size), size, 0);
}

static void release(void *block)
{
    memory.used -= (int64_t)malloc_usable_size(block);
    free(block);
}

static void *resize(void *block, size_t size)
{
    size_t freed = malloc_usable_size(block);
    check_room(size, freed);
    return count(realloc(block, size ?: 1), size, freed);
}

static API_FUNCTION(get_usage)
{
    RETURN_LONG(MAX(memory.used, 0));
}

static API_FUNCTION(get_peak_usage)
{
    RETURN_LONG(memory.peak);
}

static API_FUNCTION(reset_peak_usage)
{
    memory.peak = MAX(memory.used, 0);
}

static void replace(const char *name, zif_handler handler)
{
    zend_function *function = zend_hash_str_find_ptr(EG(function_table), name, strlen(name));
    if (function)
        function->internal_function.handler = handler;
}

void memory_start_counting(void)
{
    zend_mm_set_custom_handlers(zend_mm_get_heap(), allocate, release, resize);
    replace("memory_get_usage", get_usage);
    replace("memory_get_peak_usage", get_peak_usage);
    replace("memory_reset_peak_usage", reset_peak_usage);
}

void memory_start_limiting(void)
{
    memory.used = memory.peak = 0;
    memory.is_limited = true;
}
