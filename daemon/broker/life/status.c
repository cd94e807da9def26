#include "daemon/broker/life/status.h"

#include "daemon/broker/account.h"
#include "daemon/broker/front/spill.h"
#include "daemon/broker/life/pool.h"
#include "daemon/broker/life/reload.h"
#include "daemon/util/clock.h"
#include "daemon/util/latency.h"
#include "daemon/util/open_files.h"
#include "daemon/util/process.h"

#include <ctype.h>
#include <jansson.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *const generation_states[] = {
    [GENERATION_BUILDING] = "building", [GENERATION_STARTING] = "starting",
    [GENERATION_SERVING] = "serving",   [GENERATION_DRAINING] = "draining",
    [GENERATION_ENDING] = "ending",     [GENERATION_ENDED] = "ending",
};

static const char *const worker_states[] = {
    [WORKER_STARTING] = "starting", [WORKER_IDLE] = "idle",        [WORKER_BUSY] = "busy",
    [WORKER_LOST] = "stopping",     [WORKER_EXITING] = "stopping", [WORKER_KILLED] = "stopping",
};

static const char *const outcomes[METRICS_OUTCOMES] = {
    [OUTCOME_OK] = "ok",
    [OUTCOME_ERROR] = "error",
    [OUTCOME_CRASHED] = "crashed",
    [OUTCOME_TIMEOUT] = "timeout",
    [OUTCOME_OVERLOADED] = "overloaded",
};

static double began;

void status_init(void)
{
    began = clock_seconds();
}

static void put_int(json_t *object, const char *key, uint64_t value)
{
    json_object_set_new(object, key, json_integer((json_int_t)value));
}

static void put_real(json_t *object, const char *key, double value)
{
    json_object_set_new(object, key, json_real(value));
}

/* A path or a cause need not be UTF-8, which JSON must be. */
static void put_text(json_t *object, const char *key, const char *text)
{
    json_t *value = text ? json_string(text) : json_null();
    if (!value && text) {
        char *ascii = strdup(text);
        for (char *at = ascii; at && *at; at++)
            *at = (char)(*at & 0x80 ? '?' : *at);
        value = json_string(ascii);
        free(ascii);
    }
    json_object_set_new(object, key, value);
}

static json_t *put(json_t *object, const char *key, json_t *container)
{
    return json_object_set_new(object, key, container) == 0 ? container : NULL;
}

static json_t *add_object(json_t *array)
{
    json_t *object = json_object();
    return json_array_append_new(array, object) == 0 ? object : NULL;
}

static void describe_master(json_t *out, const struct generation *generation)
{
    pid_t pid = master_link_pid(&generation->master);
    put_int(out, "pid", (uint64_t)pid);
    put_int(out, "generation", generation->number);
    put_text(out, "state", generation_states[generation->state]);
    put_int(out, "private_bytes", process_private_bytes(pid));
    put_int(out, "shared_bytes", generation->master.built.shared_bytes);
    put_int(out, "huge_bytes", generation->master.built.huge_bytes);
    put_real(out, "build_seconds", (double)generation->master.built.build_ns / 1e9);
    put_real(out, "freeze_seconds", (double)generation->master.built.freeze_ns / 1e9);
    if (generation->state == GENERATION_BUILDING)
        put_text(out, "step", generation->step);
    if (generation->state == GENERATION_BUILDING && generation->progress >= 0)
        put_real(out, "progress", generation->progress);
}

/* The name is a client's text, and is shown on terminals. */
static void describe_running_job(json_t *out, const struct batch *batch)
{
    const struct job *job = TAILQ_FIRST(&batch->jobs);
    char name[JOB_NAME_MAX + 1];
    job->handler->describe(job, name, sizeof name);
    for (char *at = name; *at; at++)
        *at = (char)(iscntrl((unsigned char)*at) ? '?' : *at);
    put_text(out, "job", name);
    put_real(out, "job_seconds", events_now - batch->progress_at);
}

