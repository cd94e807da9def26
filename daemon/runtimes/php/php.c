/* [php:] sections are built by the extension in extension/, inside the user's interpreter. */
#include "daemon/runtimes/build.h"
#include "daemon/runtimes/http/applications.h"
#include "daemon/runtimes/interpreter.h"
#include "daemon/runtimes/php/pages.h"
#include "daemon/runtimes/runtimes.h"

static bool forks_for_each_job(const struct conf *conf)
{
    for (size_t i = 0; i < conf->pool_count; i++)
        if (conf->pools[i].max_jobs == 1)
            return true;
    return false;
}

static bool pack_pages(void *context)
{
    (void)context;
    pages_pack();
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
    bool packs = conf->huge_pages && forks_for_each_job(conf);
    if (packs)
        pages_align_shared();
    if (!interpreter_build(conf, "php", conf->phps, conf->php_count))
        return false;
    if (packs)
        build_add_hook(BUILD_FREEZE, pack_pages, NULL);
    return check_applications(conf);
}
