#include "daemon/runtimes/pin.h"

#include "daemon/crash/symbols.h"
#include "daemon/runtimes/code_file.h"
#include "daemon/util/log.h"
#include "daemon/util/path.h"
#include "daemon/util/process.h"
#include "ipc/buffer.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <gnu/libc-version.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MEMFD_NAME_MAX = 249 };

/* A private, readable mapping of a library's file. */
struct mapping {
    char *start, *end;
    int protection;
    const char *path;
    char *base; /* where the library begins */
};

static struct buffer trusted; /* folders, each with a NUL */

static bool parse_mapping(const char *line, struct mapping *mapping)
{
    void *start, *end;
    char modes[5];
    Dl_info object;
    const struct link_map *library;
    const char *path = strchr(line, '/');
    if (!path || sscanf(line, "%p-%p %4s", &start, &end, modes) != 3 || modes[0] != 'r' ||
        modes[3] != 'p' || strncmp(path, "/memfd:", strlen("/memfd:")) == 0)
        return false;
    /* The executable has no name here. The kernel lets nobody write to it. */
    if (!dladdr1(start, &object, (void **)&library, RTLD_DL_LINKMAP) || !library->l_name[0])
        return false;
    int protection =
        PROT_READ | (modes[1] == 'w' ? PROT_WRITE : 0) | (modes[2] == 'x' ? PROT_EXEC : 0);
    *mapping = (struct mapping){start, end, protection, path, object.dli_fbase};
    return true;
}

static bool move_mapping(int file, const struct mapping *mapping)
{
    return code_file_take_over(file, mapping->start - mapping->base, mapping->start,
                               (size_t)(mapping->end - mapping->start), mapping->protection, 0);
}

/* The dynamic linker knows a loaded library by its inode, and would mistake for it a new file that
 * got the same number. A mapping keeps the number taken, and the path in /proc/PID/maps. */
static void hold_inode(const char *path)
{
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return;
    void *page = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE, file, 0);
    if (page != MAP_FAILED)
        madvise(page, 1, MADV_DONTFORK);
    close(file);
}

/* Returns NULL, or why the library could not be moved. */
static const char *move_library(const struct mapping *mappings, size_t count)
{
    size_t length = strlen(mappings->path);
    const char *name = mappings->path + (length > MEMFD_NAME_MAX ? length - MEMFD_NAME_MAX : 0);
    int file = code_file_create(name, (size_t)(mappings[count - 1].end - mappings->base));
    if (file < 0)
        return errno == EFBIG ? "it is larger than the limit on file size (ulimit -f, LimitFSIZE=)"
                              : strerror(errno);
    hold_inode(mappings->path);
    bool moved = true;
    for (size_t i = 0; i < count && moved; i++)
        moved = move_mapping(file, &mappings[i]);
    moved = moved && code_file_seal(file);
    const char *cause = moved ? NULL : strerror(errno);
    close(file);
    return cause;
}

void pin_trust_folder(const char *folder)
{
    char real[PATH_MAX];
    if (realpath(folder, real))
        buffer_printf(&trusted, "%s%c", real, 0);
}

/* Whether the mapping's file is in or below the folder of `other`, which may be NULL. */
static bool is_beside(const struct mapping *mapping, const struct mapping *other)
{
    size_t folder = other ? (size_t)(strrchr(other->path, '/') - other->path) + 1 : 0;
    return other && strncmp(mapping->path, other->path, folder) == 0;
}

static bool is_trusted(const struct mapping *mapping)
{
    for (size_t at = 0; at < buffer_size(&trusted); at += strlen(trusted.data + at) + 1)
        if (path_below(mapping->path, trusted.data + at))
            return true;
    return false;
}

static const struct mapping *holder_of(const char *address, const struct mapping *mappings,
                                       size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (mappings[i].start <= address && address < mappings[i].end)
            return &mappings[i];
    return NULL;
}

static void move_libraries(const struct mapping *mappings, size_t count)
{
    const struct mapping *libc = holder_of(gnu_get_libc_version(), mappings, count);
    const struct mapping *own = holder_of((const char *)pin_libraries, mappings, count);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && mappings[end].base == mappings[first].base)
            end++;
        const struct mapping *library = &mappings[first];
        bool is_packaged =
            is_beside(library, libc) || is_beside(library, own) || is_trusted(library);
        const char *cause = is_packaged ? NULL : move_library(library, end - first);
        if (cause)
            log_print(LOG_WARNING,
                      "cannot copy %s into memory: %s; overwriting that file will crash workers, "
                      "so replace it with mv or install",
                      mappings[first].path, cause);
    }
}

/* All of /proc/self/maps, which must not be read while it changes, or NULL. */
static char *read_maps(void)
{
    struct buffer text = {0};
    int maps = open("/proc/self/maps", O_RDONLY | O_CLOEXEC);
    if (maps < 0 || !process_read_all(maps, &text)) {
        log_print(LOG_WARNING, "cannot copy libraries into memory: /proc/self/maps: %s",
                  strerror(errno));
        buffer_free(&text);
    }
    if (maps >= 0)
        close(maps);
    return text.data;
}

static int count_loads(struct dl_phdr_info *object, size_t size, void *loads)
{
    (void)size;
    *(unsigned long long *)loads = object->dlpi_adds;
    return 1;
}

static bool is_off;

void pin_turn_off(void)
{
    is_off = true;
}

void pin_libraries(void)
{
    static unsigned long long pinned_loads;
    unsigned long long loads = 0;
    dl_iterate_phdr(count_loads, &loads);
    if (is_off || loads == pinned_loads || !code_file_is_only_thread())
        return;
    pinned_loads = loads;
    symbols_load();

    char *maps = read_maps();
    struct buffer mappings = {0};
    struct mapping mapping;
    for (char *rest = maps; rest;)
        if (parse_mapping(strsep(&rest, "\n"), &mapping))
            buffer_append(&mappings, &mapping, sizeof mapping);
    move_libraries((struct mapping *)mappings.data, buffer_size(&mappings) / sizeof mapping);
    buffer_free(&mappings);
    free(maps);
}
