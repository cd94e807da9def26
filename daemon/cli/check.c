#include "daemon/cli/cli.h"
#include "daemon/cli/trial_build.h"
#include "daemon/runtimes/php/command.h"
#include "daemon/runtimes/python/command.h"
#include "daemon/util/launch.h"
#include "daemon/util/log.h"
#include "daemon/util/redis_py.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool cli_report_errors(const struct conf *conf)
{
    for (char **error = conf->errors; error && *error; error++)
        fprintf(stderr, "%s\n", *error);
    return conf->errors;
}

const struct conf_pool *cli_choose_pool(const struct conf *conf, const char *name)
{
    for (const struct conf_pool *pool = conf->pools; pool < conf->pools + conf->pool_count; pool++)
        if (name ? strcasecmp(pool->name, name) == 0 : pool->protocol == CONF_PROTOCOL_RESP)
            return pool;
    if (name)
        log_print(LOG_ERR, "%s has no [pool:%s]", conf->path, name);
    return name ? NULL : conf->pools;
}

char *cli_pool_socket(const struct options *options, bool must_speak_resp)
{
    struct conf *conf = conf_load(options->config);
    char *path = NULL;
    if (!cli_report_errors(conf)) {
        const struct conf_pool *pool = cli_choose_pool(conf, options->pool);
        if (pool && must_speak_resp && pool->protocol != CONF_PROTOCOL_RESP)
            log_print(LOG_ERR, "[pool:%s] speaks HTTP; send it requests with a client such as curl",
                      pool->name);
        else if (pool)
            path = strdup(pool->listen);
    }
    conf_free(conf);
    return path;
}

static const char *check_interpreter(const struct conf *conf)
{
    if (conf->php_count)
        return php_command_check(conf, launch_files());
    return conf->python_count ? python_command_check(conf) : NULL;
}

/* Without a build, only programs have names: those of their sections. */
static void report_success(const struct conf *conf)
{
    for (size_t i = 0; i < conf->program_count; i++)
        redis_py_warn_of_name(conf, conf->programs[i].name);
    printf("%s: ok\n", conf->path);
}

int cli_check(const struct options *options)
{
    struct conf *conf = conf_load(options->config);
    conf_check_files(conf);
    int status = cli_report_errors(conf);
    /* The interpreter may need these to start at all. */
    for (char **variable = conf->environment; variable && *variable; variable++)
        setenv(strndupa(*variable, strcspn(*variable, "=")), strchr(*variable, '=') + 1, true);
    const char *fault = status ? NULL : check_interpreter(conf);
    if (fault)
        status = fprintf(stderr, "%s\n", fault) != 0;
    if (!status && options->build)
        status = trial_build(conf);
    else if (!status)
        report_success(conf);
    conf_free(conf);
    return status;
}
