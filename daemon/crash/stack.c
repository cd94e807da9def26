#include "daemon/crash/stack.h"

#include "daemon/crash/symbols.h"
#include "daemon/util/log.h"

#include <inttypes.h>
#include <setjmp.h>
#include <signal.h>
#include <unwind.h>

struct trace {
    int priority;
    bool interrupted; /* the frames of the signal handler have been passed */
    bool finished;
    uintptr_t inner, outer; /* as stack_log_between has them, or 0 */
    size_t count;
    uintptr_t frames[STACK_MAX_FRAMES];
};

static _Thread_local sigjmp_buf *escape;

static void abandon(int signal)
{
    (void)signal;
    /* Another thread's fault comes again, until its own handler is back. */
    if (escape)
        siglongjmp(*escape, 1);
}

void stack_inspect(void (*inspect)(void *context), void *context)
{
    struct sigaction guard = {.sa_handler = abandon, .sa_flags = SA_ONSTACK};
    struct sigaction on_segv, on_bus;
    sigset_t all_but_faults, mask;
    sigfillset(&all_but_faults);
    sigdelset(&all_but_faults, SIGSEGV);
    sigdelset(&all_but_faults, SIGBUS);
    sigprocmask(SIG_SETMASK, &all_but_faults, &mask);
    sigaction(SIGSEGV, &guard, &on_segv);
    sigaction(SIGBUS, &guard, &on_bus);

    sigjmp_buf here;
    escape = &here;
    if (sigsetjmp(here, false) == 0)
        inspect(context);
    escape = NULL;

    sigaction(SIGSEGV, &on_segv, NULL);
    sigaction(SIGBUS, &on_bus, NULL);
    sigprocmask(SIG_SETMASK, &mask, NULL);
}

static _Unwind_Reason_Code add_frame(struct _Unwind_Context *frame, void *context)
{
    struct trace *trace = context;
    int interrupted = 0;
    uintptr_t address = _Unwind_GetIPInfo(frame, &interrupted);
    if (trace->outer && _Unwind_GetCFA(frame) > trace->outer) {
        trace->count -= trace->count > 0;
        return _URC_END_OF_STACK;
    }
    if (trace->inner && address == trace->inner)
        trace->inner = trace->count = 0;
    if (interrupted && !trace->interrupted) {
        trace->interrupted = true;
        trace->count = 0;
    }
    /* A return address is one past its call, which may be the last thing in its function. */
    if (address || interrupted)
        trace->frames[trace->count++] = interrupted ? address : address - 1;
    return trace->count < STACK_MAX_FRAMES ? _URC_NO_REASON : _URC_END_OF_STACK;
}

static void unwind(void *context)
{
    struct trace *trace = context;
    _Unwind_Backtrace(add_frame, trace);
    trace->finished = true;
}

static void log_frames(void *context)
{
    const struct trace *trace = context;
    for (size_t i = 0; i < trace->count; i++) {
        struct symbols_place place = symbols_find(trace->frames[i]);
        log_print(trace->priority, "  #%zu %s (%s%s0x%" PRIxPTR ")", i,
                  place.function ? place.function : "?", place.file ? place.file : "",
                  place.file ? "+" : "", place.offset);
    }
}

void stack_prepare(void)
{
    symbols_load();
    /* The unwinder sets itself up on its first use, which must not be in a signal handler. */
    unwind(&(struct trace){0});
}

bool stack_log_part(int priority)
{
    struct trace trace = {.priority = priority};
    stack_inspect(unwind, &trace);
    if (trace.finished || trace.interrupted)
        stack_inspect(log_frames, &trace);
    return trace.finished;
}

void stack_log(int priority)
{
    if (!stack_log_part(priority))
        log_print(priority, "  the stack leads to an address that holds no code");
}

void stack_log_between(int priority, const void *inner, const void *outer)
{
    struct trace trace = {
        .priority = priority, .inner = (uintptr_t)inner, .outer = (uintptr_t)outer};
    stack_inspect(unwind, &trace);
    if (!trace.inner)
        stack_inspect(log_frames, &trace);
}