static void describe_worker(json_t *out, const struct generation *generation,
                            const struct worker *worker)
{
    bool is_leaving = generation->state > GENERATION_SERVING && !worker->batch.count;
    put_int(out, "pid", (uint64_t)worker->process.pid);
    put_int(out, "generation", generation->number);
    put_text(out, "state", worker_states[is_leaving ? WORKER_EXITING : worker->state]);
    put_int(out, "jobs", worker->batch.answered);
    if (worker->batch.count)
        describe_running_job(out, &worker->batch);
    put_int(out, "private_bytes", process_private_bytes(worker->process.pid));
    put_int(out, "start_us", (worker->start.start_ns + 999) / 1000);
    put_real(out, "fork_us", (double)worker->start.fork_ns / 1e3);
    put_real(out, "rekey_us", (double)worker->start.rekey_ns / 1e3);
    put_int(out, "start_faults", worker->start.faults);
}

/* Lists the pool's workers of every generation, and returns how many jobs are kept for them. */
static size_t describe_workers(json_t *out, const struct pool *pool)
{
    size_t kept = 0;
    const struct generation *generation;
    const struct worker *worker;
    TAILQ_FOREACH (generation, &generations, in_all)
        for (size_t i = 0; i < generation->conf->pool_count; i++) {
            const struct crew *crew = &generation->crews[i];
            if (crew->lane.queue ? crew != pool->crew
                                 : strcasecmp(crew->workers.pool->name, pool->settings->name) != 0)
                continue;
            kept += crew->lane.kept_count;
            TAILQ_FOREACH (worker, &crew->workers.roster.all, in_set)
                if (worker->process.pid)
                    describe_worker(add_object(out), generation, worker);
        }
    return kept;
}

static void describe_latency(json_t *out, const struct metrics *metrics)
{
    put_real(out, "p50_us", latency_percentile(metrics->latencies, 0.5));
    put_real(out, "p99_us", latency_percentile(metrics->latencies, 0.99));
    put_real(out, "sum_seconds", metrics->latency_sum);
    json_t *buckets = put(out, "buckets", json_array());
    for (size_t i = 0; i < LATENCY_BUCKETS; i++)
        json_array_append_new(buckets, json_integer((json_int_t)metrics->latencies[i]));
}

static void describe_job(json_t *list, const char *name, const struct metrics *metrics)
{
    static const char *const keys[METRICS_OUTCOMES] = {
        [OUTCOME_OK] = "ok",
        [OUTCOME_ERROR] = "errors",
        [OUTCOME_CRASHED] = "crashes",
        [OUTCOME_TIMEOUT] = "timeouts",
        [OUTCOME_OVERLOADED] = "overloaded",
    };
    uint64_t calls = 0;
    for (size_t i = 0; i < METRICS_OUTCOMES; i++)
        calls += metrics->outcomes[i];
    if (!calls)
        return;
    json_t *out = add_object(list);
    put_text(out, "name", name);
    put_int(out, "calls", calls);
    for (size_t i = 0; i < METRICS_OUTCOMES; i++)
        put_int(out, keys[i], metrics->outcomes[i]);
    describe_latency(put(out, "latency", json_object()), metrics);
}

static void describe_jobs(json_t *list, const struct by_job *table)
{
    for (unsigned i = 1; i <= table->count; i++)
        describe_job(list, table->rows[i]->name, &table->rows[i]->metrics);
    /* No job's name has a space. */
    describe_job(list, "(other names)", &table->others);
}

static void describe_responses(json_t *out, const struct http_site *site)
{
    for (unsigned i = 0; i < HTTP_STATUSES; i++) {
        char status[8];
        if (site->responses[i] && sprintf(status, "%u", HTTP_FIRST_STATUS + i) > 0)
            put_int(out, status, site->responses[i]);
    }
}

