/* Label values are names of sections, whose characters need no escaping. */
#include "daemon/cli/view.h"
#include "daemon/util/latency.h"

#include <stdio.h>
#include <string.h>

/* A number that stands in the JSON as it is: at the top, in an object, or in each item of a list.
 */
static const struct metric {
    const char *name, *help;
    const char *within, *label, *key;
} metrics[] = {
    {"generation", "Number of the last generation to serve.", NULL, NULL, "generation"},
    {"reloads_total", "Reloads that succeeded.", NULL, NULL, "reloads"},
    {"failed_reloads_total", "Reloads that failed.", NULL, NULL, "failed_reloads"},
    {"uptime_seconds", "Time since the daemon started.", "broker", NULL, "uptime_seconds"},
    {"broker_private_bytes", "Memory of the broker.", "broker", NULL, "private_bytes"},
    {"broker_buffered_bytes", "Requests and replies held.", "broker", NULL, "buffered_bytes"},
    {"broker_descriptors", "Descriptors that the broker has open.", "broker", NULL, "descriptors"},
    {"dataset_bytes", "Memory that the workers share.", "master", NULL, "shared_bytes"},
    {"dataset_huge_page_bytes", "The part of it on huge pages.", "master", NULL, "huge_bytes"},
    {"build_seconds", "Time that the build took.", "master", NULL, "build_seconds"},
    {"table_rows", "Rows of the table.", "tables", "table", "rows"},
    {"table_file_timestamp_seconds", "When its file was written.", "tables", "table", "file_time"},
    {"connections", "Open connections.", "pools", "pool", "connections"},
    {"queued_jobs", "Admitted jobs that wait for a worker.", "pools", "pool", "queued"},
    {"max_workers", "Jobs that may run at once.", "pools", "pool", "max_workers"},
    {"worker_starts_total", "Workers forked.", "pools", "pool", "worker_starts"},
    {"worker_deaths_total", "Workers that died or were killed.", "pools", "pool", "worker_deaths"},
};

static void declare(const char *name, const char *type, const char *help)
{
    printf("# HELP brood_%s %s\n# TYPE brood_%s %s\n", name, help, name, type);
}

static void print_metric(const struct metric *metric, const json_t *status)
{
    size_t i;
    const json_t *item, *within = metric->within ? json_object_get(status, metric->within) : status;
    declare(metric->name, strstr(metric->name, "_total") ? "counter" : "gauge", metric->help);
    if (!metric->label)
        printf("brood_%s %.15g\n", metric->name, view_number(within, metric->key));
    json_array_foreach (within, i, item)
        printf("brood_%s{%s=\"%s\"} %.15g\n", metric->name, metric->label,
               view_string(item, "name"), view_number(item, metric->key));
}

static void print_jobs(const json_t *pool, const char *name)
{
    const char *outcome;
    const json_t *count;
    json_t *jobs = json_object_get(pool, "jobs");
    json_object_foreach (jobs, outcome, count)
        printf("brood_jobs_total{pool=\"%s\",outcome=\"%s\"} %.15g\n", name, outcome,
               json_number_value(count));
}

static void print_workers(const json_t *pool, const char *name)
{
    static const char *const states[] = {"starting", "idle", "busy", "stopping"};
    for (size_t state = 0; state < sizeof states / sizeof *states; state++) {
        size_t i, count = 0;
        const json_t *worker;
        json_array_foreach (json_object_get(pool, "workers"), i, worker)
            count += strcmp(view_string(worker, "state"), states[state]) == 0;
        printf("brood_workers{pool=\"%s\",state=\"%s\"} %zu\n", name, states[state], count);
    }
}

static void print_memory(const json_t *pool, const char *name)
{
    size_t i;
    const json_t *worker;
    double bytes = 0;
    json_array_foreach (json_object_get(pool, "workers"), i, worker)
        bytes += view_number(worker, "private_bytes");
    printf("brood_workers_private_bytes{pool=\"%s\"} %.15g\n", name, bytes);
}

static void print_latency(const json_t *pool, const char *name)
{
    const json_t *latency = json_object_get(pool, "latency");
    double count = 0;
    for (int i = 0; i < LATENCY_BUCKETS; i++) {
        char end[32] = "+Inf";
        if (i < LATENCY_BUCKETS - 1)
            snprintf(end, sizeof end, "%.9g", latency_bucket_end_us(i) / 1e6);
        count += json_number_value(json_array_get(json_object_get(latency, "buckets"), (size_t)i));
        printf("brood_job_duration_seconds_bucket{pool=\"%s\",le=\"%s\"} %.15g\n", name, end,
               count);
    }
    printf("brood_job_duration_seconds_sum{pool=\"%s\"} %.15g\n", name,
           view_number(latency, "sum_seconds"));
    printf("brood_job_duration_seconds_count{pool=\"%s\"} %.15g\n", name, count);
}

static const struct {
    const char *name, *type, *help;
    void (*print)(const json_t *pool, const char *name);
} pool_metrics[] = {
    {"jobs_total", "counter", "Jobs answered, by outcome.", print_jobs},
    {"workers", "gauge", "Workers, by state.", print_workers},
    {"workers_private_bytes", "gauge", "Memory that the workers do not share.", print_memory},
    {"job_duration_seconds", "histogram", "Time from admission to reply.", print_latency},
};

void view_prometheus(const json_t *status)
{
    declare("serving", "gauge", "Whether a generation is serving.");
    printf("brood_serving %d\n", strcmp(view_string(status, "state"), "serving") == 0);
    for (size_t i = 0; i < sizeof metrics / sizeof *metrics; i++)
        print_metric(&metrics[i], status);
    for (size_t i = 0; i < sizeof pool_metrics / sizeof *pool_metrics; i++) {
        size_t j;
        const json_t *pool;
        declare(pool_metrics[i].name, pool_metrics[i].type, pool_metrics[i].help);
        json_array_foreach (json_object_get(status, "pools"), j, pool)
            pool_metrics[i].print(pool, view_string(pool, "name"));
    }
}
