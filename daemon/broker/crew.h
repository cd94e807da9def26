/* The workers that one generation has for one pool: how many there are, and when they are replaced.
 *
 * While it is its pool's crew it takes jobs from the pool's queue. Afterwards it has only its
 * leftovers: the jobs that would show a client old data after new if they ran anywhere else. */
#pragma once

#include "daemon/broker/child.h"
#include "daemon/broker/client.h"

#define CREW_LOST_CAUSE "the generation that this job had to run on has ended"

enum { CREW_COST_SLOTS = 256 };

struct crew {
    struct generation *generation;
    const struct conf_pool *conf;
    struct pool *pool; /* NULL before and after it is that pool's crew */
    struct request_queue leftovers;
    size_t leftover_count;
    unsigned pins; /* clients with more leftovers to come */

    struct child_list children;
    struct child_list idle, busy; /* the one that went idle last comes first */
    unsigned child_count, starting_count, busy_count;
    unsigned serving_count; /* the children that will take more jobs */
    size_t demand; /* jobs running and waiting, when the last dispatch ran out of workers */
    uint64_t spawned, readied, deaths;

    unsigned failures;      /* recent ones of the kinds that back off: to start, or of the heap */
    unsigned failed_starts; /* in a row */
    double failed_at;
    uint64_t recent_deaths; /* since the last quiet spell */
    double died_at;

    uint32_t costs[CREW_COST_SLOTS]; /* by the hash of a job's name */
    ev_timer timer;
};

void crew_init(struct crew *crew, struct generation *generation, const struct conf_pool *conf);

/* Once its master has gone: fails the running jobs with `cause`, and finds the others a place. */
void crew_disband(struct crew *crew, const char *cause);

/* Starts and stops workers as the demand and the settings have it. */
void crew_tend(struct crew *crew);

/* Whether as many workers have been ready as the pool starts with. */
bool crew_is_ready(const struct crew *crew);

/* Whether no job runs on it or can come to it any more. */
bool crew_is_done(const struct crew *crew);

/* Adds a taken request to the leftovers, last or first. */
void crew_keep(struct crew *crew, struct request *request);
void crew_keep_first(struct crew *crew, struct request *request);
struct request *crew_take_leftover(struct crew *crew);

void crew_pin(struct crew *crew, struct client *client);
void crew_unpin(struct client *client);

/* Counts an unplanned death, and says whether it is one to log. */
bool crew_count_death(struct crew *crew, bool backs_off);

/* A worker could not be forked or did not get ready. */
void crew_start_failed(struct crew *crew, const char *cause);
void crew_start_succeeded(struct crew *crew);
