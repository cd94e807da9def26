#include "daemon/broker/workers/worker_set.h"

#include "daemon/broker/workers/watchdog.h"

enum {
    MAX_EXITING = 64,   /* beyond twice the pool's size; slow exit hooks must not pile workers up */
    TRIES_TO_START = 3, /* before a generation that does not serve is given up */
};

void worker_set_init(struct worker_set *set, const struct conf *conf, size_t index,
                     struct master_link *master,
                     void (*give_back)(struct batch_terms *terms, struct job *job))
{
    *set = (struct worker_set){
        .conf = conf,
        .pool = &conf->pools[index],
        .index = index,
        .master = master,
        .terms = {conf->max_reply, conf->pools[index].timeout, give_back, {0}, &conf->pools[index]},
    };
    worker_init_roster(&set->roster);
    ev_init(&set->timer, events_wake);
}

void worker_set_destroy(struct worker_set *set, const char *cause)
{
    for (struct worker *worker = TAILQ_FIRST(&set->roster.all), *next; worker; worker = next) {
        next = TAILQ_NEXT(worker, in_set);
        worker_destroy(worker, cause);
    }
    ev_timer_stop(EV_DEFAULT_UC, &set->timer);
}

/* A master's news is mostly of the newest workers or of the oldest, so this looks from both ends.
 */
struct worker *worker_set_find(const struct worker_set *set, uint64_t number)
{
    uint64_t ordinal = number / set->conf->pool_count;
    struct worker *old = TAILQ_FIRST(&set->roster.all);
    struct worker *young = TAILQ_LAST(&set->roster.all, worker_list);
    while (old && old->ordinal != ordinal && young->ordinal != ordinal) {
        old = TAILQ_NEXT(old, in_set);
        young = TAILQ_PREV(young, worker_list, in_set);
    }
    return !old || old->ordinal == ordinal ? old : young;
}

bool worker_set_has_due(const struct worker_set *set)
{
    return !LIST_EMPTY(&set->due);
}

void worker_set_check_due(struct worker_set *set)
{
    for (struct worker *worker; (worker = deadlines_take_due(&set->due));)
        watchdog_check(worker);
}

static unsigned first_workers(const struct worker_set *set)
{
    /* Even a pool that idles at zero has to show that it can start one. */
    return policy_workers_wanted(set->pool, 1);
}

bool worker_set_is_ready(const struct worker_set *set)
{
    return set->roster.readied >= first_workers(set);
}

bool worker_set_can_serve(const struct worker_set *set)
{
    const struct roster *roster = &set->roster;
    return roster->readied && (!set->deaths.failed_starts || roster->counts[WORKER_BUSY] ||
                               roster->counts[WORKER_IDLE]);
}

bool worker_set_is_running_exit_hooks(const struct worker_set *set)
{
    const struct worker *worker;
    TAILQ_FOREACH (worker, &set->roster.in_state[WORKER_EXITING], in_state)
        if (ev_is_active(&worker->socket))
            return true;
    return false;
}

const char *worker_set_start_failure(const struct worker_set *set)
{
    bool is_hopeless =
        set->deaths.failed_starts >= TRIES_TO_START && !set->roster.counts[WORKER_BUSY];
    return is_hopeless ? set->deaths.start_failure : NULL;
}

static unsigned wanted(const struct worker_set *set, enum worker_set_goal goal, size_t demand)
{
    if (goal == WORKER_SET_DRAIN && !demand)
        return 0;
    if (goal == WORKER_SET_PROVE && !worker_set_is_ready(set))
        return first_workers(set);
    return policy_workers_wanted(set->pool, demand);
}

/* A worker that has died with no job may lengthen the pause, once its master says how it ended. */
static bool awaits_cause_of_death(const struct roster *roster)
{
    const struct worker *worker;
    TAILQ_FOREACH (worker, &roster->in_state[WORKER_LOST], in_state)
        if (!worker->batch.count)
            return true;
    return false;
}

static bool may_spawn(struct worker_set *set)
{
    const struct roster *roster = &set->roster;
    /* An eager worker holds a copy of the dataset, so none is forked ahead of its turn. */
    if (set->pool->rekey == CONF_REKEY_EAGER && roster->total >= set->pool->max_workers)
        return false;
    if (roster->total - roster->serving >= 2 * set->pool->max_workers + MAX_EXITING)
        return false;
    double wait = deaths_pause_left(&set->deaths);
    if (wait > 0)
        events_wake_within(&set->timer, wait);
    /* After a failed start, one at a time is tried. */
    bool is_trying = roster->counts[WORKER_STARTING] || roster->counts[WORKER_LOST];
    return wait <= 0 && master_link_is_free(set->master) && !awaits_cause_of_death(roster) &&
           !(set->deaths.failed_starts && is_trying);
}

/* One worker in a pass, and the next no sooner than it too has been idle for long enough. */
static void shrink(struct worker_set *set)
{
    struct worker *oldest = TAILQ_FIRST(&set->roster.in_state[WORKER_IDLE]);
    if (!oldest || set->roster.serving <= set->pool->min_workers)
        return;
    double wait = oldest->since + set->pool->idle_timeout - events_now;
    bool only_showed_it_can_start = oldest->ordinal == 0 && !oldest->batch.answered;
    if (wait <= 0 || only_showed_it_can_start)
        worker_retire(oldest);
    else
        events_wake_within(&set->timer, wait);
}

void worker_set_resize(struct worker_set *set, enum worker_set_goal goal, size_t demand)
{
    if (goal == WORKER_SET_RETIRE) {
        for (struct worker *worker = TAILQ_FIRST(&set->roster.all); worker && set->roster.serving;
             worker = TAILQ_NEXT(worker, in_set))
            worker_retire(worker);
        return;
    }
    while (set->roster.serving < wanted(set, goal, demand) && may_spawn(set))
        worker_spawn(set);
    if (goal == WORKER_SET_SERVE)
        shrink(set);
}

void worker_set_abort_jobs(struct worker_set *set,
                           bool (*is_doomed)(const struct job *job, const void *context),
                           const void *context, const char *words)
{
    struct worker *worker;
    TAILQ_FOREACH (worker, &set->roster.all, in_set)
        if (worker->batch.count && is_doomed(TAILQ_FIRST(&worker->batch.jobs), context))
            worker_kill(worker, OUTCOME_TIMEOUT, "%s", words);
}
