#include "daemon/broker/generation.h"

#include "daemon/broker/batch.h"
#include "daemon/broker/dispatch.h"
#include "daemon/broker/pool.h"
#include "daemon/broker/spawn.h"
#include "daemon/util/log.h"
#include "daemon/util/process.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define EXIT_SECONDS 1.0 /* for the last workers to leave by themselves */

enum { MESSAGES_AT_ONCE = 256 };

struct generation_list generations = TAILQ_HEAD_INITIALIZER(generations);

void generation_end(struct generation *generation)
{
    if (generation->state >= GENERATION_ENDING)
        return;
    generation->state = GENERATION_ENDING;
    process_kill(generation->pid);
}

void generation_fail(struct generation *generation, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (!*generation->cause && generation->state < GENERATION_ENDING)
        vsnprintf(generation->cause, sizeof generation->cause, format, arguments);
    va_end(arguments);
    generation_end(generation);
}

static void show_progress(struct generation *generation, const struct message_received *received)
{
    snprintf(generation->step, sizeof generation->step, "%.*s", (int)sizeof generation->step - 1,
             received->text);
    generation->progress = (double)received->message.progress.permille / 1000;
    /* A quick build draws nothing. */
    if (broker.now - generation->began > 0.2)
        log_progress(generation->step, generation->progress);
}

static void finish_build(struct generation *generation, const struct message_built *built)
{
    if (generation->state != GENERATION_BUILDING)
        return;
    generation->state = GENERATION_STARTING;
    generation->built = *built;
    ev_timer_stop(EV_DEFAULT_UC, &generation->timer);
    log_print(LOG_INFO, "generation %u has built %s in %.2f s", generation->number,
              process_describe_bytes(built->shared_bytes).text,
              (double)(built->build_ns + built->freeze_ns) / 1e9);
}

/* False for a message that no sound master sends. */
static bool handle(struct generation *generation, const struct message_received *received)
{
    const struct message *message = &received->message;
    struct child *child;
    switch (message->type) {
    case MESSAGE_LOG:
        log_print(log_known_priority(message->log.priority), "%s", received->text);
        return true;
    case MESSAGE_PROGRESS:
        show_progress(generation, received);
        return true;
    case MESSAGE_TABLE:
        if (message->table.index >= generation->conf->table_count)
            return false;
        generation->tables[message->table.index] =
            (struct generation_table){message->table.rows, message->table.file_time};
        return true;
    case MESSAGE_BUILT:
        finish_build(generation, &message->built);
        return true;
    case MESSAGE_FAILED:
        if (!*generation->cause && *received->text)
            snprintf(generation->cause, sizeof generation->cause, "%s%s%s",
                     message->failed.heap_is_corrupt ? generation->step : "",
                     message->failed.heap_is_corrupt ? " corrupted the heap: " : "",
                     received->text);
        return true;
    case MESSAGE_FORKED:
        generation->unforked--;
        if ((child = child_find(generation, message->forked.worker)))
            child_forked(child, (pid_t)message->forked.pid, (int)message->forked.error);
        return child;
    case MESSAGE_EXITED:
        if ((child = child_find(generation, message->exited.worker)))
            child_exited(child, (int)message->exited.status);
        return child;
    default:
        return false;
    }
}

static void read_messages(struct generation *generation, int most)
{
    struct message_received received;
    while (most-- && ev_is_active(&generation->socket)) {
        enum message_result result = message_receive(generation->socket.fd, &received, NULL);
        if (result == MESSAGE_NONE)
            return;
        if (result == MESSAGE_OK && handle(generation, &received))
            continue;
        ev_io_stop(EV_DEFAULT_UC, &generation->socket);
        if (result != MESSAGE_CLOSED)
            generation_fail(generation, "the master wrote garbage to its socket");
        generation->was_lost = generation->state < GENERATION_ENDING;
        generation_end(generation);
    }
}

static void on_readable(struct ev_loop *loop, ev_io *watcher, int events)
{
    (void)loop, (void)events;
    read_messages(watcher->data, MESSAGES_AT_ONCE);
}

static void on_timer(struct ev_loop *loop, ev_timer *watcher, int events)
{
    (void)loop, (void)events;
    struct generation *generation = watcher->data;
    if (generation->state == GENERATION_BUILDING)
        generation_fail(generation, "the build was still at %s after build_timeout (%g s)",
                        generation->step, generation->conf->build_timeout);
    else
        generation_end(generation);
}

