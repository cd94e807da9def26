/* Loads and builds C modules. */
#include "daemon/runtimes/locales.h"
#include "daemon/runtimes/module/module.h"
#include "daemon/runtimes/pin.h"
#include "daemon/runtimes/runtimes.h"
#include "daemon/util/log.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

static bool check_version(brood_module *module, void *library)
{
    const char *path = module_settings(module)->section->path;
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
    const char *path = module_settings(module)->section->path;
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

static int enter(brood_module *module, void *entry)
{
    return ((int (*)(brood_module *))entry)(module);
}

static bool build(const struct conf *conf, const struct conf_plugin *section)
{
    brood_module *module = module_open("module", section);
    void *library = load(module);
    if (!library)
        return false;
    void *entry = dlsym(library, "brood_module_build");
    if (!entry) {
        brood_fail(module, "%s does not define brood_module_build", section->path);
        return false;
    }

    /* A build may take minutes, in which the next version of the file can arrive. */
    pin_libraries();
    if (!module_run_build(module, enter, entry))
        return false;

    const struct conf_setting *unread = settings_unread(module_settings(module));
    if (unread)
        return build_fail("%s:%u: unknown key \"%s\" in [module:%s]: the module never reads it",
                          conf->path, unread->line, unread->key, section->name);
    return true;
}

bool module_build_all(const struct conf *conf)
{
    for (size_t i = 0; i < conf->module_count; i++)
        if (!build(conf, &conf->modules[i]))
            return false;
    return true;
}
