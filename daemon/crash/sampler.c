#include "daemon/crash/sampler.h"

#include "daemon/crash/capture.h"
#include "daemon/crash/report.h"
#include "daemon/crash/stack.h"
#include "daemon/util/clock.h"
#include "daemon/util/log.h"
#include "daemon/util/process.h"
#include "daemon/util/thread.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

enum { SECOND_NS = 1000000000, LOOK_NS = 20000000, LOOKS_BEFORE_NOTE = 5 };

_Atomic uint64_t sampler_began_ns;

static uint64_t limit_ns;
static bool is_sandboxed;
static clockid_t cpu_clock; /* of the main thread */
static timer_t timer;
static sem_t has_started;
static uintptr_t waiting_sp, waiting_pc;

/* Returns whether the job is slow and the calling thread is the one to log it. The main thread and
 * the watching thread may both try. */
static bool claim(uint64_t began)
{
    return began && clock_ns() - began >= limit_ns &&
           atomic_compare_exchange_strong(&sampler_began_ns, &began, 0);
}

static bool log_language_stack(void)
{
    const struct job_type *type = report_running_job;
    if (!type || !type->log_stack)
        return capture_log_stack(LOG_WARNING);
    type->log_stack(type->context);
    return true;
}

/* The unwinder goes on from a signal's context, so it is shown the main thread's registers. */
static void log_waiting_stack(ucontext_t *context)
{
#ifdef __x86_64__
    mcontext_t own = context->uc_mcontext;
    context->uc_mcontext.gregs[REG_RSP] = (greg_t)waiting_sp;
    context->uc_mcontext.gregs[REG_RIP] = (greg_t)waiting_pc;
    context->uc_mcontext.gregs[REG_RBP] = 0;
    stack_log_part(LOG_WARNING);
    context->uc_mcontext = own;
#else
    (void)context;
#endif
}

static void on_signal(int number, siginfo_t *info, void *context)
{
    (void)number;
    int error = errno;
    if (info->si_code != SI_TIMER)
        log_waiting_stack(context);
    else if (claim(sampler_began_ns) && !log_language_stack())
        stack_log(LOG_WARNING);
    errno = error;
}

/* Reads the stack pointer and the program counter of the main thread while it is blocked. They end
 * the line in /proc, unless that says "running". */
static bool find_waiting_registers(void)
{
    char path[64], line[256] = "";
    snprintf(path, sizeof path, "/proc/self/task/%d/syscall", getpid());
    int fd = is_sandboxed ? -1 : open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    char *pc = read(fd, line, sizeof line - 1) > 0 ? strrchr(line, ' ') : NULL;
    close(fd);
    const char *sp = pc ? memrchr(line, ' ', (size_t)(pc - line)) : NULL;
    if (!sp)
        return false;
    waiting_sp = strtoull(sp, NULL, 16);
    waiting_pc = strtoull(pc, NULL, 16);
    return true;
}

static void sleep_for(uint64_t ns)
{
    nanosleep(&(struct timespec){(time_t)(ns / SECOND_NS), (long)(ns % SECOND_NS)}, NULL);
}

static uint64_t cpu_ns(void)
{
    struct timespec used;
    clock_gettime(cpu_clock, &used);
    return (uint64_t)used.tv_sec * SECOND_NS + (uint64_t)used.tv_nsec;
}

/* If no stack is found, the job is left for the timer and for the next look. */
static void log_waiting_job(uint64_t began)
{
    if (!claim(began) || log_language_stack())
        return;
    if (find_waiting_registers())
        raise(PROCESS_STACK_SIGNAL);
    else if (report_running_job)
        atomic_compare_exchange_strong(&sampler_began_ns, &(uint64_t){0}, began);
}

static void sample(uint64_t began)
{
    /* A timer that had expired by the time it was set would be raised at once, by this thread. */
    timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = LOOK_NS / 20}, NULL);
    for (int idle_looks = 0; sampler_began_ns == began;) {
        uint64_t before = cpu_ns();
        sleep_for(LOOK_NS);
        if (cpu_ns() - before > LOOK_NS / 4)
            continue;
        log_waiting_job(began);
        if (sampler_began_ns == began && ++idle_looks == LOOKS_BEFORE_NOTE)
            log_print(LOG_WARNING, "  the job waits; its C stack can then be read only with "
                                   "dumpable = yes, and outside the sandbox");
    }
}

static void *watch(void *unused)
{
    sem_post(&has_started);
    for (;;) {
        uint64_t began = sampler_began_ns, age = began ? clock_ns() - began : 0;
        if (age < limit_ns)
            sleep_for(limit_ns - age);
        else
            sample(began);
    }
    return unused;
}

void sampler_start(const struct conf_pool *pool)
{
    if (!pool->slow_job || limit_ns)
        return;
    limit_ns = (uint64_t)(pool->slow_job * SECOND_NS) + 1;
    is_sandboxed = pool->sandbox;
    struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_RESTART};
    sigaction(PROCESS_STACK_SIGNAL, &action, NULL);
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = PROCESS_STACK_SIGNAL};
    event._sigev_un._tid = gettid();
    sem_init(&has_started, false, 0);
    pthread_getcpuclockid(pthread_self(), &cpu_clock);

    pthread_t thread;
    int error = timer_create(cpu_clock, &event, &timer) < 0
                    ? errno
                    : thread_start(&thread, watch, NULL, PROCESS_STACK_SIGNAL);
    if (error)
        log_print(LOG_WARNING, "cannot watch for slow jobs: %s", strerror(error));
    else /* A thread's start makes calls that the sandbox forbids. */
        TEMP_FAILURE_RETRY(sem_wait(&has_started));
}
