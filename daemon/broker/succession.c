#include "daemon/broker/succession.h"

#include "daemon/broker/control.h"
#include "daemon/broker/listener.h"
#include "daemon/broker/notify.h"
#include "daemon/broker/policy.h"
#include "daemon/broker/pool.h"
#include "daemon/broker/spawn.h"
#include "daemon/util/log.h"

#include <inttypes.h>
#include <stdlib.h>

#define LONGEST_BACKOFF 30.0
#define SHORT_LIFE 1.0 /* masters that keep dying this soon are rebuilt at this pace */

struct succession succession;

static bool reload_is_due, is_reloading;
static struct request_queue callers = TAILQ_HEAD_INITIALIZER(callers);
static struct request_queue later_callers = TAILQ_HEAD_INITIALIZER(later_callers);
static struct conf *replacement; /* waits for the old generations to end */

static unsigned failed_builds; /* since a generation last served */
static unsigned short_lives;   /* in a row */
static double rebuild_at, promoted_at;
static ev_timer rebuild_timer;

/* Of each table in broker.conf, when it was last served. They outlast their generation, so that a
 * rebuild is held to them too. NULL until a generation has served. */
static uint64_t *served_rows;

static struct conf *copy_of(const struct conf *conf)
{
    return conf_parse(conf->path, conf->text, conf->text_size);
}

static void answer(struct request_queue *queue, const char *failure)
{
    while (!TAILQ_EMPTY(queue)) {
        struct request *caller = TAILQ_FIRST(queue);
        TAILQ_REMOVE(queue, caller, in_queue);
        control_answer_reload(caller, succession.last_number, failure);
    }
}

/* Ends an attempt at a new generation. `failure`, which may have several lines, is NULL if it
 * serves. */
static void conclude(const char *failure)
{
    free(succession.last_failure);
    succession.last_failure = failure ? buffer_must(strdup(failure)) : NULL;
    if (failure && (is_reloading || policy_worth_logging(failed_builds)))
        for (const char *line = failure, *end; *line; line = end + (*end == '\n')) {
            end = strchrnul(line, '\n');
            log_print(LOG_ERR, "%s%.*s", is_reloading ? "reload failed: " : "", (int)(end - line),
                      line);
        }
    succession.reloads += is_reloading && !failure;
    succession.failed_reloads += is_reloading && failure;
    is_reloading = false;
    answer(&callers, failure);
    if (succession.last_number && !broker.stopping) {
        listener_keep_only_served();
        notify_ready(succession.serving ? succession.last_number : 0, failure);
    }
}

/* Reads the file and opens the sockets that it names. NULL, once concluded, if either fails. */
static struct conf *prepare(void)
{
    struct conf *conf = conf_load(broker.path);
    struct buffer errors = {0};
    if (!conf->errors)
        conf_check_files(conf);
    for (char **error = conf->errors; error && *error; error++)
        buffer_printf(&errors, "%s%s", error == conf->errors ? "" : "\n", *error);
    if (!conf->errors && listener_open_all(conf, &errors))
        return conf;
    conclude(errors.data);
    buffer_free(&errors);
    conf_free(conf);
    return NULL;
}

static void build(struct conf *conf)
{
    succession.coming = generation_start(conf, succession.last_number + 1);
    notify_busy();
}

static void put_in_force(struct generation *generation)
{
    struct conf *old = broker.conf;
    broker.conf = copy_of(generation->conf);
    if (old)
        conf_free(old);
    pool_adopt(generation);
    listener_serve_all(broker.conf);
}

bool succession_begin(void)
{
    ev_init(&rebuild_timer, broker_wake);
    struct conf *conf = prepare();
    if (!conf)
        return false;
    build(conf);
    /* With nothing older to wait for, each pool serves as soon as it has a worker. */
    put_in_force(succession.coming);
    return true;
}

static void retire_serving(void)
{
    if (succession.serving && succession.serving->state == GENERATION_SERVING)
        succession.serving->state = GENERATION_DRAINING;
    succession.serving = NULL;
    broker_hurry();
}

/* A table that has lost all of its rows most likely comes from an export that failed. */
static void refuse_emptied_tables(struct generation *generation)
{
    for (size_t i = 0; served_rows && i < generation->conf->table_count; i++) {
        const struct conf_table *table = &generation->conf->tables[i];
        if (generation->tables[i].rows || table->may_become_empty)
            continue;
        for (size_t j = 0; j < broker.conf->table_count; j++)
            if (served_rows[j] && strcasecmp(broker.conf->tables[j].name, table->name) == 0)
                generation_fail(generation,
                                "%s: no rows, where [table:%s] had %" PRIu64
                                "; if that is meant, set \"min_rows = 0\"",
                                table->file, table->name, served_rows[j]);
    }
}

