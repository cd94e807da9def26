/* A build that leaves things open, as real ones do. The setting `leaves` names one of the `kinds`
 * below, and the job `use` shows what a worker has of it. */
#include <brood/module.h>

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/timerfd.h>
#include <sys/wait.h>
#include <unistd.h>

enum { RECORD = 8 };

static brood_module *self;
static int fds[8], set;
static FILE *stream;
static char *volatile made_by_thread;
static char text[512];

#define SAY(...) snprintf(text + strlen(text), sizeof text - strlen(text), __VA_ARGS__)

static void say_read(int fd, size_t size)
{
    char bytes[64] = "";
    ssize_t got = read(fd, bytes, size);
    SAY("%s ", got < 0 ? strerrorname_np(errno) : got ? bytes : "EOF");
}

/* Two descriptors with one offset, a third with its own, and a file that has no name any more. */
static void leave_files(void)
{
    fds[0] = open("records", O_RDONLY | O_NOFOLLOW);
    fds[1] = fcntl(fds[0], F_DUPFD_CLOEXEC, 0);
    fds[2] = open("records", O_RDONLY);
    fds[3] = fileno(tmpfile());
    lseek(fds[0], RECORD, SEEK_SET);
    dprintf(fds[3], "nameless");
    lseek(fds[3], 4, SEEK_SET);
}

static void use_files(void)
{
    for (int i = 0; i < 4; i++)
        say_read(fds[i], RECORD);
    SAY("%d%d", fcntl(fds[0], F_GETFD), fcntl(fds[1], F_GETFD));
}

static void leave_lock(void)
{
    fds[0] = open("lock", O_WRONLY | O_CREAT | O_APPEND, 0600);
}

static void use_lock(void)
{
    SAY("%s", flock(fds[0], LOCK_EX | LOCK_NB) == 0 ? "locked" : "busy");
}

static void leave_log(void)
{
    stream = fopen("written", brood_setting(self, "mode"));
    fputs("built\n", stream);
}

static void use_log(void)
{
    fputs("job\n", stream);
}

static void leave_forbidden_file(void)
{
    fds[0] = open("forbidden", O_RDWR | O_CREAT, 0);
}

static void leave_connection(void)
{
    struct sockaddr_in server = {AF_INET,
                                 htons((uint16_t)strtol(brood_setting(self, "port"), NULL, 10)),
                                 {htonl(INADDR_LOOPBACK)},
                                 {0}};
    fds[0] = socket(AF_INET, SOCK_STREAM, 0);
    if (connect(fds[0], (struct sockaddr *)&server, sizeof server) < 0)
        brood_fail(self, "cannot connect");
    fds[1] = dup(fds[0]);
}

static void use_connection(void)
{
    say_read(fds[0], 1);
    SAY("%s ", write(fds[1], "x", 1) < 0 ? strerrorname_np(errno) : "sent");
    SAY("%d", setsockopt(fds[0], IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)));
}

/* Each source has one event waiting, which every worker must get for itself. */
static void leave_event_loop(void)
{
    socketpair(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK, 0, &fds[4]);
    if (pipe2(&fds[6], O_NONBLOCK) < 0)
        brood_fail(self, "no pipe");
    fds[0] = fds[4];
    fds[1] = fds[6];
    fds[2] = eventfd(2, EFD_SEMAPHORE | EFD_NONBLOCK);
    fds[3] = timerfd_create(CLOCK_MONOTONIC, 0);
    timerfd_settime(fds[3], 0, &(struct itimerspec){.it_value.tv_nsec = 1}, NULL);
    dprintf(fds[5], "one");
    dprintf(fds[5], "two");
    dprintf(fds[7], "piped");
    set = epoll_create1(0);
    for (unsigned i = 0; i < 4; i++)
        epoll_ctl(set, EPOLL_CTL_ADD, fds[i],
                  &(struct epoll_event){EPOLLIN, {.u64 = 1ULL << (i + 40)}});
}

static uint64_t ready_sources(void)
{
    struct epoll_event events[4];
    uint64_t ready = 0;
    for (int count = epoll_wait(set, events, 4, 0); count > 0;)
        ready |= events[--count].data.u64 >> 40;
    return ready;
}

static void use_event_loop(void)
{
    eventfd_t counts[3] = {0};
    while (!(ready_sources() & 8))
        continue;
    SAY("%lx ", ready_sources());
    say_read(fds[0], 32), say_read(fds[0], 32), say_read(fds[1], 32);
    eventfd_read(fds[2], &counts[0]), eventfd_read(fds[2], &counts[1]),
        eventfd_read(fds[3], &counts[2]);
    SAY("%lu%lu%lu %lx ", counts[0], counts[1], counts[2], ready_sources());
    dprintf(fds[5], "woken");
    SAY("%lx", ready_sources());
}

