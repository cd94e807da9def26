#include "daemon/util/tools.h"

#include "daemon/util/elf_file.h"
#include "ipc/buffer.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>

#if __has_include(<valgrind/valgrind.h>)
#include <unistd.h>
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

static void preload_for_module(const char *path)
{
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return;
    struct elf_table table = elf_file_read_table(file, SHT_DYNAMIC);
    const ElfW(Dyn) *entries = table.entries;
    for (size_t i = 0; i < table.entries_size / sizeof *entries; i++)
        if (entries[i].d_tag == DT_NEEDED && entries[i].d_un.d_val < table.names_size)
            preload_if_sanitizer(table.names + entries[i].d_un.d_val);
    free(table.entries);
    free(table.names);
    close(file);
}

void tools_preload_sanitizers(const struct conf *conf)
{
    for (size_t i = 0; i < conf->module_count; i++)
        preload_for_module(conf->modules[i].path);
}

void tools_follow_exec(void)
{
#ifdef VALGRIND_CLO_CHANGE
    VALGRIND_CLO_CHANGE("--trace-children=yes");
#endif
}
