/* The names of sections need no escaping in a label; those of jobs do. */
#include "daemon/util/prometheus.h"

#include "daemon/util/job_name.h"
#include "daemon/util/latency.h"
#include "daemon/util/status_json.h"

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
    {"broker_spilled_bytes", "HTTP bodies held in files.", "broker", NULL, "spilled_bytes"},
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

static void declare(FILE *out, const char *name, const char *type, const char *help)
{
    fprintf(out, "# HELP brood_%s %s\n# TYPE brood_%s %s\n", name, help, name, type);
}

static void print_metric(FILE *out, const struct metric *metric, const json_t *status)
{
    size_t i;
    const json_t *item, *within = metric->within ? json_object_get(status, metric->within) : status;
    declare(out, metric->name, strstr(metric->name, "_total") ? "counter" : "gauge", metric->help);
    if (!metric->label)
        fprintf(out, "brood_%s %.15g\n", metric->name, status_json_number(within, metric->key));
    json_array_foreach (within, i, item)
        fprintf(out, "brood_%s{%s=\"%s\"} %.15g\n", metric->name, metric->label,
                status_json_string(item, "name"), status_json_number(item, metric->key));
}

static void print_counts(FILE *out, const char *metric, const char *pool, const char *label,
                         json_t *counts)
{
    const char *key;
    const json_t *count;
    json_object_foreach (counts, key, count)
        fprintf(out, "brood_%s{pool=\"%s\",%s=\"%s\"} %.15g\n", metric, pool, label, key,
                json_number_value(count));
}

static void print_jobs(FILE *out, const json_t *pool, const char *name)
{
    print_counts(out, "jobs_total", name, "outcome", json_object_get(pool, "jobs"));
}

static void print_responses(FILE *out, const json_t *pool, const char *name)
{
    print_counts(out, "http_responses_total", name, "status", json_object_get(pool, "responses"));
}

static void print_workers(FILE *out, const json_t *pool, const char *name)
{
    static const char *const states[] = {"starting", "idle", "busy", "stopping"};
    for (size_t state = 0; state < sizeof states / sizeof *states; state++) {
        size_t i, count = 0;
        const json_t *worker;
        json_array_foreach (json_object_get(pool, "workers"), i, worker)
            count += strcmp(status_json_string(worker, "state"), states[state]) == 0;
        fprintf(out, "brood_workers{pool=\"%s\",state=\"%s\"} %zu\n", name, states[state], count);
    }
}

static void print_memory(FILE *out, const json_t *pool, const char *name)
{
    size_t i;
    const json_t *worker;
    double bytes = 0;
    json_array_foreach (json_object_get(pool, "workers"), i, worker)
        bytes += status_json_number(worker, "private_bytes");
    fprintf(out, "brood_workers_private_bytes{pool=\"%s\"} %.15g\n", name, bytes);
}

/* A scrape has thousands of these lines, and printing a double costs more than the rest of one. */
static const char *bucket_end(int bucket)
{
    static char ends[LATENCY_BUCKETS][32] = {[LATENCY_BUCKETS - 1] = "+Inf"};
    if (!*ends[bucket])
        snprintf(ends[bucket], sizeof *ends, "%.9g", latency_bucket_end_us(bucket) / 1e6);
    return ends[bucket];
}

static void print_histogram(FILE *out, const char *metric, const char *labels, const json_t *owner)
{
    const json_t *latency = json_object_get(owner, "latency");
    const json_t *buckets = json_object_get(latency, "buckets");
    long long count = 0;
    for (int i = 0; i < LATENCY_BUCKETS; i++) {
        count += json_integer_value(json_array_get(buckets, (size_t)i));
        fprintf(out, "brood_%s_bucket{%s,le=\"%s\"} %lld\n", metric, labels, bucket_end(i), count);
    }
    fprintf(out, "brood_%s_sum{%s} %.15g\n", metric, labels,
            status_json_number(latency, "sum_seconds"));
    fprintf(out, "brood_%s_count{%s} %lld\n", metric, labels, count);
}

struct labels {
    char text[4 * JOB_NAME_MAX];
};

/* Prometheus keeps the label "job" for itself. `job` may be NULL. */
static struct labels label(const char *pool, const json_t *job)
{
    struct labels labels;
    char *out = labels.text + sprintf(labels.text, "pool=\"%.*s\"", JOB_NAME_MAX, pool);
    if (!job)
        return labels;
    const char *name = status_json_string(job, "name");
    out = stpcpy(out, ",name=\"");
    for (size_t i = 0; name[i] && i < JOB_NAME_MAX; i++) {
        if (name[i] == '"' || name[i] == '\\')
            *out++ = '\\';
        *out++ = name[i];
    }
    memcpy(out, "\"", 2);
    return labels;
}

static void print_latency(FILE *out, const json_t *pool, const char *name)
{
    print_histogram(out, "job_duration_seconds", label(name, NULL).text, pool);
}

static void print_calls(FILE *out, const json_t *pool, const char *name)
{
    static const struct {
        const char *label, *key;
    } outcomes[] = {{"ok", "ok"},
                    {"error", "errors"},
                    {"crashed", "crashes"},
                    {"timeout", "timeouts"},
                    {"overloaded", "overloaded"}};
    size_t i;
    const json_t *job;
    json_array_foreach (json_object_get(pool, "by_job"), i, job)
        for (size_t j = 0; j < sizeof outcomes / sizeof *outcomes; j++)
            fprintf(out, "brood_calls_total{%s,outcome=\"%s\"} %lld\n", label(name, job).text,
                    outcomes[j].label, json_integer_value(json_object_get(job, outcomes[j].key)));
}

static void print_call_latency(FILE *out, const json_t *pool, const char *name)
{
    size_t i;
    const json_t *job;
    json_array_foreach (json_object_get(pool, "by_job"), i, job)
        print_histogram(out, "call_duration_seconds", label(name, job).text, job);
}

static const struct {
    const char *name, *type, *help;
    void (*print)(FILE *out, const json_t *pool, const char *name);
} pool_metrics[] = {
    {"jobs_total", "counter", "Jobs answered, by outcome.", print_jobs},
    {"http_responses_total", "counter", "HTTP responses, by status.", print_responses},
    {"workers", "gauge", "Workers, by state.", print_workers},
    {"workers_private_bytes", "gauge", "Memory that the workers do not share.", print_memory},
    {"job_duration_seconds", "histogram", "Time from admission to reply.", print_latency},
    {"calls_total", "counter", "Jobs answered, by name and outcome.", print_calls},
    {"call_duration_seconds", "histogram", "Time from admission to reply, by name.",
     print_call_latency},
};

void prometheus_write(FILE *out, const json_t *status)
{
    declare(out, "serving", "gauge", "Whether a generation is serving.");
    fprintf(out, "brood_serving %d\n", strcmp(status_json_string(status, "state"), "serving") == 0);
    for (size_t i = 0; i < sizeof metrics / sizeof *metrics; i++)
        print_metric(out, &metrics[i], status);
    for (size_t i = 0; i < sizeof pool_metrics / sizeof *pool_metrics; i++) {
        size_t j;
        const json_t *pool;
        declare(out, pool_metrics[i].name, pool_metrics[i].type, pool_metrics[i].help);
        json_array_foreach (json_object_get(status, "pools"), j, pool)
            pool_metrics[i].print(out, pool, status_json_string(pool, "name"));
    }
}
