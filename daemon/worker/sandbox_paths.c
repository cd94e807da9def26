#include "daemon/worker/sandbox_paths.h"

#include "daemon/crash/capture.h"
#include "daemon/runtimes/build.h"
#include "daemon/runtimes/interpreter.h"
#include "daemon/util/open_files.h"
#include "daemon/util/process.h"
#include "daemon/worker/sandbox_rules.h"
#include "daemon/worker/scratch.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/landlock.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Older headers lack the rights that came with versions 2 and 3 of Landlock. */
enum { RIGHT_REFER = 1 << 13, RIGHT_TRUNCATE = 1 << 14 };

enum {
    READ_FILE = LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_EXECUTE,
    READ_FOLDER = READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR,
    SCRATCH = LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR |
              LANDLOCK_ACCESS_FS_WRITE_FILE | LANDLOCK_ACCESS_FS_MAKE_REG |
              LANDLOCK_ACCESS_FS_MAKE_DIR | LANDLOCK_ACCESS_FS_MAKE_SYM |
              LANDLOCK_ACCESS_FS_REMOVE_FILE | LANDLOCK_ACCESS_FS_REMOVE_DIR | RIGHT_REFER |
              RIGHT_TRUNCATE,
};

enum { THREAD_EXIT_MS = 100 };

static uint64_t known_rights;

static bool needs_landlock(const struct conf_pool *pool)
{
    return conf_sandbox_has_files(pool) ||
           sandbox_rules_list_any(pool, "open openat openat2 creat truncate mkdir mkdirat rmdir "
                                        "unlink unlinkat rename renameat renameat2 link linkat "
                                        "symlink symlinkat mknod mknodat execve execveat");
}

bool sandbox_paths_check(const struct conf_pool *pool)
{
    if (!needs_landlock(pool))
        return true;
    long version = syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);
    if (version < 0)
        return build_fail("the sandbox of [pool:%s] needs Landlock for its files, and cannot have "
                          "it: %s. That takes Linux 5.13 with landlock in its lsm= list, and no "
                          "filter that forbids the landlock_* system calls",
                          pool->name, strerror(errno));
    known_rights =
        (RIGHT_REFER - 1) | (version >= 2 ? RIGHT_REFER : 0) | (version >= 3 ? RIGHT_TRUNCATE : 0);
    for (char **path = pool->sandbox_read; path && *path; path++)
        if (access(*path, F_OK) < 0)
            return build_fail("\"sandbox_read\" in [pool:%s] lists %s: %s", pool->name, *path,
                              strerror(errno));
    return true;
}

static bool grant(int ruleset, const char *path, uint64_t folder_rights, uint64_t file_rights)
{
    int fd = open(path, O_PATH | O_CLOEXEC);
    struct stat status;
    bool is_granted = fd >= 0 && fstat(fd, &status) == 0;
    if (is_granted) {
        struct landlock_path_beneath_attr rule = {
            (S_ISDIR(status.st_mode) ? folder_rights : file_rights) & known_rights, fd};
        is_granted =
            syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0) == 0;
    }
    if (!is_granted)
        build_fail("cannot let the sandbox use %s: %s", path, strerror(errno));
    if (fd >= 0)
        close(fd);
    return is_granted;
}

/* Replaces a descriptor that can be written to. A regular file that could also be read stays
 * readable at its position. Any other descriptor keeps its number, but no longer leads anywhere. */
static bool stop_writing(int fd, void *unused)
{
    (void)unused;
    if (fd <= (interpreter_is_present() ? CAPTURE_WRITE_FD : PROCESS_SOCKET_FD))
        return true;
    struct stat status;
    int mode = fcntl(fd, F_GETFL) & O_ACCMODE;
    /* An epoll or an eventfd has no type, and leads nowhere. */
    if (mode == O_RDONLY || fstat(fd, &status) < 0 || !(status.st_mode & S_IFMT))
        return true;
    bool is_readable = S_ISREG(status.st_mode) && mode == O_RDWR;
    int other = is_readable ? open_files_reopen(fd, O_RDONLY) : open("/", O_PATH | O_CLOEXEC);
    if (other < 0)
        return false;
    lseek(other, lseek(fd, 0, SEEK_CUR), SEEK_SET);
    bool is_replaced = dup3(other, fd, O_CLOEXEC) == fd;
    close(other);
    return is_replaced;
}

/* Landlock judges a file when it is opened, so it would let a job write to any that is open now. */
static bool stop_writing_to_open_files(void)
{
    return open_files_each(stop_writing, NULL) ||
           build_fail("cannot close the sandbox on the files that are open: %s", strerror(errno));
}

/* Landlock binds only the calling thread, so no other may be running. The kernel goes on counting a
 * thread for a moment after it has been joined, so this waits a little.
 */
static bool check_is_alone(void)
{
    for (int waited = 0; waited < THREAD_EXIT_MS; waited++, usleep(1000))
        if (process_find_number(process_read_text("/proc/self/status"), "Threads:") == 1)
            return true;
    return build_fail("a start hook or a library has left a thread running, whose files the "
                      "sandbox could not restrict; start it in a job, with sandbox_allow");
}

bool sandbox_paths_restrict(const struct conf_pool *pool)
{
    if (!needs_landlock(pool))
        return true;
    bool keeps_writing = !conf_sandbox_has_files(pool) ||
                         sandbox_rules_list_any(pool, "write writev pwrite64 sendto sendmsg");
    if (!check_is_alone() || (!keeps_writing && !stop_writing_to_open_files()))
        return false;
    struct landlock_ruleset_attr handled = {.handled_access_fs = known_rights};
    int ruleset = (int)syscall(SYS_landlock_create_ruleset, &handled, sizeof handled, 0);
    if (ruleset < 0)
        return build_fail("cannot make the sandbox's Landlock rules: %s", strerror(errno));
    bool is_done = grant(ruleset, "/dev/null", 0, READ_FILE | LANDLOCK_ACCESS_FS_WRITE_FILE) &&
                   (!scratch_path() || grant(ruleset, scratch_path(), SCRATCH, 0));
    for (char **path = pool->sandbox_read; is_done && path && *path; path++)
        is_done = grant(ruleset, *path, READ_FOLDER, READ_FILE);
    if (is_done && syscall(SYS_landlock_restrict_self, ruleset, 0) < 0)
        is_done = build_fail("cannot apply the sandbox's Landlock rules: %s", strerror(errno));
    close(ruleset);
    return is_done;
}
