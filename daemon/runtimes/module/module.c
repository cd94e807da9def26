/* Loads and builds C modules, and is the part of the public header that a build uses. */
#include "daemon/runtimes/build.h"
#include "daemon/runtimes/locales.h"
#include "daemon/runtimes/module/call.h"
#include "daemon/runtimes/pin.h"
#include "daemon/runtimes/settings.h"
#include "daemon/runtimes/sources.h"
#include "daemon/util/log.h"

#include <dlfcn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

struct brood_module {
    struct settings settings;
    bool building;
};

struct module_hook {
    brood_module *module;
    enum build_moment moment;
    const char *name; /* for messages */
    brood_hook_fn *run;
    void *context;
};

/* They outlive the build, since a module may keep its pointer. */
static brood_module *modules;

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
    build_fail("[module:%s]: %s", module->settings.section->name, cause);
    return -1;
}

void brood_log(brood_level level, const char *format, ...)
{
    char text[LOG_LINE_MAX];
    va_list arguments;
    va_start(arguments, format);
    locales_format(text, sizeof text, format, arguments);
    va_end(arguments);
    int priority = level == BROOD_WARNING ? LOG_WARNING : LOG_INFO;
    log_print(level == BROOD_ERROR ? LOG_ERR : priority, "%s", text);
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

static bool run_hook(void *context)
{
    const struct module_hook *hook = context;
    if (hook->moment == BUILD_BEFORE_FREEZE)
        build_step("module", hook->module->settings.section->name);
    locales_enter();
    int result = hook->run(hook->module, hook->context);
    locales_leave();
    return succeeded(hook->module, hook->name, result);
}

static void add_hook(struct module_hook hook)
{
    struct module_hook *kept = buffer_must(malloc(sizeof *kept));
    *kept = hook;
    build_add_hook(hook.moment, run_hook, kept);
}

void brood_before_freeze(brood_module *module, brood_hook_fn *hook, void *context)
{
    if (may_add(module, __func__, hook))
        add_hook((struct module_hook){module, BUILD_BEFORE_FREEZE, "a before_freeze hook", hook,
                                      context});
}

void brood_on_worker_start(brood_module *module, brood_hook_fn *hook, void *context)
{
    if (may_add(module, __func__, hook))
        add_hook((struct module_hook){module, BUILD_WORKER_START, "an on_worker_start hook", hook,
                                      context});
}

void brood_on_worker_exit(brood_module *module, brood_hook_fn *hook, void *context)
{
    if (may_add(module, __func__, hook))
        add_hook((struct module_hook){module, BUILD_WORKER_EXIT, "an on_worker_exit hook", hook,
                                      context});
}

static bool check_version(brood_module *module, void *library)
{
    const char *path = module->settings.section->path;
    const int *version = dlsym(library, "brood_module_version");
    if (!version)
        brood_fail(module,
                   "%s is not a brood module: it must include <brood/module.h>, and export "
                   "brood_module_version and brood_module_build",
                   path);
    else if (*version != BROOD_MODULE_VERSION)
        brood_fail(module,
                   "%s was built for version %d of the module interface, and this brood has "
                   "version %d; build it again with this brood's header",
                   path, *version, BROOD_MODULE_VERSION);
    return !build_failure();
}

static void *load(brood_module *module)
{
    const char *path = module->settings.section->path;
    locales_enter();
    void *library = dlopen(path, RTLD_NOW);
    locales_leave();
    if (library)
        return check_version(module, library) ? library : NULL;

    /* When a function of ours is what it lacks, the version is the better explanation. */
    char cause[LOG_LINE_MAX];
    snprintf(cause, sizeof cause, "%s", dlerror());
    library = strstr(cause, ": brood_") ? dlopen(path, RTLD_LAZY) : NULL;
    if (!library || check_version(module, library))
        brood_fail(module, "cannot load the module: %s", cause);
    return NULL;
}

static bool build(brood_module *module, const struct conf *conf)
{
    const struct conf_plugin *section = module->settings.section;
    build_step("module", section->name);
    void *library = load(module);
    if (!library)
        return false;
    int (*entry)(brood_module *) = dlsym(library, "brood_module_build");
    if (!entry) {
        brood_fail(module, "%s does not define brood_module_build", section->path);
        return false;
    }

    /* A build may take minutes, in which the next version of the file can arrive. */
    pin_libraries();
    module->building = true;
    locales_enter();
    int result = entry(module);
    locales_leave();
    module->building = false;
    if (!succeeded(module, "brood_module_build", result))
        return false;

    const struct conf_setting *unread = settings_unread(&module->settings);
    if (unread)
        return build_fail("%s:%u: unknown key \"%s\" in [module:%s]: the module never reads it",
                          conf->path, unread->line, unread->key, section->name);
    return true;
}

bool module_build_all(const struct conf *conf)
{
    modules = buffer_must(calloc(conf->module_count + 1, sizeof *modules));
    for (size_t i = 0; i < conf->module_count; i++) {
        modules[i].settings = settings_open(&conf->modules[i]);
        if (!build(&modules[i], conf))
            return false;
    }
    return true;
}
