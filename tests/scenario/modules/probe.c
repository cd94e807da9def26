/* Jobs that show where they ran, and jobs that misbehave on request.
 *
 * Settings: `data`, a file whose first line is the version that jobs report; `build_gate` and
 * `start_gate`, files without which the build or a worker's start does not go on; `start_fault`, a
 * file that makes workers fail to start; `ballast`, MiB to
 * add to the dataset; `ledger`, a file of counters. Files are in the ini file's folder. */
#include <brood/module.h>

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

enum { MIB = 1 << 20, WORKER_SOCKET = 3 };

static char version[64];
static const char *start_gate, *start_fault;
static char *volatile kept;
static unsigned char *ledger;

static long number(brood_job *job, size_t index)
{
    return index < brood_argc(job) ? strtol(brood_arg(job, index).ptr, NULL, 10) : 0;
}

static void await_file(const char *path)
{
    while (path && access(path, F_OK) != 0)
        usleep(1000);
}

static void append_line(const char *path, const char *line)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_APPEND, 0600);
    dprintf(fd, "%s\n", line);
    close(fd);
}

/* The file `marks` gets the job's first argument, and so counts how often each job has started. */
static void mark(brood_job *job)
{
    append_line("marks", brood_arg(job, 0).ptr);
}

static void job_echo(brood_job *job, void *context)
{
    (void)context;
    brood_reply_string(job, brood_arg(job, 0).ptr, brood_arg(job, 0).len);
}

static void job_pid(brood_job *job, void *context)
{
    (void)context;
    usleep((useconds_t)number(job, 0) * 1000);
    brood_reply_int(job, getpid());
}

/* TAG [MILLISECONDS]: "TAG VERSION" */
static void job_tag(brood_job *job, void *context)
{
    (void)context;
    char text[128];
    if (number(job, 1))
        usleep((useconds_t)number(job, 1) * 1000);
    snprintf(text, sizeof text, "%s %s", brood_arg(job, 0).ptr, version);
    brood_reply_text(job, text);
}

/* TAG [GATE]: the same, marked, and once the file GATE exists. */
static void job_mark(brood_job *job, void *context)
{
    mark(job);
    await_file(brood_arg(job, 1).ptr);
    job_tag(job, context);
}

/* NUMBER [MILLISECONDS]: the status "NUMBER VERSION", counted in that byte of the ledger. */
static void job_count(brood_job *job, void *context)
{
    (void)context;
    char text[128];
    __atomic_fetch_add(&ledger[number(job, 0)], 1, __ATOMIC_RELAXED);
    if (number(job, 1))
        usleep((useconds_t)number(job, 1) * 1000);
    snprintf(text, sizeof text, "%s %s", brood_arg(job, 0).ptr, version);
    brood_reply_status(job, text);
}

static void job_fill(brood_job *job, void *context)
{
    (void)context;
    size_t size = (size_t)number(job, 0);
    char *bytes = memset(malloc(size + 1), 'x', size);
    brood_reply_string(job, bytes, size);
    free(bytes);
}

static void take_memory(size_t mebibytes)
{
    kept = malloc(mebibytes * MIB + 1);
    memset(kept, 1, mebibytes * MIB);
}

static void job_leak(brood_job *job, void *context)
{
    (void)context;
    take_memory((size_t)number(job, 0));
    brood_reply_int(job, getpid());
}

/* Writes to the dataset, and replies with what was there. */
static void job_scribble(brood_job *job, void *dataset)
{
    brood_reply_int(job, (*(int *)dataset)++);
}

static void job_random(brood_job *job, void *context)
{
    (void)context;
    brood_reply_array(job, 2);
    brood_reply_int(job, random());
    brood_reply_int(job, lrand48());
}

static void job_log(brood_job *job, void *context)
{
    (void)context;
    brood_log(BROOD_INFO, "%s", brood_arg(job, 0).ptr);
    printf("%s\n", brood_arg(job, 0).ptr);
    brood_reply_null(job);
}

/* PATH: 0 if it can be opened, else the errno. */
static void job_open(brood_job *job, void *context)
{
    (void)context;
    int fd = open(brood_arg(job, 0).ptr, O_RDONLY);
    brood_reply_int(job, fd < 0 ? errno : 0);
    if (fd >= 0)
        close(fd);
}

static void job_descriptors(brood_job *job, void *context)
{
    (void)context;
    char text[4096] = "";
    for (int fd = 0, size = 0; fd < 512; fd++)
        if (fcntl(fd, F_GETFD) >= 0)
            size += sprintf(text + size, "%d ", fd);
    brood_reply_text(job, text);
}

/* MILLISECONDS: what a sleep of that length returns. */
static void job_sleep(brood_job *job, void *context)
{
    (void)context;
    brood_reply_int(job, usleep((useconds_t)number(job, 0) * 1000));
}