static void remember_rows(const struct generation *generation)
{
    free(served_rows);
    served_rows = buffer_must(calloc(generation->conf->table_count + 1, sizeof *served_rows));
    for (size_t i = 0; i < generation->conf->table_count; i++)
        served_rows[i] = generation->tables[i].rows;
}

static void promote(struct generation *generation)
{
    retire_serving();
    if (succession.last_number)
        put_in_force(generation);
    remember_rows(generation);
    generation->state = GENERATION_SERVING;
    succession.serving = generation;
    succession.coming = NULL;
    succession.last_number = generation->number;
    promoted_at = broker.now;
    failed_builds = 0;
    log_print(LOG_INFO, "generation %u is serving", generation->number);
    conclude(NULL);
}

static void bury(struct generation *generation)
{
    if (generation == succession.coming) {
        succession.coming = NULL;
        failed_builds += !succession.serving;
        rebuild_at = broker.now + policy_backoff(failed_builds, LONGEST_BACKOFF);
        conclude(generation->cause);
        if (!succession.last_number) {
            broker.exit_status = 1;
            broker_stop();
        }
    } else if (*generation->cause) {
        log_print(LOG_ERR, "generation %u has ended: %s", generation->number, generation->cause);
    }
    if (generation == succession.serving) {
        succession.serving = NULL;
        short_lives = broker.now - promoted_at < SHORT_LIFE ? short_lives + 1 : 0;
        rebuild_at = broker.now + policy_backoff(short_lives, SHORT_LIFE);
    }
    generation_destroy(generation);
    broker_hurry();
}

void succession_reload(struct request *caller)
{
    if (caller)
        TAILQ_INSERT_TAIL(&later_callers, caller, in_queue);
    reload_is_due = true;
}

static void begin_reload(void)
{
    reload_is_due = false;
    is_reloading = true;
    TAILQ_CONCAT(&callers, &later_callers, in_queue);
    log_print(LOG_INFO, "reloading %s", broker.path);
    notify_reloading();
    struct conf *conf = prepare();
    if (!conf || conf->reload == CONF_RELOAD_OVERLAP) {
        if (conf)
            build(conf);
        return;
    }
    replacement = conf;
    struct pool *pool;
    TAILQ_FOREACH (pool, &pools, in_all)
        pool_release_crew(pool);
    retire_serving();
}

/* The settings are those in force: an edit to the file waits for the reload that it was made for.
 */
static void rebuild_when_due(void)
{
    if (rebuild_at > broker.now)
        broker_wake_within(&rebuild_timer, rebuild_at - broker.now);
    else
        build(copy_of(broker.conf));
}

static void start_next(void)
{
    if (reload_is_due && !replacement)
        begin_reload();
    if (replacement && TAILQ_EMPTY(&generations)) {
        build(replacement);
        replacement = NULL;
    }
    if (!succession.serving && !succession.coming && !replacement)
        rebuild_when_due();
}

void succession_tend(void)
{
    if (succession.coming && succession.coming->state == GENERATION_STARTING)
        refuse_emptied_tables(succession.coming);
    if (succession.coming && generation_is_ready(succession.coming))
        promote(succession.coming);
    for (struct generation *generation = TAILQ_FIRST(&generations), *next; generation;
         generation = next) {
        next = TAILQ_NEXT(generation, in_all);
        if (generation->state == GENERATION_ENDED)
            bury(generation);
        else
            generation_tend(generation);
    }
    if (broker.stopping)
        answer(&later_callers, "the daemon is stopping");
    else if (!succession.coming)
        start_next();
}

bool succession_is_hopeful(void)
{
    return (succession.coming || replacement) && !failed_builds;
}

void succession_stop(void)
{
    struct generation *coming = succession.coming;
    /* Of the first generation, some pools may already be running jobs. */
    if (coming && coming->state == GENERATION_STARTING)
        coming->state = GENERATION_DRAINING;
    else if (coming)
        generation_end(coming);
    succession.coming = NULL;
    if (replacement)
        conf_free(replacement);
    replacement = NULL;
    answer(&callers, "the daemon is stopping");
    retire_serving();
}

bool succession_is_over(void)
{
    return TAILQ_EMPTY(&generations) && !spawn_has_strays();
}
