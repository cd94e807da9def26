/* C++'s operators new and delete, so that a sized delete is checked. The aligned ones stay with the
 * C++ library, which calls aligned_alloc and free. A program may replace any operator, and the
 * standard has the others call its replacement. */
#include <dlfcn.h>
#include <stdlib.h>

#include "allocator/fault.h"
#include "allocator/interface.h"

#define NEW "_Znwm"
#define NEW_NOTHROW "_ZnwmRKSt9nothrow_t"
#define NEW_ARRAY_NOTHROW "_ZnamRKSt9nothrow_t"

EXPORTED void *operator_new(size_t size) __asm__(NEW);
EXPORTED void *operator_new_array(size_t size) __asm__("_Znam");
EXPORTED void *operator_new_nothrow(size_t size, const void *tag) __asm__(NEW_NOTHROW);
EXPORTED void *operator_new_array_nothrow(size_t size, const void *tag) __asm__(NEW_ARRAY_NOTHROW);
EXPORTED void operator_delete(void *block) __asm__("_ZdlPv");
EXPORTED void operator_delete_array(void *block) __asm__("_ZdaPv");
EXPORTED void operator_delete_sized(void *block, size_t size) __asm__("_ZdlPvm");
EXPORTED void operator_delete_array_sized(void *block, size_t size) __asm__("_ZdaPvm");

/* These name the definitions in this file, whatever the program replaces. */
static __typeof__(operator_new) own_new __attribute__((alias(NEW)));
static __typeof__(operator_new) own_new_array __attribute__((alias("_Znam")));
static __typeof__(operator_delete) own_delete __attribute__((alias("_ZdlPv")));
static __typeof__(operator_delete) own_delete_array __attribute__((alias("_ZdaPv")));

static bool is_any_replaced(void)
{
    return operator_new != own_new || operator_new_array != own_new_array ||
           operator_delete != own_delete || operator_delete_array != own_delete_array;
}

/* The C++ library's own operator, which knows how to call the new-handler, throw and catch. A
 * library that came with dlopen is found only from the code that needs it. */
static void *standard_operator(const char *name, const void *caller)
{
    void *found = dlsym(RTLD_NEXT, name);
    Dl_info code;
    void *library;
    if (!found && dladdr(caller, &code) &&
        (library = dlopen(code.dli_fname, RTLD_LAZY | RTLD_NOLOAD))) {
        found = dlsym(library, name);
        dlclose(library);
    }
    if (!found)
        heap_die("operator new failed, and finds no C++ library to throw for", caller);
    return found;
}

static void *new_or_throw(size_t size, const void *caller)
{
    void *block = malloc(size);
    return block ? block : ((__typeof__(&operator_new))standard_operator(NEW, caller))(size);
}

static void *new_or_null(size_t size, const void *tag, const char *name, const void *caller)
{
    void *block = is_any_replaced() ? NULL : malloc(size);
    return block ? block
                 : ((__typeof__(&operator_new_nothrow))standard_operator(name, caller))(size, tag);
}

void *operator_new(size_t size)
{
    return new_or_throw(size, __builtin_return_address(0));
}

void *operator_new_array(size_t size)
{
    return operator_new != own_new ? operator_new(size)
                                   : new_or_throw(size, __builtin_return_address(0));
}

void *operator_new_nothrow(size_t size, const void *tag)
{
    return new_or_null(size, tag, NEW_NOTHROW, __builtin_return_address(0));
}

void *operator_new_array_nothrow(size_t size, const void *tag)
{
    return new_or_null(size, tag, NEW_ARRAY_NOTHROW, __builtin_return_address(0));
}

void operator_delete(void *block)
{
    free(block);
}

void operator_delete_array(void *block)
{
    operator_delete(block);
}

void operator_delete_sized(void *block, size_t size)
{
    if (is_any_replaced())
        operator_delete(block);
    else
        free_sized(block, size);
}

void operator_delete_array_sized(void *block, size_t size)
{
    if (is_any_replaced())
        operator_delete_array(block);
    else
        free_sized(block, size);
}