/* A helper that ends when its socket closes, and one that has turned itself into a daemon. */
static void leave_helpers(void)
{
    socketpair(AF_UNIX, SOCK_STREAM, 0, fds);
    pid_t listener = fork();
    if (listener == 0) {
        close(fds[0]);
        _exit((int)read(fds[1], text, 1));
    }
    close(fds[1]);
    stream = popen("setsid sleep 300 >/dev/null 2>&1 & echo $!", "r");
    if (!fgets(text, sizeof text, stream))
        brood_fail(self, "no helper");
    pclose(stream);
    SAY("%d", listener);
    stream = fopen("helpers", "w");
    fputs(text, stream);
    fclose(stream);
}

static void leave_pipe(void)
{
    stream = popen("cat >piped", "w");
}

static void *wait_for_ever(void *name)
{
    pthread_setname_np(pthread_self(), name);
    made_by_thread = strdup("from the thread");
    for (;;)
        pause();
    return NULL;
}

static void start_thread(void)
{
    pthread_t thread;
    made_by_thread = NULL;
    pthread_create(&thread, NULL, wait_for_ever, (char *)brood_setting(self, "thread"));
    while (!made_by_thread)
        usleep(100);
}

static void leave_thread(void)
{
    leave_helpers();
    start_thread();
}

/* Like a library that gives each child a background thread of its own. */
static void leave_restarting_thread(void)
{
    leave_thread();
    pthread_atfork(NULL, NULL, start_thread);
}

static void use_thread(void)
{
    struct stat tasks;
    stat("/proc/self/task", &tasks);
    SAY("%s, threads: %d", made_by_thread, (int)tasks.st_nlink - 2);
    free(made_by_thread);
    made_by_thread = NULL;
}

static void count_member(void *members)
{
    __atomic_fetch_add((int *)members, 1, __ATOMIC_RELAXED);
}

static void use_openmp(void)
{
    void (*in_parallel)(void (*)(void *), void *, unsigned, unsigned) =
        dlsym(dlopen("libgomp.so.1", RTLD_NOW), "GOMP_parallel");
    int members = 0;
    in_parallel(count_member, &members, 3, 0);
    SAY("%d", members);
}

static void use_openblas(void)
{
    enum { LENGTH = 1 << 20 };
    void *library = dlopen("libopenblas.so.0", RTLD_NOW);
    void (*set_threads)(int) = dlsym(library, "openblas_set_num_threads");
    void (*add)(int, double, const double *, int, double *, int) = dlsym(library, "cblas_daxpy");
    double *terms = calloc(LENGTH, sizeof *terms), *sums = calloc(LENGTH, sizeof *sums);
    terms[LENGTH - 1] = 7;
    set_threads(2);
    add(LENGTH, 6, terms, 1, sums, 1);
    SAY("%g", sums[LENGTH - 1]);
    free(terms);
    free(sums);
}

/* What a job can do to its worker, and a later program must not notice. */
static void use_worker(void)
{
    signal(SIGCHLD, SIG_IGN);
    umask(0777);
    setenv("PATH", "/nowhere", true);
    SAY("%d", chdir("/"));
}

static const struct kind {
    const char *name;
    void (*leave)(void), (*use)(void);
} kinds[] = {
    {"files", leave_files, use_files},
    {"lock", leave_lock, use_lock},
    {"log", leave_log, use_log},
    {"forbidden", leave_forbidden_file, NULL},
    {"connection", leave_connection, use_connection},
    {"event loop", leave_event_loop, use_event_loop},
    {"helpers", leave_helpers, abort},
    {"pipe", leave_pipe, NULL},
    {"thread", leave_thread, use_thread},
    {"restarting thread", leave_restarting_thread, use_thread},
    {"openmp", use_openmp, use_openmp},
    {"openblas", use_openblas, use_openblas},
    {"nothing", NULL, use_worker},
};

static void use(brood_job *job, void *context)
{
    const struct kind *kind = context;
    *text = '\0';
    kind->use();
    brood_reply_text(job, text);
}

int brood_module_build(brood_module *module)
{
    const struct kind *kind = kinds;
    while (strcmp(kind->name, brood_setting(module, "leaves")) != 0)
        kind++;
    self = module;
    if (kind->leave)
        kind->leave();
    brood_register(module, "use", use, (void *)kind);
    return 0;
}
