#include "daemon/runtimes/http/applications.h"

#include "daemon/runtimes/http/exchange.h"
#include "daemon/runtimes/locales.h"
#include "daemon/runtimes/module/module.h"

#include <stdlib.h>
#include <strings.h>

static struct application {
    struct application *next;
    struct job_type type;
    struct exchange_target target;
    brood_application_fn *serve;
    void *context;
} * applications;

static void serve_in_users_locale(brood_exchange *exchange, void *context)
{
    const struct application *application = context;
    locales_enter();
    application->serve(exchange, application->context);
    locales_leave();
}

void brood_application_add(brood_module *section, brood_application_fn *serve, void *context)
{
    struct application *added = buffer_must(malloc(sizeof *added));
    *added = (struct application){
        .next = applications,
        .type = {.name = module_settings(section)->section->name,
                 .run = exchange_run,
                 .context = &added->target},
        .target = {serve_in_users_locale, added, NULL},
        .serve = serve,
        .context = context,
    };
    applications = added;
}

const struct job_type *applications_mount(const char *section, const char *script_name)
{
    struct application *found = applications;
    while (found && strcasecmp(found->type.name, section) != 0)
        found = found->next;
    if (!found)
        return NULL;
    /* In a worker, a needless store would copy a shared page. */
    if (found->target.script_name != script_name)
        found->target.script_name = script_name;
    return &found->type;
}
