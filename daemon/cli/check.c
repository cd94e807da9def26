#include "daemon/cli/cli.h"
#include "daemon/master/dataset.h"
#include "daemon/runtimes/build.h"
#include "daemon/runtimes/table/table.h"
#include "daemon/util/log.h"
#include "daemon/util/process.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

/* Shared with the process that builds, which may crash. */
static struct outcome {
    char step[128];
    bool has_returned;
} * outcome;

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

static void show_progress(const char *step, double fraction)
{
    snprintf(outcome->step, sizeof outcome->step, "%s", step);
    log_progress(step, fraction);
}

static int build_and_report(const struct conf *conf)
{
    struct message_built built = {0};
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setpgid(0, 0);
    struct timeval timeout = {(time_t)conf->build_timeout,
                              (long)(1e6 * fmod(conf->build_timeout, 1))};
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value = timeout}, NULL);
    build_report_to(show_progress);
    bool succeeded = dataset_build(conf, &built);
    log_progress(NULL, 0);
    outcome->has_returned = true;
    if (!succeeded) {
        fprintf(stderr, "%s\n", build_failure());
        return 1;
    }
    for (size_t i = 0; i < table_count(); i++) {
        struct table_summary table = table_summarize(table_at(i));
        printf("[table:%s] has %zu rows\n", table.name, table.rows);
    }
    printf("%s: ok; the dataset takes %s, built in %.2f s and frozen in %.2f s\n", conf->path,
           process_describe_bytes(built.shared_bytes).text, (double)built.build_ns / 1e9,
           (double)built.freeze_ns / 1e9);
    return fflush(stdout) != 0;
}

static int build_apart(const struct conf *conf, char **argv)
{
    /* The heap is chosen at exec. */
    if (conf->heap == CONF_HEAP_SYSTEM && !getenv("BROOD_HEAP")) {
        setenv("BROOD_HEAP", "system", true);
        execv("/proc/self/exe", argv);
    }
    outcome =
        mmap(NULL, sizeof *outcome, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    signal(SIGCHLD, SIG_DFL);
    pid_t pid = outcome == MAP_FAILED ? -1 : fork();
    if (pid == 0)
        _exit(build_and_report(conf));
    int status;
    bool has_ended = pid > 0 && waitpid(pid, &status, 0) == pid;
    if (has_ended)
        kill(-pid, SIGKILL); /* what the build has started */
    if (!has_ended)
        log_print(LOG_ERR, "cannot start the build: %s", strerror(errno));
    else if (outcome->has_returned)
        return status != 0;
    else if (WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM)
        log_print(LOG_ERR, "the build was still at %s after build_timeout (%g s)", outcome->step,
                  conf->build_timeout);
    else
        log_print(LOG_ERR, "the build %s at %s", process_describe_end(status).text, outcome->step);
    return 1;
}

int cli_check(const struct options *options)
{
    struct conf *conf = conf_load(options->config);
    conf_check_files(conf);
    int status = cli_report_errors(conf);
    if (!status && options->build)
        status = build_apart(conf, options->argv);
    else if (!status)
        printf("%s: ok\n", conf->path);
    conf_free(conf);
    return status;
}
