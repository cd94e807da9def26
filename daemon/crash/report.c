#include "daemon/crash/report.h"

#include "allocator/heap.h"
#include "daemon/crash/capture.h"
#include "daemon/crash/stack.h"
#include "daemon/runtimes/error_log.h"
#include "daemon/util/log.h"
#include "daemon/util/process.h"
#include "daemon/worker/system_calls.h"
#include "ipc/message.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

const struct job_type *volatile report_running_job;

/* A process that a job or a build forks inherits the handlers, but does not speak for its parent.
 */
static pid_t reporter;
static bool is_worker;

static void send_log(int priority, const char *text)
{
    struct message message = {.type = MESSAGE_LOG,
                              .log = {(uint64_t)priority, error_log_next_part()}};
    message_send(PROCESS_SOCKET_FD, message, text, NULL);
}

static void send_cause(const char *cause, bool heap_is_corrupt)
{
    struct message message = {.type = MESSAGE_FAILED, .failed.heap_is_corrupt = heap_is_corrupt};
    if (getpid() == reporter)
        message_send(PROCESS_SOCKET_FD, message, cause, NULL);
    else if (*cause)
        send_log(LOG_ERR, cause);
}

static void on_corruption(const char *line)
{
    send_cause(line, true);
}

static void on_crash(int number, siginfo_t *info, void *context)
{
    (void)context;
    char cause[128] = "";
    /* The job may have failed before it crashed, and the broker may be leaving that error out of
     * the log. Ending the error here keeps the stack from being left out with it.
     */
    error_log_leave(NULL, 0);
    if (number == SIGSYS && info->si_code > 0)
        snprintf(cause, sizeof cause, "the sandbox forbids the system call %s",
                 system_calls_name(info->si_syscall));
    send_cause(cause, false);
    if (getpid() == reporter)
        capture_log_stack(LOG_ERR);
    if (is_worker && getpid() == reporter)
        stack_log(LOG_ERR);
    /* SA_RESETHAND has restored the default action, which follows the handler's return. */
    raise(number);
}

static void on_last_stack(int number)
{
    (void)number;
    error_log_leave(NULL, 0);
    capture_log_stack(LOG_ERR);
    raise(SIGKILL);
}

/* C code that calls exit ends the process as surely as a crash does. */
static void on_exit_called(void)
{
    if (getpid() == reporter)
        capture_log_stack(LOG_ERR);
}

void report_install(void)
{
    static const int crashes[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP, SIGSYS};
    static char spare_stack[128 << 10]; /* for a job that overflows its own */
    sigaltstack(&(stack_t){.ss_sp = spare_stack, .ss_size = sizeof spare_stack}, NULL);
    struct sigaction action = {.sa_sigaction = on_crash,
                               .sa_flags = (int)(SA_SIGINFO | SA_ONSTACK | SA_RESETHAND)};
    for (size_t i = 0; i < sizeof crashes / sizeof *crashes; i++)
        sigaction(crashes[i], &action, NULL);
    action = (struct sigaction){.sa_handler = on_last_stack, .sa_flags = SA_ONSTACK};
    sigaction(PROCESS_LAST_STACK_SIGNAL, &action, NULL);
    atexit(on_exit_called);

    reporter = getpid();
    log_redirect(send_log);
    heap_on_corruption(on_corruption);
}

void report_as_worker(void)
{
    reporter = getpid();
    is_worker = true;
}

void report_fatal(const char *cause)
{
    if (reporter)
        send_cause(cause, false);
    else
        log_print(LOG_ERR, "%s", cause);
    _exit(1);
}
