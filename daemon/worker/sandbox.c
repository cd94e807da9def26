#include "daemon/worker/sandbox.h"

#include "daemon/crash/capture.h"
#include "daemon/runtimes/build.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <seccomp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { MAX_INSTRUCTIONS = 512, NAMED_CALLS = 512, NAME_SIZE = 32 };

/* The filter is compiled once with these in place of what only a worker knows. */
enum { OWN_PID = 0x7ffffff1, OWN_SOCKET = 0x7ffffff2, OWN_FILE = 0x7ffffff3 };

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
     "getpid gettid getcpu getrandom exit exit_group restart_syscall rt_sigaction rt_sigprocmask "
     "rt_sigreturn sigreturn sigaltstack"},
    {SCMP_ACT_ALLOW, {0, SCMP_CMP_EQ, OWN_PID, 0}, "kill tkill tgkill"},
    {SCMP_ACT_ALLOW, {0, SCMP_CMP_EQ, OWN_SOCKET, 0}, "send recv sendto recvfrom sendmsg recvmsg"},
    /* A file that comes with a job. Nothing else can open one, so it gets the lowest free number.
     */
    {SCMP_ACT_ALLOW, {0, SCMP_CMP_EQ, OWN_FILE, 0}, "read pread64 lseek _llseek close"},
    /* stdio, on /dev/null. It does without the last group, through which a path could be probed. */
    {SCMP_ACT_ALLOW, {0, SCMP_CMP_LE, STDERR_FILENO, 0}, "read write writev lseek _llseek"},
    {SCMP_ACT_ERRNO(ENOTTY),
     {0, SCMP_CMP_LE, STDERR_FILENO, 0},
     "ioctl fstat fstat64 newfstatat fstatat64 statx"},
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
    /* OpenBLAS asks where its memory and its threads may go. */
    {SCMP_ACT_ERRNO(EPERM), {0}, "mbind sched_getaffinity"},
    /* An event loop that was made before the sandbox closed can wait for its timers. */
    {SCMP_ACT_ALLOW, {0}, "epoll_wait epoll_pwait getuid geteuid getgid getegid uname"},
    /* A worker's exit closes the files of its log handlers. */
    {SCMP_ACT_ALLOW, {0, SCMP_CMP_GT, CAPTURE_WRITE_FD, 0}, "close"},
    {SCMP_ACT_ALLOW, {0, SCMP_CMP_EQ, CAPTURE_READ_FD, 0}, "read"},
    {SCMP_ACT_ALLOW, {0, SCMP_CMP_EQ, CAPTURE_WRITE_FD, 0}, "write"},
};

static struct sock_filter filter[MAX_INSTRUCTIONS];
static unsigned short filter_length;
static char names[NAMED_CALLS][NAME_SIZE];

/* These return 0 or a negative errno, as libseccomp does. */
static int add_rule(scmp_filter_ctx context, const struct rule *rule)
{
    char name[NAME_SIZE];
    int length;
    for (const char *at = rule->calls; sscanf(at, "%31s%n", name, &length) == 1; at += length) {
        int number = seccomp_syscall_resolve_name(name);
        if (number == __NR_SCMP_ERROR)
            return -ENOSYS;
        int error = seccomp_rule_add_array(context, rule->action, number, rule->condition.op != 0,
                                           &rule->condition);
        if (error)
            return error;
    }
    return 0;
}

static int add_interpreter_rules(scmp_filter_ctx context)
{
    /* Flushing a file asks for its position, even when there is nothing to write. */
    int error = seccomp_rule_add(context, SCMP_ACT_ALLOW, SCMP_SYS(lseek), 2,
                                 SCMP_A1(SCMP_CMP_EQ, 0, 0), SCMP_A2(SCMP_CMP_EQ, SEEK_CUR, 0));
    for (size_t i = 0; i < sizeof interpreter_rules / sizeof *rules && !error; i++)
        error = add_rule(context, &interpreter_rules[i]);
    return error;
}

/* libseccomp hands a program over only through a descriptor. */
static int export_filter(scmp_filter_ctx context)
{
    int file = memfd_create("brood-sandbox", MFD_CLOEXEC);
    if (file < 0)
        return -errno;
    int error = seccomp_export_bpf(context, file);
    if (!error) {
        ssize_t size = pread(file, filter, sizeof filter, 0);
        if (size < 0 || (size_t)size == sizeof filter)
            error = size < 0 ? -errno : -E2BIG;
        else
            filter_length = (unsigned short)((size_t)size / sizeof *filter);
    }
    close(file);
    return error;
}

static int compile(bool has_interpreter)
{
    scmp_filter_ctx context = seccomp_init(SCMP_ACT_TRAP);
    if (!context)
        return -ENOTSUP;
    int error = seccomp_attr_set(context, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_TRAP);
    for (size_t i = 0; i < sizeof rules / sizeof *rules && !error; i++)
        error = add_rule(context, &rules[i]);
    if (has_interpreter && !error)
        error = add_interpreter_rules(context);
    if (!error)
        error = export_filter(context);
    seccomp_release(context);
    return error;
}

bool sandbox_prepare(bool has_interpreter)
{
    int error = compile(has_interpreter);
    if (error)
        return build_fail("cannot compile the sandbox's filter: %s", strerror(-error));
    for (int number = 0; number < NAMED_CALLS; number++) {
        char *name = seccomp_syscall_resolve_num_arch(SCMP_ARCH_NATIVE, number);
        if (name)
            snprintf(names[number], NAME_SIZE, "%s", name);
        else
            snprintf(names[number], NAME_SIZE, "number %d", number);
        free(name);
    }
    /* Without TZ, glibc looks at the zone's file again in each mktime and localtime. */
    setenv("TZ", ":/etc/localtime", false);
    tzset();
    return true;
}

bool sandbox_enter(int socket)
{
    struct sock_filter own[MAX_INSTRUCTIONS];
    uint32_t pid = (uint32_t)getpid();
    int lowest_free = dup(socket);
    close(lowest_free);
    for (size_t i = 0; i < filter_length; i++) {
        own[i] = filter[i];
        if (own[i].k == OWN_PID)
            own[i].k = pid;
        else if (own[i].k == OWN_SOCKET)
            own[i].k = (uint32_t)socket;
        else if (own[i].k == OWN_FILE)
            own[i].k = (uint32_t)lowest_free;
    }

    struct sock_fprog program = {filter_length, own};
    long result = prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L);
    if (result == 0)
        result = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &program);
    if (result != 0)
        return build_fail("cannot enter the sandbox: %s",
                          result < 0 ? strerror(errno) : "a thread has a filter of its own");
    return true;
}

const char *sandbox_call_name(int number)
{
    return number >= 0 && number < NAMED_CALLS && names[number][0] ? names[number] : "unknown";
}
