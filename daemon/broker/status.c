#include "daemon/broker/status.h"

#include "daemon/broker/allowance.h"
#include "daemon/broker/pool.h"
#include "daemon/broker/succession.h"
#include "daemon/util/latency.h"
#include "daemon/util/process.h"

#include <jansson.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

static const char *const generation_states[] = {
    [GENERATION_BUILDING] = "building", [GENERATION_STARTING] = "starting",
    [GENERATION_SERVING] = "serving",   [GENERATION_DRAINING] = "draining",
    [GENERATION_ENDING] = "ending",     [GENERATION_ENDED] = "ending",
};

static const char *const child_states[] = {
    [CHILD_STARTING] = "starting",
    [CHILD_IDLE] = "idle",
    [CHILD_BUSY] = "busy",
    [CHILD_STOPPING] = "stopping",
};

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
        char *ascii = buffer_must(strdup(text));
        for (char *at = ascii; *at; at++)
            *at = (char)(*at & 0x80 ? '?' : *at);
        value = json_string(ascii);
        free(ascii);
    }
    json_object_set_new(object, key, value);
}

static json_t *put(json_t *object, const char *key, json_t *container)
{
    json_object_set_new(object, key, container);
    return container;
}

static json_t *add_object(json_t *array)
{
    json_t *object = json_object();
    json_array_append_new(array, object);
    return object;
}

static void describe_master(json_t *out, const struct generation *generation)
{
    put_int(out, "pid", (uint64_t)generation->pid);
    put_int(out, "generation", generation->number);
    put_text(out, "state", generation_states[generation->state]);
    put_int(out, "private_bytes", process_private_bytes(generation->pid));
    put_int(out, "shared_bytes", generation->built.shared_bytes);
    put_int(out, "huge_bytes", generation->built.huge_bytes);
    put_real(out, "build_seconds", (double)generation->built.build_ns / 1e9);
    put_real(out, "freeze_seconds", (double)generation->built.freeze_ns / 1e9);
    if (generation->state == GENERATION_BUILDING)
        put_text(out, "step", generation->step);
    if (generation->state == GENERATION_BUILDING && generation->progress >= 0)
        put_real(out, "progress", generation->progress);
}

static void describe_child(json_t *out, const struct child *child)
{
    const struct generation *generation = child->crew->generation;
    bool is_leaving =
        child->lost || (generation->state > GENERATION_SERVING && !child->batch.count);
    put_int(out, "pid", (uint64_t)child->pid);
    put_int(out, "generation", generation->number);
    put_text(out, "state", child_states[is_leaving ? CHILD_STOPPING : child->state]);
    put_int(out, "jobs", child->jobs);
    put_int(out, "private_bytes", process_private_bytes(child->pid));
    put_int(out, "start_us", (child->start.start_ns + 999) / 1000);
    put_real(out, "fork_us", (double)child->start.fork_ns / 1e3);
    put_real(out, "rekey_us", (double)child->start.rekey_ns / 1e3);
    put_int(out, "start_faults", child->start.faults);
}

/* Lists the pool's workers of every generation, and returns how many jobs wait for them. */
static size_t describe_children(json_t *out, const struct pool *pool)
{
    size_t waiting = 0;
    const struct generation *generation;
    const struct child *child;
    TAILQ_FOREACH (generation, &generations, in_all)
        for (size_t i = 0; i < generation->conf->pool_count; i++) {
            const struct crew *crew = &generation->crews[i];
            if (crew->pool ? crew->pool != pool
                           : strcasecmp(crew->conf->name, pool->conf.name) != 0)
                continue;
            waiting += crew->leftover_count;
            TAILQ_FOREACH (child, &crew->children, in_crew)
                if (child->pid)
                    describe_child(add_object(out), child);
        }
    return waiting;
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

static void describe_pool(json_t *out, const struct pool *pool)
{
    put_text(out, "name", pool->conf.name);
    put_text(out, "listen", pool->conf.listen);
    put_text(out, "rekey", conf_rekey_name(pool->conf.rekey));
    put_int(out, "min_workers", pool->conf.min_workers);
    put_int(out, "max_workers", pool->conf.max_workers);
    put_int(out, "connections", pool->client_count);
    put_int(out, "worker_starts", pool->past_starts + (pool->crew ? pool->crew->spawned : 0));
    put_int(out, "worker_deaths", pool->past_deaths + (pool->crew ? pool->crew->deaths : 0));
    json_t *jobs = put(out, "jobs", json_object());
    for (size_t i = 0; i < OUTCOME_COUNT; i++)
        put_int(jobs, metrics_outcomes[i].label, pool->metrics.outcomes[i]);
    describe_latency(put(out, "latency", json_object()), &pool->metrics);
    size_t leftovers = describe_children(put(out, "workers", json_array()), pool);
    put_int(out, "queued", pool->waiting + leftovers);
}

static void describe_tables(json_t *out, const struct generation *generation)
{
    for (size_t i = 0; generation->built.build_ns && i < generation->conf->table_count; i++) {
        json_t *table = add_object(out);
        put_text(table, "name", generation->conf->tables[i].name);
        put_text(table, "file", generation->conf->tables[i].file);
        put_int(table, "rows", generation->tables[i].rows);
        put_int(table, "file_time", generation->tables[i].file_time);
    }
}

static void describe_broker(json_t *out)
{
    put_int(out, "pid", (uint64_t)getpid());
    put_real(out, "uptime_seconds", broker.now - broker.began);
    put_int(out, "private_bytes", process_private_bytes(getpid()));
    put_int(out, "buffered_bytes", allowance_total());
    put_int(out, "descriptors", process_count_descriptors());
}

char *status_as_json(void)
{
    json_t *root = json_object();
    const struct generation *shown = succession.serving ?: succession.coming;
    if (broker.stopping)
        shown = TAILQ_LAST(&generations, generation_list);
    put_text(root, "version", BROOD_VERSION);
    put_text(root, "state",
             broker.stopping      ? "stopping"
             : succession.serving ? "serving"
                                  : "building");
    put_int(root, "generation", succession.last_number);
    put_int(root, "reloads", succession.reloads);
    put_int(root, "failed_reloads", succession.failed_reloads);
    put_text(root, "last_failure", succession.last_failure);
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
        if (!pool->closing || broker.stopping)
            describe_pool(add_object(list), pool);

    char *text = buffer_must(json_dumps(root, JSON_COMPACT | JSON_REAL_PRECISION(10)));
    json_decref(root);
    return text;
}
