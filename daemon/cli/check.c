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
