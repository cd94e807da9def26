#include "daemon/broker/life/reload.h"

#include "daemon/broker/account.h"
#include "daemon/broker/front/control_session.h"
#include "daemon/broker/front/listener.h"
#include "daemon/broker/in_force.h"
#include "daemon/broker/invariant.h"
#include "daemon/broker/life/notify.h"
#include "daemon/broker/life/pool.h"
#include "daemon/broker/life/served_rows.h"
#include "daemon/broker/life/sockets.h"

#include <stdlib.h>

#define LONGEST_BACKOFF 30.0
#define SHORT_LIFE 1.0 /* masters that keep dying this soon are rebuilt at this pace */
#define NO_MEMORY "the broker is out of memory"

struct reload reload;

static const char *ini_path;
static uint64_t attempts; /* to reload, that have got as far as reading the file */
static bool is_requested;
static const struct conf *replacement; /* in RELOAD_REPLACING */

static unsigned failed_builds; /* since a generation last served */
static unsigned short_lives;   /* in a row */
static double rebuild_at, promoted_at;
static ev_timer rebuild_timer;

static void log_failure(const char *prefix, const char *failure)
{
    for (const char *line = failure, *end; *line; line = end + (*end == '\n')) {
        end = strchrnul(line, '\n');
        log_print(LOG_ERR, "%s%.*s", prefix, (int)(end - line), line);
    }
}

/* Ends an attempt at a new generation. `failure`, which may have several lines, is NULL if it
 * serves. */
static void conclude(const char *failure)
{
    bool is_reload = reload.state == RELOAD_BUILDING;
    free(reload.last_failure);
    reload.last_failure = failure ? strdup(failure) : NULL;
    if (failure && (is_reload || policy_worth_logging(failed_builds)))
        log_failure(is_reload ? "reload failed: " : "", failure);
    if (is_reload) {
        ++*(failure ? &reload.failed_reloads : &reload.reloads);
        reload.state = RELOAD_IDLE;
        control_session_answer_reloads(attempts, reload.last_number, failure);
    }
    if (reload.last_number) {
        listener_keep_only_served();
        notify_ready(reload.serving ? reload.last_number : 0, failure);
    }
    events_hurry();
}

static void fail_build(const char *cause)
{
    reload.coming = NULL;
    failed_builds += !reload.serving;
    rebuild_at = events_now + policy_backoff(failed_builds, LONGEST_BACKOFF);
    conclude(cause);
}

/* Reads the file and opens the sockets that it names. NULL, once concluded, if either fails. */
static const struct conf *prepare(void)
{
    if (!account_has_headroom()) {
        conclude(NO_MEMORY);
        return NULL;
    }
    struct conf *conf = conf_load(ini_path);
    struct buffer errors = {0};
    if (!conf->errors)
        conf_check_files(conf);
    for (char **error = conf->errors; error && *error; error++)
        buffer_printf(&errors, "%s%s", error == conf->errors ? "" : "\n", *error);
    if (!conf->errors && sockets_prepare(conf, &errors))
        return conf;
    conclude(errors.data);
    buffer_free(&errors);
    conf_release(conf);
    return NULL;
}

static void build(const struct conf *conf)
{
    reload.coming = account_has_headroom() ? generation_start(conf, reload.last_number + 1) : NULL;
    if (reload.coming)
        notify_building(reload.coming);
    else
        fail_build(NO_MEMORY);
}

static void put_in_force(struct generation *generation)
{
    in_force_replace(generation->conf);
    pool_adopt(generation);
    sockets_serve(in_force);
}

bool reload_begin(const char *path)
{
    ini_path = path;
    ev_init(&rebuild_timer, events_wake);
    const struct conf *conf = prepare();
    if (conf)
        build(conf);
    conf_release(conf);
    /* With nothing older to wait for, each pool serves as soon as it has a worker. */
    if (reload.coming)
        put_in_force(reload.coming);
    return reload.coming;
}

static void retire_serving(void)
{
    if (reload.serving)
        generation_drain(reload.serving);
    reload.serving = NULL;
}

static void promote(struct generation *generation)
{
    retire_serving();
    if (reload.last_number)
        put_in_force(generation);
    served_rows_remember(generation);
    generation_serve(generation);
    reload.serving = generation;
    reload.coming = NULL;
    reload.last_number = generation->number;
    promoted_at = events_now;
    failed_builds = 0;
    log_print(LOG_INFO, "generation %u is serving", generation->number);
    conclude(NULL);
}

