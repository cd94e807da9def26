/* The part of the public header that a build uses. */
#include "daemon/runtimes/module/module.h"

#include "daemon/runtimes/locales.h"
#include "daemon/runtimes/module/call.h"
#include "daemon/util/log.h"

#include <brood/host.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

struct brood_module {
    const char *kind;
    struct settings settings;
    bool building;
    brood_module *next;
};

struct module_hook {
    brood_module *module;
    enum build_moment moment;
    brood_hook_fn *run;
    void *context;
};

/* A module need not keep its handle, and a leak checker must not find that lost. */
static brood_module *volatile modules;

brood_module *module_open(const char *kind, const struct conf_plugin *section)
{
    build_step(kind, section->name);
    brood_module *module = buffer_must(malloc(sizeof *module));
    *module = (brood_module){.kind = kind, .settings = settings_open(section), .next = modules};
    modules = module;
    return module;
}

const struct settings *module_settings(const brood_module *module)
{
    return &module->settings;
}

const char *brood_setting(brood_module *module, const char *key)
{
    return settings_get(&module->settings, key);
}

int brood_fail(brood_module *module, const char *format, ...)
{
    char cause[LOG_LINE_MAX];
    va_list arguments;
    va_start(arguments, format);
    locales_format(cause, sizeof cause, format, arguments);
    va_end(arguments);
    build_fail("[%s:%s]: %s", module->kind, module->settings.section->name, cause);
    return -1;
}

static int priority_of(brood_level level)
{
    return level == BROOD_ERROR ? LOG_ERR : level == BROOD_WARNING ? LOG_WARNING : LOG_INFO;
}

void brood_host_log(brood_level level, const char *prefix, const char *text, size_t len)
{
    log_text(priority_of(level), prefix, text, len);
}

void brood_log(brood_level level, const char *format, ...)
{
    char text[LOG_LINE_MAX];
    va_list arguments;
    va_start(arguments, format);
    locales_format(text, sizeof text, format, arguments);
    va_end(arguments);
    log_print(priority_of(level), "%s", text);
}

void brood_progress(brood_module *module, uint64_t done, uint64_t total)
{
    if (module->building)
        build_progress(done, total);
}

static bool may_add(brood_module *module, const char *caller, bool arguments_given)
{
    if (!module->building)
        brood_fail(module, "%s was called outside brood_module_build", caller);
    else if (!arguments_given)
        brood_fail(module, "%s was given NULL", caller);
    return module->building && arguments_given;
}

void brood_register(brood_module *module, const char *name, brood_job_fn *run, void *context)
{
    if (!may_add(module, __func__, name && run))
        return;
    struct call_target *target = buffer_must(malloc(sizeof *target));
    *target = (struct call_target){run, context};
    job_register(&(struct job_type){.name = name, .run = call_run, .context = target});
}

/* Whether a function of the module, which returned `result`, has succeeded. */
static bool succeeded(brood_module *module, const char *function, int result)
{
    if (result != 0)
        brood_fail(module, "%s returned %d without calling brood_fail", function, result);
    return !build_failure();
}

bool module_run_build(brood_module *module, brood_hook_fn *build, void *context)
{
    module->building = true;
    locales_enter();
    int result = build(module, context);
    locales_leave();
    module->building = false;
    return succeeded(module, "brood_module_build", result);
}

static bool run_hook(void *context)
{
    static const char *const names[] = {[BUILD_BEFORE_FREEZE] = "a before_freeze hook",
                                        [BUILD_WORKER_START] = "an on_worker_start hook",
                                        [BUILD_WORKER_EXIT] = "an on_worker_exit hook"};
    const struct module_hook *hook = context;
    if (hook->moment < BUILD_WORKER_START)
        build_step(hook->module->kind, hook->module->settings.section->name);
    locales_enter();
    int result = hook->run(hook->module, hook->context);
    locales_leave();
    return succeeded(hook->module, names[hook->moment] ?: "a hook", result);
}

void module_add_hook(brood_module *module, enum build_moment moment, brood_hook_fn *run,
                     void *context)
{
    struct module_hook *hook = buffer_must(malloc(sizeof *hook));
    *hook = (struct module_hook){module, moment, run, context};
    build_add_hook(moment, run_hook, hook);
}

void brood_before_freeze(brood_module *module, brood_hook_fn *hook, void *context)
{
    if (may_add(module, __func__, hook))
        module_add_hook(module, BUILD_BEFORE_FREEZE, hook, context);
}

void brood_on_worker_start(brood_module *module, brood_hook_fn *hook, void *context)
{
    if (may_add(module, __func__, hook))
        module_add_hook(module, BUILD_WORKER_START, hook, context);
}

void brood_on_worker_exit(brood_module *module, brood_hook_fn *hook, void *context)
{
    if (may_add(module, __func__, hook))
        module_add_hook(module, BUILD_WORKER_EXIT, hook, context);
}
