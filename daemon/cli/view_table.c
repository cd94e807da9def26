#include "daemon/cli/view.h"
#include "daemon/util/describe.h"

#include <stdio.h>
#include <string.h>
#include <time.h>

struct view_text view_duration(double microseconds)
{
    struct view_text words;
    if (microseconds < 1e3)
        snprintf(words.text, sizeof words.text, "%.0f us", microseconds);
    else if (microseconds < 1e6)
        snprintf(words.text, sizeof words.text, "%.1f ms", microseconds / 1e3);
    else
        snprintf(words.text, sizeof words.text, "%.1f s", microseconds / 1e6);
    return words;
}

double view_total(json_t *object)
{
    const char *key;
    const json_t *value;
    double total = 0;
    json_object_foreach (object, key, value)
        total += json_number_value(value);
    return total;
}

static struct description size_of(const json_t *object, const char *key)
{
    return describe_bytes((uint64_t)status_json_number(object, key));
}

static int name_width(const json_t *list, int least)
{
    size_t i, width = (size_t)least;
    const json_t *item;
    json_array_foreach (list, i, item)
        if (strlen(status_json_string(item, "name")) > width)
            width = strlen(status_json_string(item, "name"));
    return (int)width;
}

static void print_generations(const json_t *list)
{
    size_t i;
    const json_t *item;
    printf("\nGENERATION  STATE      MASTER     SHARED  HUGE PAGES    PRIVATE  BUILD\n");
    json_array_foreach (list, i, item) {
        printf("%10.0f  %-8s  %7.0f  %9s  %10s  %9s  ", status_json_number(item, "generation"),
               status_json_string(item, "state"), status_json_number(item, "pid"),
               size_of(item, "shared_bytes").text, size_of(item, "huge_bytes").text,
               size_of(item, "private_bytes").text);
        double seconds =
            status_json_number(item, "build_seconds") + status_json_number(item, "freeze_seconds");
        if (json_object_get(item, "progress"))
            printf("%s %.0f%%\n", status_json_string(item, "step"),
                   100 * status_json_number(item, "progress"));
        else
            puts(seconds ? view_duration(1e6 * seconds).text : status_json_string(item, "step"));
    }
}

static void print_tables(const json_t *list)
{
    size_t i;
    const json_t *item;
    int width = name_width(list, 5);
    if (json_array_size(list))
        printf("\n%-*s        ROWS  FILE TIME            FILE\n", width, "TABLE");
    json_array_foreach (list, i, item) {
        char when[32];
        time_t time = (time_t)status_json_number(item, "file_time");
        strftime(when, sizeof when, "%F %T", localtime(&time));
        printf("%-*s  %10.0f  %s  %s\n", width, status_json_string(item, "name"),
               status_json_number(item, "rows"), when, status_json_string(item, "file"));
    }
}

static void print_pools(const json_t *list)
{
    size_t i;
    const json_t *pool;
    int width = name_width(list, 4);
    printf("\n%-*s  REKEY    CLIENTS  QUEUED        JOBS  FAILED       P50       P99  SOCKET\n",
           width, "POOL");
    json_array_foreach (list, i, pool) {
        json_t *jobs = json_object_get(pool, "jobs");
        const json_t *latency = json_object_get(pool, "latency");
        printf("%-*s  %-7s  %7.0f  %6.0f  %10.0f  %6.0f  %8s  %8s  %s\n", width,
               status_json_string(pool, "name"), status_json_string(pool, "rekey"),
               status_json_number(pool, "connections"), status_json_number(pool, "queued"),
               view_total(jobs), view_total(jobs) - status_json_number(jobs, "ok"),
               view_duration(status_json_number(latency, "p50_us")).text,
               view_duration(status_json_number(latency, "p99_us")).text,
               status_json_string(pool, "listen"));
    }
}

static void print_jobs(const json_t *pools)
{
    size_t i, j, count = 0;
    const json_t *pool, *job;
    int width = name_width(pools, 4);
    json_array_foreach (pools, i, pool)
        json_array_foreach (json_object_get(pool, "by_job"), j, job) {
            const json_t *latency = json_object_get(job, "latency");
            if (!count++)
                printf("\n%-*s       CALLS  ERRORS  CRASHES  TIMEOUTS       P50       P99  JOB\n",
                       width, "POOL");
            printf("%-*s  %10.0f  %6.0f  %7.0f  %8.0f  %8s  %8s  %s\n", width,
                   status_json_string(pool, "name"), status_json_number(job, "calls"),
                   status_json_number(job, "errors"), status_json_number(job, "crashes"),
                   status_json_number(job, "timeouts"),
                   view_duration(status_json_number(latency, "p50_us")).text,
                   view_duration(status_json_number(latency, "p99_us")).text,
                   status_json_string(job, "name"));
        }
}

static void print_workers(const json_t *pools)
{
    size_t i, j;
    const json_t *pool, *worker;
    int width = name_width(pools, 4);
    printf("\n%-*s   WORKER  GENERATION  STATE           JOBS     START    PRIVATE  RUNNING\n",
           width, "POOL");
    json_array_foreach (pools, i, pool)
        json_array_foreach (json_object_get(pool, "workers"), j, worker) {
            double start = status_json_number(worker, "start_us");
            printf("%-*s  %7.0f  %10.0f  %-8s  %10.0f  %8s  %9s", width,
                   status_json_string(pool, "name"), status_json_number(worker, "pid"),
                   status_json_number(worker, "generation"), status_json_string(worker, "state"),
                   status_json_number(worker, "jobs"), start ? view_duration(start).text : "-",
                   size_of(worker, "private_bytes").text);
            if (json_object_get(worker, "job"))
                printf("  %s for %s", status_json_string(worker, "job"),
                       view_duration(1e6 * status_json_number(worker, "job_seconds")).text);
            putchar('\n');
        }
}

void view_table(const json_t *status)
{
    const json_t *broker = json_object_get(status, "broker");
    long up = (long)status_json_number(broker, "uptime_seconds");
    printf("brood %s is %s: pid %.0f, up %ld:%02ld:%02ld, reloads: %.0f good, %.0f failed\n",
           status_json_string(status, "version"), status_json_string(status, "state"),
           status_json_number(broker, "pid"), up / 3600, up / 60 % 60, up % 60,
           status_json_number(status, "reloads"), status_json_number(status, "failed_reloads"));
    if (*status_json_string(status, "last_failure"))
        printf("The last build failed: %s\n", status_json_string(status, "last_failure"));
    print_generations(json_object_get(status, "generations"));
    print_tables(json_object_get(status, "tables"));
    print_pools(json_object_get(status, "pools"));
    print_jobs(json_object_get(status, "pools"));
    print_workers(json_object_get(status, "pools"));
}
