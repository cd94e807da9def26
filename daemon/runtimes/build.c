#include "daemon/runtimes/build.h"

#include "daemon/util/clock.h"
#include "daemon/util/log.h"
#include "ipc/array.h"
#include "ipc/buffer.h"
#include "ipc/utf8.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

struct hook {
    enum build_moment moment;
    bool (*run)(void *context);
    void *context;
};

static char failure[LOG_LINE_MAX];
static char step[128];
static const char *files = "";
static void (*reporter)(const char *step, double fraction);
static struct hook *hooks;
static size_t hook_count, hook_capacity;

bool build_fail(const char *format, ...)
{
    if (failure[0])
        return false;
    va_list arguments;
    va_start(arguments, format);
    utf8_format(failure, sizeof failure, format, arguments);
    va_end(arguments);
    return false;
}

const char *build_failure(void)
{
    return failure[0] ? failure : NULL;
}

void build_set_files(const char *folder)
{
    files = buffer_must(strdup(folder));
}

const char *build_files(void)
{
    return files;
}

void build_step(const char *kind, const char *name)
{
    snprintf(step, sizeof step, "[%s:%s]", kind, name);
    if (reporter)
        reporter(step, -1);
}

void build_progress(uint64_t done, uint64_t total)
{
    static uint64_t next_ns;
    uint64_t now = clock_ns();
    if (!reporter || now < next_ns)
        return;
    next_ns = now + 100000000;
    reporter(step, total ? (double)done / (double)total : -1);
}

void build_report_to(void (*report)(const char *step, double fraction))
{
    reporter = report;
}

void build_add_hook(enum build_moment moment, bool (*hook)(void *context), void *context)
{
    hooks = buffer_must(array_make_room(hooks, &hook_capacity, hook_count, sizeof *hooks));
    hooks[hook_count++] = (struct hook){moment, hook, context};
}

bool build_run_hooks(enum build_moment moment)
{
    for (size_t i = 0; i < hook_count; i++)
        if (hooks[i].moment == moment && !hooks[i].run(hooks[i].context))
            return build_fail("a hook failed and gave no cause");
    return true;
}

void build_run_exit_hooks(void)
{
    for (size_t i = hook_count; i--;) {
        if (hooks[i].moment != BUILD_WORKER_EXIT || hooks[i].run(hooks[i].context))
            continue;
        log_print(LOG_ERR, "%s", failure[0] ? failure : "an exit hook failed and gave no cause");
        failure[0] = '\0';
    }
}
