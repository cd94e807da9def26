/* [php:] sections are built by the extension in extension/, inside the user's interpreter. */
#include "daemon/runtimes/build.h"
#include "daemon/runtimes/http/applications.h"
#include "daemon/runtimes/interpreter.h"
#include "daemon/runtimes/pages.h"
#include "daemon/runtimes/runtimes.h"

static bool collapse_opcache(void *context)
{
    (void)context;
    pages_collapse_shared();
    return true;
}

static bool check_applications(const struct conf *conf)
{
    for (const struct conf_pool *pool = conf->pools; pool < conf->pools + conf->pool_count; pool++)
        if (pool->application && !applications_mount(pool->application, pool->script_name))
            return build_fail("%s:%u: [pool:%s] serves [php:%s], whose script returns jobs; that "
                              "of an application returns one callable",
                              conf->path, pool->line, pool->name, pool->application);
    return true;
}

bool php_build_all(const struct conf *conf)
{
    if (!conf->php_count)
        return true;
    bool packs = pages_are_worth_packing(conf);
    if (packs)
        pages_align_shared();
    if (!interpreter_build(conf, "php", conf->phps, conf->php_count))
        return false;
    if (packs)
        build_add_hook(BUILD_FREEZE, collapse_opcache, NULL);
    return check_applications(conf);
}