static void note_pid(const char *path)
{
    char pid[16];
    snprintf(pid, sizeof pid, "%d", getpid());
    append_line(path, pid);
}

/* Leaves a child, and a grandchild that has left the session, whose pids go to `pids`. */
static void leave_descendants(void)
{
    for (int escapes = 0; escapes < 2; escapes++) {
        if (fork() != 0)
            continue;
        if (escapes && (setsid() < 0 || fork() != 0))
            _exit(0);
        note_pid("pids");
        sleep(120);
        _exit(0);
    }
}

/* Overwrites `size` bytes of the mapping that the worker shares with the broker. */
static void trample(size_t offset, size_t size, unsigned seed)
{
    char line[512];
    FILE *maps = fopen("/proc/self/maps", "re");
    while (fgets(line, sizeof line, maps) && !strstr(line, "brood-channel"))
        continue;
    fclose(maps);
    volatile char *channel = (char *)strtoul(line, NULL, 16);
    for (size_t i = 0; i < size; i++)
        channel[offset + i] = (char)(seed ? rand_r(&seed) : 0);
}

static void babble(size_t size, unsigned seed)
{
    char bytes[4096];
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = (char)rand_r(&seed);
    send(WORKER_SOCKET, bytes, size % sizeof bytes, 0);
}

/* TAG KIND [NUMBER...] */
static void job_bad(brood_job *job, void *context)
{
    const char *kind = brood_arg(job, 1).ptr;
    mark(job);
    if (strcmp(kind, "descendants") == 0)
        leave_descendants();
    if (strcmp(kind, "segfault") == 0)
        raise(SIGSEGV);
    if (strcmp(kind, "abort") == 0)
        abort();
    if (strcmp(kind, "exit") == 0)
        exit(3);
    if (strcmp(kind, "double-free") == 0) {
        kept = malloc(24);
        free(kept);
        free(kept); /* NOLINT(clang-analyzer-unix.Malloc): the fault under test */
    }
    while (strcmp(kind, "hog") == 0)
        take_memory(1);
    if (strcmp(kind, "close") == 0)
        close(WORKER_SOCKET);
    if (strcmp(kind, "babble") == 0)
        babble((size_t)number(job, 2), (unsigned)number(job, 3));
    if (strcmp(kind, "trample") == 0) {
        note_pid("tramplers");
        trample((size_t)number(job, 2), (size_t)number(job, 3), (unsigned)number(job, 4));
        job_echo(job, context);
        return;
    }
    signal(SIGTERM, SIG_IGN);
    for (;;)
        pause();
}

static int on_start(brood_module *module, void *context)
{
    (void)context;
    await_file(start_gate);
    return start_fault && access(start_fault, F_OK) == 0 ? brood_fail(module, "told to fail") : 0;
}

static void map_ledger(const char *path)
{
    int fd = path ? open(path, O_RDWR) : -1;
    if (fd < 0)
        return;
    ledger = mmap(NULL, (size_t)lseek(fd, 0, SEEK_END), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    close(fd);
}

static void *idle(void *context)
{
    pause();
    return context;
}

int brood_module_build(brood_module *module)
{
    static const struct {
        const char *name;
        brood_job_fn *run;
    } jobs[] = {
        {"say", job_echo},
        {"pid", job_pid},
        {"tag", job_tag},
        {"mark", job_mark},
        {"fill", job_fill},
        {"leak", job_leak},
        {"random", job_random},
        {"log", job_log},
        {"open", job_open},
        {"sleep", job_sleep},
        {"bad", job_bad},
        {"scribble", job_scribble},
        {"descriptors", job_descriptors},
        {"count", job_count},
    };
    int *counter = calloc(1, sizeof *counter);
    for (size_t i = 0; i < sizeof jobs / sizeof *jobs; i++)
        brood_register(module, jobs[i].name, jobs[i].run, counter);

    const char *data = brood_setting(module, "data"), *ballast = brood_setting(module, "ballast");
    FILE *file = data ? fopen(data, "re") : NULL;
    if (data && (!file || fscanf(file, "%63s", version) != 1 || fclose(file) != 0))
        return brood_fail(module, "cannot read %s", data);
    if (strcmp(version, "crash") == 0)
        raise(SIGSEGV);
    if (strcmp(version, "fail") == 0)
        return brood_fail(module, "the data says to fail");
    if (strcmp(version, "thread") == 0)
        pthread_create(&(pthread_t){0}, NULL, idle, NULL);
    map_ledger(brood_setting(module, "ledger"));
    take_memory(ballast ? strtoul(ballast, NULL, 10) : 0);
    await_file(brood_setting(module, "build_gate"));

    start_gate = brood_setting(module, "start_gate");
    start_fault = brood_setting(module, "start_fault");
    brood_on_worker_start(module, on_start, NULL);
    return 0;
}
