#include "daemon/runtimes/interpreter.h"

#include "allocator/heap.h"
#include "allocator/hooks.h"
#include "daemon/crash/capture.h"
#include "daemon/runtimes/build.h"
#include "daemon/runtimes/http/warm_up.h"
#include "daemon/runtimes/module/module.h"
#include "daemon/runtimes/pin.h"

#include <brood/application.h>
#include <pthread.h>
#include <string.h>

_Static_assert((int)BROOD_HOST_STACK_FD == (int)CAPTURE_WRITE_FD, "they name one descriptor");

static const struct brood_interpreter *host;
static const struct conf *built_from;
static bool reading_copies, is_single_use, is_forked;

static void note_fork(void)
{
    is_forked = true;
}

bool brood_host_is_forked(void)
{
    return is_forked;
}

void brood_host_claim_process(void)
{
    is_forked = false;
}

bool interpreter_adopt(const struct brood_interpreter *interpreter)
{
    if (strcmp(interpreter->version, BROOD_VERSION) != 0)
        return build_fail("brood %s has been installed while brood " BROOD_VERSION
                          " was running; restart the daemon",
                          interpreter->version);
    host = interpreter;
    pthread_atfork(NULL, NULL, note_fork);
    capture_reserve(host->dump_stack, host->own_files);
    return true;
}

bool interpreter_is_present(void)
{
    return host;
}

const struct brood_allocator *brood_host_allocator(void)
{
    static const struct brood_allocator hooks = {NULL, heap_hook_alloc, heap_hook_alloc_zeroed,
                                                 heap_hook_resize, heap_hook_free};
    return brood_heap_key_id() ? &hooks : NULL;
}

void brood_host_trust_folder(const char *folder)
{
    pin_trust_folder(folder);
}

void brood_host_reading_copies(void)
{
    reading_copies = true;
}

bool interpreter_reading_copies(void)
{
    return reading_copies;
}

void interpreter_join_pool(const struct conf_pool *pool)
{
    if (!host)
        return;
    brood_host_claim_process();
    is_single_use = pool->max_jobs == 1;
}

bool brood_host_is_single_use(void)
{
    return is_single_use;
}

const char *brood_application_warm_up(brood_module *section, const char *url)
{
    warm_up_request(built_from, module_settings(section)->section, url);
    return build_failure();
}

static int build_section(brood_module *module, void *context)
{
    const struct conf_plugin *section = context;
    return host->build(module, (struct brood_code){section->path, section->module, section->wsgi,
                                                   section->warm_up});
}

static void add_own_hooks(brood_module *first)
{
    module_add_hook(first, BUILD_FINISH, host->finish, NULL);
    module_add_hook(first, BUILD_FREEZE, host->freeze, NULL);
    if (host->start)
        module_add_hook(first, BUILD_WORKER_START, host->start, NULL);
    module_add_hook(first, BUILD_WORKER_EXIT, host->exit, NULL);
}

bool interpreter_build(const struct conf *conf, const char *kind,
                       const struct conf_plugin *sections, size_t count)
{
    built_from = conf;
    for (size_t i = 0; i < count; i++) {
        brood_module *module = module_open(kind, &sections[i]);
        if (i == 0)
            add_own_hooks(module);
        if (!module_run_build(module, build_section, (void *)&sections[i]))
            return false;
        settings_warn_of_unread(module_settings(module), conf, kind);
    }
    return true;
}

enum brood_thread interpreter_name_thread(pid_t thread, char *name, size_t size)
{
    return host && host->name_thread ? host->name_thread(thread, name, size) : BROOD_THREAD_FOREIGN;
}
