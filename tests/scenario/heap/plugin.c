/* A library for deepbind.c to open. It trades blocks with libc and with the program. */
#include <dlfcn.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

const char *whose(void);
char *trade(char *given);
void *open_nested(void);
void release(void *block);

/* The program has a function of this name too. */
const char *whose(void)
{
    return "the plug-in's";
}

char *trade(char *given)
{
    void *blocks[] = {calloc(3, 100),
                      realloc(strdup("libc's"), 5000),
                      aligned_alloc(64, 64),
                      memalign(64, 1),
                      valloc(1),
                      malloc(1),
                      NULL,
                      given};
    if (posix_memalign(&blocks[6], 64, 1) != 0)
        abort();
    for (size_t i = 0; i < sizeof blocks / sizeof *blocks; i++)
        if (malloc_usable_size(blocks[i]))
            free(blocks[i]);
    return strcpy(malloc(32), whose()); /* NOLINT(*.strcpy): it fits */
}

void *open_nested(void)
{
    return dlopen("$ORIGIN/nested/inner.so", RTLD_LAZY | RTLD_DEEPBIND);
}

void release(void *block)
{
    free(block);
}
