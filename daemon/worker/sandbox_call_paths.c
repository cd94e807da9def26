#include "daemon/worker/sandbox_call_paths.h"

#include "daemon/util/elf_file.h"
#include "daemon/util/path.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/uio.h>
#include <unistd.h>

enum { NONE = -1 };

/* Which arguments of a call are its folder, its path and its flags. Without flags it writes. */
static const struct path_call {
    const char *name;
    int folder, path, flags;
} path_calls[] = {
    {"open", NONE, 0, 1},       {"openat", 0, 1, 2},       {"creat", NONE, 0, NONE},
    {"mkdir", NONE, 0, NONE},   {"mkdirat", 0, 1, NONE},   {"rmdir", NONE, 0, NONE},
    {"unlink", NONE, 0, NONE},  {"unlinkat", 0, 1, NONE},  {"rename", NONE, 1, NONE},
    {"renameat", 2, 3, NONE},   {"renameat2", 2, 3, NONE}, {"truncate", NONE, 0, NONE},
    {"symlink", NONE, 1, NONE}, {"symlinkat", 1, 2, NONE},
};

/* Finds the path without links. For a file that is about to be made, that is its folder's. */
static bool resolve(const struct seccomp_notif *call, int folder, uint64_t address, bool writes,
                    char *real)
{
    char given[PATH_MAX] = "", path[PATH_MAX + 64];
    struct iovec here = {given, sizeof given - 1};
    struct iovec there = {(void *)(uintptr_t)address, sizeof given - 1};
    if (process_vm_readv((pid_t)call->pid, &here, 1, &there, 1, 0) <= 0)
        return false;
    if (*given == '/')
        snprintf(path, sizeof path, "%s", given);
    else if (folder == AT_FDCWD)
        snprintf(path, sizeof path, "/proc/%u/cwd/%s", call->pid, given);
    else
        snprintf(path, sizeof path, "/proc/%u/fd/%d/%s", call->pid, folder, given);
    if (!realpath(path, real)) {
        strrchr(path, '/')[1] = '\0';
        if (!writes || !realpath(path, real))
            return false;
    }
    /* The next worker has another number. */
    snprintf(path, sizeof path, "/proc/%d", getpid());
    const char *rest = path_below(real, path);
    if (rest) {
        snprintf(path, sizeof path, "/proc/self%s", rest);
        snprintf(real, PATH_MAX, "%.*s", PATH_MAX - 1, path);
    }
    return true;
}

/* The program that the kernel starts in order to run the one at `path`: the one on its #! line, or
 * its dynamic loader. `runner` has PATH_MAX bytes. */
static bool find_runner(const char *path, char *runner)
{
    int file = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (file < 0)
        return false;
    char line[256] = "";
    bool is_found =
        (pread(file, line, sizeof line - 1, 0) > 0 && sscanf(line, "#! %255s", runner) == 1) ||
        elf_file_find_loader(file, runner, PATH_MAX);
    close(file);
    return is_found;
}

/* The kernel opens the runners without a system call of the job's, but Landlock judges them too. */
static void visit_program(char *path, sandbox_path_visitor *visit)
{
    enum { LONGEST_CHAIN = 7 }; /* five scripts, a program and its loader, as Linux allows */
    char runner[PATH_MAX];
    for (int i = 0; i < LONGEST_CHAIN; i++) {
        visit(path, false);
        if (!find_runner(path, runner) || !realpath(runner, path))
            return;
    }
}

void sandbox_call_paths_each(const struct seccomp_notif *call, const char *name,
                             sandbox_path_visitor *visit)
{
    const __u64 *args = call->data.args;
    char real[PATH_MAX];
    if (strcmp(name, "execve") == 0 && resolve(call, AT_FDCWD, args[0], false, real))
        visit_program(real, visit);
    for (size_t i = 0; i < sizeof path_calls / sizeof *path_calls; i++) {
        const struct path_call *kind = &path_calls[i];
        if (strcmp(name, kind->name) != 0)
            continue;
        bool writes = kind->flags == NONE || (args[kind->flags] & (O_ACCMODE | O_CREAT | O_TRUNC));
        int folder = kind->folder == NONE ? AT_FDCWD : (int)args[kind->folder];
        if (resolve(call, folder, args[kind->path], writes, real))
            visit(real, writes);
    }
}