static void describe_pool(json_t *out, const struct pool *pool)
{
    const struct queue *queue = &pool->endpoint.queue;
    put_text(out, "name", pool->settings->name);
    put_text(out, "listen", pool->settings->listen);
    put_text(out, "protocol", pool->endpoint.site ? "http" : "resp");
    put_text(out, "rekey", conf_rekey_name(pool->settings->rekey));
    put_int(out, "min_workers", pool->settings->min_workers);
    put_int(out, "max_workers", pool->settings->max_workers);
    put_int(out, "connections", pool->endpoint.connection_count);
    put_int(out, "worker_starts",
            pool->past_starts + (pool->crew ? pool->crew->workers.roster.spawned : 0));
    put_int(out, "worker_deaths",
            pool->past_deaths + (pool->crew ? pool->crew->workers.deaths.total : 0));
    struct metrics total = by_job_total(&queue->by_job);
    json_t *jobs = put(out, "jobs", json_object());
    for (size_t i = 0; i < METRICS_OUTCOMES; i++)
        put_int(jobs, outcomes[i], total.outcomes[i]);
    if (pool->endpoint.site)
        describe_responses(put(out, "responses", json_object()), pool->endpoint.site);
    describe_latency(put(out, "latency", json_object()), &total);
    describe_jobs(put(out, "by_job", json_array()), &queue->by_job);
    size_t kept = describe_workers(put(out, "workers", json_array()), pool);
    put_int(out, "queued", queue->waiting + kept);
}

static void describe_tables(json_t *out, const struct generation *generation)
{
    for (size_t i = 0; generation->master.built.build_ns && i < generation->conf->table_count;
         i++) {
        json_t *table = add_object(out);
        put_text(table, "name", generation->conf->tables[i].name);
        put_text(table, "file", generation->conf->tables[i].file);
        put_int(table, "rows", generation->tables[i].rows);
        put_int(table, "file_time", generation->tables[i].file_time);
    }
}

static bool count_one(int fd, void *count)
{
    (void)fd;
    ++*(size_t *)count;
    return true;
}

static size_t count_descriptors(void)
{
    /* From Linux 6.2 on, the folder's size is that number, which spares listing a crowd of them. */
    struct stat folder;
    if (stat("/proc/self/fd", &folder) == 0 && folder.st_size)
        return (size_t)folder.st_size;
    size_t count = 0;
    open_files_each(count_one, &count);
    return count;
}

static uint64_t own_private_bytes(void)
{
#ifdef __SANITIZE_ADDRESS__
    /* Most of the process's memory is then the sanitizer's. */
    size_t __sanitizer_get_current_allocated_bytes(void);
    return __sanitizer_get_current_allocated_bytes();
#else
    return process_private_bytes(getpid());
#endif
}

static void describe_broker(json_t *out)
{
    put_int(out, "pid", (uint64_t)getpid());
    put_real(out, "uptime_seconds", clock_seconds() - began);
    put_int(out, "private_bytes", own_private_bytes());
    put_int(out, "buffered_bytes", account_total);
    put_int(out, "spilled_bytes", spill_total());
    put_int(out, "descriptors", count_descriptors());
}

json_t *status_describe(void)
{
    if (!account_has_headroom())
        return NULL;
    json_t *root = json_object();
    bool is_stopping = reload.state == RELOAD_STOPPING;
    const struct generation *shown = reload.serving ?: reload.coming;
    if (is_stopping)
        shown = TAILQ_LAST(&generations, generation_list);
    put_text(root, "version", BROOD_VERSION);
    put_text(root, "state", is_stopping ? "stopping" : reload.serving ? "serving" : "building");
    put_int(root, "generation", reload.last_number);
    put_int(root, "reloads", reload.reloads);
    put_int(root, "failed_reloads", reload.failed_reloads);
    put_text(root, "last_failure", reload.last_failure);
    describe_broker(put(root, "broker", json_object()));

    json_t *master = put(root, "master", json_pack("{s:n}", "pid"));
    json_t *tables = put(root, "tables", json_array());
    if (shown) {
        describe_master(master, shown);
        describe_tables(tables, shown);
    }
    json_t *list = put(root, "generations", json_array());
    const struct generation *generation;
    TAILQ_FOREACH (generation, &generations, in_all)
        describe_master(add_object(list), generation);
    list = put(root, "pools", json_array());
    const struct pool *pool;
    TAILQ_FOREACH (pool, &pools, in_all)
        if (pool->state == POOL_OPEN || is_stopping)
            describe_pool(add_object(list), pool);
    return root;
}

char *status_as_json(void)
{
    json_t *root = status_describe();
    char *text = root ? json_dumps(root, JSON_COMPACT | JSON_REAL_PRECISION(10)) : NULL;
    json_decref(root);
    return text;
}