void generation_reaped(pid_t pid, int status)
{
    struct generation *generation;
    TAILQ_FOREACH (generation, &generations, in_all)
        if (generation->pid == pid && generation->state != GENERATION_ENDED)
            break;
    if (!generation)
        return;
    bool was_planned = generation->state == GENERATION_ENDING && !generation->was_lost;
    generation->state = GENERATION_ENDED;
    read_messages(generation, 16 * MESSAGES_AT_ONCE);
    bool was_building = !generation->built.build_ns;
    if (!was_planned && !*generation->cause)
        snprintf(generation->cause, sizeof generation->cause, "the master %s%s%s",
                 process_describe_end(status).text, was_building ? " while building " : "",
                 was_building ? generation->step : "");
}

struct generation *generation_start(struct conf *conf, unsigned number)
{
    struct generation *generation = buffer_must(malloc(sizeof *generation));
    *generation = (struct generation){
        .number = number,
        .conf = conf,
        .crews = buffer_must(calloc(conf->pool_count, sizeof *generation->crews)),
        .tables = buffer_must(calloc(conf->table_count + 1, sizeof *generation->tables)),
        .began = broker.now,
        .step = "the dataset",
        .progress = -1,
    };
    for (size_t i = 0; i < conf->pool_count; i++)
        crew_init(&generation->crews[i], generation, &conf->pools[i]);
    TAILQ_INSERT_TAIL(&generations, generation, in_all);

    int socket = spawn_master(conf, &generation->pid);
    ev_io_init(&generation->socket, on_readable, socket, EV_READ);
    ev_init(&generation->timer, on_timer);
    generation->socket.data = generation->timer.data = generation;
    if (socket < 0) {
        snprintf(generation->cause, sizeof generation->cause, "cannot start a master: %s",
                 strerror(errno));
        generation->state = GENERATION_ENDED;
        broker_hurry();
        return generation;
    }
    ev_io_start(EV_DEFAULT_UC, &generation->socket);
    if (conf->build_timeout)
        broker_wake_within(&generation->timer, conf->build_timeout);
    return generation;
}

void generation_destroy(struct generation *generation)
{
    log_progress(NULL, 0);
    for (size_t i = 0; i < generation->conf->pool_count; i++)
        crew_disband(&generation->crews[i], generation->cause);
    ev_io_stop(EV_DEFAULT_UC, &generation->socket);
    ev_timer_stop(EV_DEFAULT_UC, &generation->timer);
    if (generation->socket.fd >= 0)
        close(generation->socket.fd);
    TAILQ_REMOVE(&generations, generation, in_all);
    conf_free(generation->conf);
    free(generation->crews);
    free(generation->tables);
    free(generation);
}

bool generation_is_ready(const struct generation *generation)
{
    bool is_ready = generation->state == GENERATION_STARTING;
    for (size_t i = 0; is_ready && i < generation->conf->pool_count; i++)
        is_ready = crew_is_ready(&generation->crews[i]);
    return is_ready;
}

void generation_tend(struct generation *generation)
{
    if (generation->state == GENERATION_BUILDING || generation->state >= GENERATION_ENDING)
        return;
    bool is_done = generation->state == GENERATION_DRAINING, has_children = false;
    bool has_exiting = false;
    for (size_t i = 0; i < generation->conf->pool_count; i++) {
        struct crew *crew = &generation->crews[i];
        dispatch_run(crew);
        crew_tend(crew);
        is_done = is_done && crew_is_done(crew);
        has_children |= crew->child_count > 0;
        for (const struct child *child = TAILQ_FIRST(&crew->children); is_done && child;
             child = TAILQ_NEXT(child, in_crew))
            has_exiting |= child_is_exiting(child);
    }
    /* A worker that is running its exit hooks has a deadline of its own. */
    if (has_exiting)
        return;
    if (is_done && has_children)
        broker_wake_within(&generation->timer, EXIT_SECONDS);
    else if (is_done)
        generation_end(generation);
}

void generation_abort_jobs(const struct pool *pool, const char *words)
{
    for (struct child *child = TAILQ_FIRST(&batch_holders), *next; child; child = next) {
        next = TAILQ_NEXT(child, in_all_busy);
        const struct request *running = TAILQ_FIRST(&child->batch.requests);
        if (running && running->client->pool == pool)
            child_kill(child, OUTCOME_TIMEOUT, "%s", words);
    }
    struct generation *generation;
    TAILQ_FOREACH (generation, &generations, in_all)
        for (size_t i = 0; i < generation->conf->pool_count; i++) {
            struct crew *crew = &generation->crews[i];
            while (crew->leftover_count && TAILQ_FIRST(&crew->leftovers)->client->pool == pool)
                request_fail(crew_take_leftover(crew), OUTCOME_OVERLOADED, POOL_CLOSING_CAUSE);
        }
}
