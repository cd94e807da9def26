/* What several commands want from the ini file: its errors, and the pool to talk to. */
#include "daemon/cli/cli.h"
#include "daemon/util/log.h"

#include <stdio.h>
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
