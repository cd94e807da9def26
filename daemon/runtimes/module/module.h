/* A section whose code speaks <brood/module.h>: a C module's, or an interpreter's. */
#pragma once

#include "daemon/runtimes/build.h"
#include "daemon/runtimes/settings.h"

#include <brood/module.h>

/* Begins the section's step of the build. The result lasts as long as the process. */
brood_module *module_open(const char *kind, const struct conf_plugin *section);

/* Calls `build`, which may register jobs and hooks meanwhile. False after build_fail. */
bool module_run_build(brood_module *module, brood_hook_fn *build, void *context);

void module_add_hook(brood_module *module, enum build_moment moment, brood_hook_fn *run,
                     void *context);

const struct settings *module_settings(const brood_module *module);