static void promote_if_ready(struct generation *generation)
{
    if (generation->state == GENERATION_STARTING)
        served_rows_check(generation);
    if (!generation_is_ready(generation))
        return;
    if (account_has_headroom())
        promote(generation);
    else
        generation_fail(generation, NO_MEMORY);
}

static void destroy_generation(struct generation *generation)
{
    if (generation == reload.coming)
        fail_build(generation->cause);
    else if (*generation->cause)
        log_print(LOG_ERR, "generation %u has ended: %s", generation->number, generation->cause);
    if (generation == reload.serving) {
        reload.serving = NULL;
        short_lives = events_now - promoted_at < SHORT_LIFE ? short_lives + 1 : 0;
        rebuild_at = events_now + policy_backoff(short_lives, SHORT_LIFE);
    }
    pool_release_crews(generation);
    generation_destroy(generation);
    events_hurry();
}

uint64_t reload_request(void)
{
    is_requested = true;
    return attempts + 1;
}

static void begin_reload(void)
{
    is_requested = false;
    attempts++;
    reload.state = RELOAD_BUILDING;
    log_print(LOG_INFO, "reloading %s", ini_path);
    const struct conf *conf = prepare();
    if (conf && conf->reload == CONF_RELOAD_REPLACE) {
        reload.state = RELOAD_REPLACING;
        replacement = conf;
        pool_release_crews(NULL);
        retire_serving();
    } else if (conf) {
        build(conf);
        conf_release(conf);
    }
}

static void build_replacement(void)
{
    reload.state = RELOAD_BUILDING;
    build(replacement);
    conf_release(replacement);
    replacement = NULL;
}

/* The release is the one in force: an edit to the file, or a link that has moved, waits for the
 * reload that it was made for. */
static void rebuild_when_due(void)
{
    if (rebuild_at > events_now)
        events_wake_within(&rebuild_timer, rebuild_at - events_now);
    else
        build(in_force);
}

/* Each generation holds a dataset. */
static bool has_room_for_a_generation(void)
{
    const struct generation *oldest = TAILQ_FIRST(&generations);
    return !oldest || !TAILQ_NEXT(oldest, in_all);
}

static void start_next(void)
{
    if (reload.state == RELOAD_IDLE && is_requested) {
        reload.state = RELOAD_WAITING;
        notify_reloading();
        if (!has_room_for_a_generation())
            log_print(LOG_INFO, "the reload waits for generation %u to finish its jobs",
                      TAILQ_FIRST(&generations)->number);
    }
    if (reload.state == RELOAD_WAITING && has_room_for_a_generation())
        begin_reload();
    if (reload.state == RELOAD_REPLACING && TAILQ_EMPTY(&generations))
        build_replacement();
    if (reload.state == RELOAD_IDLE && !reload.serving && has_room_for_a_generation())
        rebuild_when_due();
}

void reload_tend(void)
{
    if (reload.coming)
        promote_if_ready(reload.coming);
    for (struct generation *generation = TAILQ_FIRST(&generations), *next; generation;
         generation = next) {
        next = TAILQ_NEXT(generation, in_all);
        if (generation->state == GENERATION_ENDED)
            destroy_generation(generation);
        else
            generation_tend(generation);
    }
    /* A deadline may have made the broker read the news of the last worker's start. */
    if (reload.coming && generation_is_ready(reload.coming))
        events_hurry();
    if (reload.state == RELOAD_STOPPING)
        control_session_answer_reloads(UINT64_MAX, reload.last_number, "the daemon is stopping");
    else if (!reload.coming && reload.last_number)
        start_next();
    INVARIANT(reload.state != RELOAD_BUILDING || reload.coming);
    INVARIANT(reload.state != RELOAD_STOPPING || (!reload.serving && !reload.coming));
}

bool reload_is_hopeful(void)
{
    return (reload.coming || reload.state == RELOAD_REPLACING) && !failed_builds;
}

bool reload_has_given_up(void)
{
    return !reload.last_number && !reload.coming && reload.state != RELOAD_STOPPING;
}

void reload_stop(void)
{
    reload.state = RELOAD_STOPPING;
    /* Of the first generation, some pools may already be running jobs. */
    if (reload.coming)
        generation_drain(reload.coming);
    reload.coming = NULL;
    conf_release(replacement);
    replacement = NULL;
    retire_serving();
}
