/* deepbind CASE: opens plugin.c with RTLD_DEEPBIND, by names that only RUNPATH and $ORIGIN find. */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "tests/scenario/heap/cases.h"

const char *whose(void);

const char *whose(void)
{
    return "the program's";
}

static void *open_outer(void)
{
    void *plugin = dlopen("outer.so", RTLD_NOW | RTLD_DEEPBIND);
    CHECK(plugin);
    return plugin;
}

static void check_trade(void *plugin)
{
    CHECK(plugin);
    char *(*trade)(char *given) = dlsym(plugin, "trade");
    char *answer = trade(filled(100, 1));
    CHECK(strcmp(answer, "the plug-in's") == 0);
    free(answer);
}

static void plugins_work(void)
{
    void *outer = open_outer(), *(*open_nested)(void) = dlsym(outer, "open_nested");
    check_trade(outer);
    check_trade(open_nested());
}

static void double_free(void)
{
    void (*release)(void *block) = dlsym(open_outer(), "release");
    void *block = filled(100, 1);
    release(block);
    release(block);
}

static const struct test_case cases[] = {{CASE(plugins_work)}, {CASE(double_free)}};

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    find_case(cases, LENGTH(cases), argv[1])();
    return 0;
}
