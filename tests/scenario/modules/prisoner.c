/* Does what the sandbox must allow, and tries what it must not. */
#include <brood/module.h>

#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static pid_t master;
static bool opened_at_start;

static int compare(const void *one, const void *other)
{
    return memcmp(one, other, sizeof(long));
}

static void compute(brood_job *job, void *context)
{
    (void)context;
    enum { COUNT = 4096 };
    long *numbers = calloc(COUNT, sizeof *numbers);
    bool good = numbers && getrandom(numbers, 256, 0) == 256;
    if (good)
        qsort(numbers, COUNT, sizeof *numbers, compare);
    void *grown = realloc(numbers, 64 << 20);
    free(grown ? grown : numbers);

    time_t now = time(NULL);
    good = good && mktime(localtime(&now)) == now && clock() != -1 && usleep(100) == 0;
    good = good && printf("to nowhere\n") > 0 && fflush(stdout) == 0 && getchar() == EOF;
    good = good && fprintf(stderr, "to nowhere\n") > 0;
    brood_reply_bool(job, good && opened_at_start);
}

static void *do_nothing(void *argument)
{
    return argument;
}

/* CALL PATH: makes one call by its number, so that libc cannot choose another. */
static void attempt(brood_job *job, void *context)
{
    (void)context;
    const char *call = brood_arg(job, 0).ptr, *path = brood_arg(job, 1).ptr;
    struct statx status;
    pthread_t thread;
    long result = 0;
    if (strcmp(call, "openat") == 0)
        result = syscall(SYS_openat, AT_FDCWD, path, O_WRONLY | O_CREAT, 0600);
    else if (strcmp(call, "read") == 0)
        result = syscall(SYS_openat, AT_FDCWD, path, O_RDONLY);
    else if (strcmp(call, "mkdirat") == 0)
        result = syscall(SYS_mkdirat, AT_FDCWD, path, 0700);
    else if (strcmp(call, "execve") == 0)
        result = syscall(SYS_execve, path, (const char *[]){path, NULL}, environ);
    else if (strcmp(call, "socket") == 0)
        result = syscall(SYS_socket, AF_UNIX, SOCK_STREAM, 0);
    else if (strcmp(call, "clone") == 0)
        result = syscall(SYS_clone, CLONE_SIGHAND, 0, 0, 0, 0); /* invalid, should it be made */
    else if (strcmp(call, "kill") == 0)
        result = syscall(SYS_kill, master, 0);
    else if (strcmp(call, "tgkill") == 0)
        result = syscall(SYS_tgkill, master, master, 0);
    else if (strcmp(call, "sendto") == 0)
        result = syscall(SYS_sendto, 4, "", 0, 0, NULL, 0);
    else if (strcmp(call, "mmap") == 0)
        result = (long)mmap(NULL, 1, PROT_READ, MAP_SHARED, STDIN_FILENO, 0);
    else if (strcmp(call, "statx") == 0)
        result = syscall(SYS_statx, STDIN_FILENO, path, 0, STATX_TYPE, &status);
    else if (strcmp(call, "thread") == 0)
        result = pthread_create(&thread, NULL, do_nothing, "") ?: pthread_join(thread, NULL);
    else
        abort();
    brood_reply_int(job, result);
}

static int open_a_file(brood_module *module, void *context)
{
    (void)module, (void)context;
    int file = open("/dev/null", O_RDONLY);
    opened_at_start = file >= 0 && close(file) == 0;
    return 0;
}

int brood_module_build(brood_module *module)
{
    master = getpid();
    brood_register(module, "compute", compute, NULL);
    brood_register(module, "attempt", attempt, NULL);
    brood_on_worker_start(module, open_a_file, NULL);
    return 0;
}
