#include "daemon/worker/sandbox_rules.h"

#include "daemon/crash/capture.h"

#include <errno.h>
#include <fcntl.h>
#include <seccomp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { NAME_SIZE = 32 };

struct rule {
    uint32_t action;
    struct scmp_arg_cmp condition; /* none when `op` is 0 */
    const char *calls;             /* those that this architecture lacks are left out */
};

static const struct rule rules[] = {
    /* Memory. qsort asks sysinfo how much there is. */
    {SCMP_ACT_ALLOW, {0}, "brk munmap mremap mprotect futex futex_time64 sysinfo"},
    /* Mapping a descriptor that the build left open would be a way to write to its file. */
    {SCMP_ACT_ALLOW, {3, SCMP_CMP_MASKED_EQ, MAP_ANONYMOUS, MAP_ANONYMOUS}, "mmap mmap2"},
    /* The two kinds of advice left out take pages of the machine out of service. The one
     * after them installs guard pages. */
    {SCMP_ACT_ALLOW, {2, SCMP_CMP_LT, MADV_HWPOISON, 0}, "madvise"},
    {SCMP_ACT_ALLOW, {2, SCMP_CMP_EQ, MADV_HWPOISON + 2, 0}, "madvise"},
    /* Time and waiting. */
    {SCMP_ACT_ALLOW,
     {0},
     "clock_gettime clock_gettime64 clock_getres gettimeofday time times getrusage nanosleep "
     "clock_nanosleep clock_nanosleep_time64 pause poll ppoll ppoll_time64 sched_yield"},
    /* The process itself. */
    {SCMP_ACT_ALLOW,
     {0},
     "timer_settime timer_settime64 "
     "getpid gettid getcpu getrandom exit exit_group restart_syscall rt_sigaction rt_sigprocmask "
     "rt_sigreturn sigreturn sigaltstack"},
    {SCMP_ACT_ALLOW, {0, SCMP_CMP_EQ, SANDBOX_OWN_PID, 0}, "kill tkill tgkill"},
    {SCMP_ACT_ALLOW,
     {0, SCMP_CMP_EQ, SANDBOX_OWN_SOCKET, 0},
     "send recv sendto recvfrom sendmsg recvmsg"},
    /* A file that comes with a job, whose number sandbox_expect_file keeps the same. */
    {SCMP_ACT_ALLOW, {0, SCMP_CMP_EQ, SANDBOX_OWN_SOCKET, 0}, "dup"},
    {SCMP_ACT_ALLOW, {0, SCMP_CMP_EQ, SANDBOX_OWN_FILE, 0}, "read pread64 lseek _llseek close"},
    {SCMP_ACT_ALLOW, {4, SCMP_CMP_EQ, SANDBOX_OWN_FILE, 0}, "mmap mmap2"},
    /* stdio, which is on /dev/null. The stat calls fail, since they could also be given a path to
       probe, and stdio does without them. */
    {SCMP_ACT_ALLOW, {0, SCMP_CMP_LE, STDERR_FILENO, 0}, "read write writev lseek _llseek"},
    {SCMP_ACT_ERRNO(ENOTTY),
     {0, SCMP_CMP_LE, STDERR_FILENO, 0},
     "ioctl fstat fstat64 newfstatat fstatat64 statx"},
    {0},
};

/* Interpreters look for files at every turn, to print a warning or a traceback, and carry on when
 * they may not. Such calls fail, which users' code sees as an exception that names the path. */
static const struct rule interpreter_rules[] = {
    {SCMP_ACT_ERRNO(EACCES),
     {0},
     "open openat stat stat64 lstat lstat64 access faccessat faccessat2 readlink readlinkat "
     "getcwd"},
    {SCMP_ACT_ERRNO(EACCES),
     {0, SCMP_CMP_GT, STDERR_FILENO, 0},
     "fstat fstat64 newfstatat fstatat64 statx"},
    /* PHP's max_execution_time. */
    {SCMP_ACT_ALLOW, {0}, "setitimer"},
    /* OpenBLAS asks where its memory and its threads may go. */
    {SCMP_ACT_ERRNO(EPERM), {0}, "mbind sched_getaffinity"},
    /* An event loop that was made before the sandbox closed can wait for its timers. */
    {SCMP_ACT_ALLOW, {0}, "epoll_wait epoll_pwait getuid geteuid getgid getegid uname"},
    /* A worker's exit closes the files of its log handlers. */
    {SCMP_ACT_ALLOW, {0, SCMP_CMP_GT, CAPTURE_WRITE_FD, 0}, "close"},
    {SCMP_ACT_ALLOW, {0, SCMP_CMP_EQ, CAPTURE_READ_FD, 0}, "read"},
    {SCMP_ACT_ALLOW, {0, SCMP_CMP_EQ, CAPTURE_WRITE_FD, 0}, "write"},
    {0},
};

#define OPEN_WITH(mask, flags)                                         \
    {SCMP_ACT_ALLOW, {1, SCMP_CMP_MASKED_EQ, mask, flags}, "open"},    \
    {                                                                  \
        SCMP_ACT_ALLOW, {2, SCMP_CMP_MASKED_EQ, mask, flags}, "openat" \
    }

/* With Landlock, which decides about paths. It does not govern chmod, chown, utimes or extended
 * attributes, nor truncation before Linux 6.2, so those stay out. */
