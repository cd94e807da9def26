#include "daemon/util/tools.h"

#include "daemon/crash/symbols.h"
#include "ipc/buffer.h"

#include <fnmatch.h>
#include <stdlib.h>

#if __has_include(<valgrind/valgrind.h>)
#include <valgrind/valgrind.h>
#endif

static void preload_if_sanitizer(const char *library)
{
    const char *others = getenv("LD_PRELOAD") ?: "";
    if (fnmatch("lib[alt]san.so*", library, 0) != 0 || strstr(others, "san.so"))
        return;
    struct buffer all = {0};
    buffer_printf(&all, "%s%s%s%c", library, *others ? ":" : "", others, 0);
    setenv("LD_PRELOAD", all.data, true);
    buffer_free(&all);
}

void tools_preload_sanitizers(const struct conf *conf)
{
    for (size_t i = 0; i < conf->module_count; i++)
        symbols_each_needed(conf->modules[i].path, preload_if_sanitizer);
}

void tools_follow_exec(void)
{
#ifdef VALGRIND_CLO_CHANGE
    VALGRIND_CLO_CHANGE("--trace-children=yes");
#endif
}
