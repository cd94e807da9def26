#include "daemon/cli/cli.h"
#include "daemon/cli/trial_build.h"
#include "daemon/runtimes/python/command.h"
#include "daemon/util/log.h"

#include <stdio.h>
#include <string.h>

bool cli_report_errors(const struct conf *conf)
{
    for (char **error = conf->errors; error && *error; error++)
        fprintf(stderr, "%s\n", *error);
    return conf->errors;
}

char *cli_pool_socket(const struct options *options)
{
    struct conf *conf = conf_load(options->config);
    char *path = NULL;
    if (!cli_report_errors(conf)) {
        for (size_t i = 0; i < conf->pool_count && !path; i++)
            if (!options->pool || strcasecmp(conf->pools[i].name, options->pool) == 0)
                path = strdup(conf->pools[i].listen);
        if (!path)
            log_print(LOG_ERR, "%s has no [pool:%s]", conf->path, options->pool);
    }
    conf_free(conf);
    return path;
}

int cli_check(const struct options *options)
{
    struct conf *conf = conf_load(options->config);
    conf_check_files(conf);
    int status = cli_report_errors(conf);
    const char *fault = !status && conf->python_count ? python_command_check(conf) : NULL;
    if (fault)
        status = fprintf(stderr, "%s\n", fault) != 0;
    if (!status && options->build)
        status = trial_build(conf);
    else if (!status)
        printf("%s: ok\n", conf->path);
    conf_free(conf);
    return status;
}