static const struct rule file_rules[] = {
    OPEN_WITH(O_TRUNC, 0),
    OPEN_WITH(O_ACCMODE, O_WRONLY),
    OPEN_WITH(O_ACCMODE, O_RDWR),
    {SCMP_ACT_ALLOW,
     {0},
     "creat close dup read readv pread64 write writev pwrite64 lseek _llseek mmap mmap2 ftruncate "
     "fsync fdatasync fadvise64 flock getdents64 getcwd stat stat64 lstat lstat64 fstat fstat64 "
     "newfstatat fstatat64 statx access faccessat faccessat2 readlink readlinkat mkdir mkdirat "
     "rmdir unlink unlinkat rename renameat renameat2"},
    /* Flags and locks. The commands after them could send signals to other processes. */
    {SCMP_ACT_ALLOW, {1, SCMP_CMP_LE, F_SETLKW, 0}, "fcntl fcntl64"},
    {SCMP_ACT_ALLOW, {1, SCMP_CMP_EQ, F_DUPFD_CLOEXEC, 0}, "fcntl fcntl64"},
    /* Libraries try these on their temporary files, and do without. */
    {SCMP_ACT_ERRNO(ENOTTY), {0}, "ioctl"},
    {SCMP_ACT_ERRNO(EPERM), {0}, "chmod fchmod fchmodat"},
    {0},
};

static bool has_word(const char *words, const char *word)
{
    size_t size = strlen(word);
    for (const char *at = words; (at = strstr(at, word)); at += size)
        if ((at == words || at[-1] == ' ') && (!at[size] || at[size] == ' '))
            return true;
    return false;
}

static bool is_file_call(const char *call)
{
    for (const struct rule *rule = file_rules; rule->calls; rule++)
        if (has_word(rule->calls, call))
            return true;
    return false;
}

bool sandbox_rules_come_with_files(const char *call, uint64_t command)
{
    if (has_word("fcntl fcntl64", call))
        return command <= F_SETLKW || command == F_DUPFD_CLOEXEC;
    return is_file_call(call);
}

bool sandbox_rules_list_any(const struct conf_pool *pool, const char *calls)
{
    for (char **call = pool->sandbox_allow; call && *call; call++)
        if (has_word(calls, *call))
            return true;
    return false;
}

/* One call takes its rules from one place: sandbox_allow, or else file_rules, or else the rest. */
static bool is_overruled(const struct conf_pool *pool, const struct rule *table, const char *call)
{
    return pool->sandbox != CONF_SANDBOX_LEARN &&
           (sandbox_rules_list_any(pool, call) ||
            (table != file_rules && conf_sandbox_has_files(pool) && is_file_call(call)));
}

/* These return 0 or a negative errno, as libseccomp does. */
static int add_table(scmp_filter_ctx context, const struct conf_pool *pool,
                     const struct rule *table)
{
    char name[NAME_SIZE];
    int length, error = 0;
    for (const struct rule *rule = table; rule->calls; rule++) {
        uint32_t action = rule->action;
        /* Learning fails no call, and hears of those that look for a file. */
        if (pool->sandbox == CONF_SANDBOX_LEARN && action == SCMP_ACT_ERRNO(EACCES))
            continue;
        if (pool->sandbox == CONF_SANDBOX_LEARN)
            action = SCMP_ACT_ALLOW;
        for (const char *at = rule->calls; !error && sscanf(at, "%31s%n", name, &length) == 1;
             at += length)
            if (!is_overruled(pool, table, name))
                error = seccomp_rule_add_array(context, action, seccomp_syscall_resolve_name(name),
                                               rule->condition.op != 0, &rule->condition);
    }
    return error;
}

static int add_interpreter_rules(scmp_filter_ctx context, const struct conf_pool *pool)
{
    int error = add_table(context, pool, interpreter_rules);
    if (error || is_overruled(pool, interpreter_rules, "lseek"))
        return error;
    /* Flushing a file asks for its position, even when there is nothing to write. */
    return seccomp_rule_add(context, SCMP_ACT_ALLOW, SCMP_SYS(lseek), 2, SCMP_A1(SCMP_CMP_EQ, 0, 0),
                            SCMP_A2(SCMP_CMP_EQ, SEEK_CUR, 0));
}

static int add_settings(scmp_filter_ctx context, const struct conf_pool *pool)
{
    int error = conf_sandbox_has_files(pool) ? add_table(context, pool, file_rules) : 0;
    for (char **call = pool->sandbox_allow; call && *call && !error; call++)
        error = seccomp_rule_add(context, SCMP_ACT_ALLOW, seccomp_syscall_resolve_name(*call), 0);
    return error;
}

/* libseccomp hands a program over only through a descriptor. */
static int export_filter(scmp_filter_ctx context, struct sock_fprog *filter)
{
    int file = memfd_create("brood-sandbox", MFD_CLOEXEC);
    if (file < 0)
        return -errno;
    int error = seccomp_export_bpf(context, file);
    off_t size = lseek(file, 0, SEEK_END);
    if (!error && (size <= 0 || !(filter->filter = malloc((size_t)size)) ||
                   pread(file, filter->filter, (size_t)size, 0) != size))
        error = -errno;
    filter->len = (unsigned short)((size_t)size / sizeof *filter->filter);
    close(file);
    return error;
}

int sandbox_rules_compile(const struct conf_pool *pool, bool has_interpreter,
                          struct sock_fprog *filter)
{
    bool learns = pool->sandbox == CONF_SANDBOX_LEARN;
    scmp_filter_ctx context = seccomp_init(learns ? SCMP_ACT_NOTIFY : SCMP_ACT_TRAP);
    if (!context)
        return -ENOTSUP;
    int error =
        seccomp_attr_set(context, SCMP_FLTATR_ACT_BADARCH, learns ? SCMP_ACT_ALLOW : SCMP_ACT_TRAP);
    if (!error)
        error = add_table(context, pool, rules);
    if (!error && has_interpreter)
        error = add_interpreter_rules(context, pool);
    if (!error && !learns)
        error = add_settings(context, pool);
    if (!error)
        error = export_filter(context, filter);
    seccomp_release(context);
    return error;
}
