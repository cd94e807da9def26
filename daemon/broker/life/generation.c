#include "daemon/broker/life/generation.h"

#include "daemon/broker/container.h"
#include "daemon/broker/life/output.h"
#include "daemon/broker/sched/dispatch.h"
#include "daemon/broker/sched/source.h"
#include "daemon/util/describe.h"
#include "daemon/util/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#define EXIT_SECONDS 1.0 /* for the master to reap the last workers */

enum { MESSAGES_AT_ONCE = 256, ALL_MESSAGES = 64 * MESSAGES_AT_ONCE };

struct generation_list generations = TAILQ_HEAD_INITIALIZER(generations);

static struct crew *end_of_crews(const struct generation *generation)
{
    return generation->crews + generation->conf->pool_count;
}

/* What the master has started comes to the broker when it dies, and the reaper kills that. */
static void end(struct generation *generation)
{
    if (generation->state >= GENERATION_ENDING)
        return;
    generation->state = GENERATION_ENDING;
    pidfd_signal(&generation->master.process, SIGKILL);
}

void generation_fail(struct generation *generation, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (!*generation->cause && generation->state < GENERATION_ENDING)
        vsnprintf(generation->cause, sizeof generation->cause, format, arguments);
    va_end(arguments);
    end(generation);
}

/* A master hides from others as its workers will before it reports its first step. */
static void check_that_memory_is_visible(struct generation *generation)
{
    if (generation->state != GENERATION_BUILDING)
        return;
    for (const struct crew *crew = generation->crews; crew < end_of_crews(generation); crew++) {
        const struct conf_pool *pool = crew->workers.pool;
        if (!pool->max_memory)
            continue;
        if (!family_is_visible(generation->master.process.pid))
            generation_fail(
                generation,
                "%s:%u: max_memory of [pool:%s] cannot be enforced, since /proc hides "
                "the daemon's processes from it; put its user in the group of hidepid's "
                "gid= option, leave out ProtectProc=, or set \"max_memory = off\"",
                generation->conf->path, pool->line, pool->name);
        return;
    }
}

static void show_progress(struct generation *generation, const struct message_received *received)
{
    if (strncmp(generation->step, received->text, sizeof generation->step - 1) != 0)
        check_that_memory_is_visible(generation);
    snprintf(generation->step, sizeof generation->step, "%.*s", (int)sizeof generation->step - 1,
             received->text);
    generation->progress = (double)received->message.progress.permille / 1000;
    /* A quick build draws nothing. */
    if (events_now - generation->began > 0.2)
        log_progress(generation->step, generation->progress);
}

static void finish_build(struct generation *generation, const struct message_built *built, int maps)
{
    struct master_link *master = &generation->master;
    if (generation->state != GENERATION_BUILDING)
        return;
    generation->state = GENERATION_STARTING;
    master_link_note_built(master, built);
    log_print(LOG_INFO, "generation %u has built %s in %.2f s", generation->number,
              describe_bytes(built->shared_bytes).text,
              (double)(built->build_ns + built->freeze_ns) / 1e9);
    /* The kernel drops a descriptor that the receiver has no room for. */
    errno = EMFILE;
    if ((maps < 0 || !family_learn_inheritance(&master->inheritance, (pid_t)built->pid, maps)) &&
        errno != ESRCH)
        generation_fail(generation, "cannot read the master's mappings: %s", strerror(errno));
}

static struct worker *find_worker(const struct generation *generation, uint64_t number)
{
    return worker_set_find(
        &generation->crews[worker_set_index_of(generation->conf, number)].workers, number);
}

/* False for a message that no sound master sends. It may take a descriptor out of `fds`. */
static bool handle(struct generation *generation, const struct message_received *received, int *fds)
{
    const struct message *message = &received->message;
    struct worker *worker;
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
    case MESSAGE_JOB:
        known_jobs_add(&generation->jobs, received->text);
        return true;
    case MESSAGE_TEMPORARY:
        temporaries_add(&generation->temporaries, received->text);
        return true;
    case MESSAGE_BUILT:
        finish_build(generation, &message->built, fds[0]);
        return true;
    case MESSAGE_FAILED:
        if (!*generation->cause && *received->text)
            snprintf(generation->cause, sizeof generation->cause, "%s%s%s",
                     message->failed.heap_is_corrupt ? generation->step : "",
                     message->failed.heap_is_corrupt ? " corrupted the heap: " : "",
                     received->text);
        return true;
    case MESSAGE_FORKED:
        master_link_note_answer(&generation->master);
        if (!(worker = find_worker(generation, message->forked.worker)) || worker->process.pid)
            return false;
        worker_forked(worker, (pid_t)message->forked.pid, fds[0], (int)message->forked.error);
        fds[0] = -1;
        return true;
    case MESSAGE_EXITED:
        if ((worker = find_worker(generation, message->exited.worker)))
            worker_exited(worker, (int)message->exited.status);
        return worker;
    default:
        return false;
    }
}

static void read_messages(struct generation *generation, int most)
{
    struct message_received received;
    while (most-- && ev_is_active(&generation->socket)) {
        int fds[MESSAGE_FDS];
        enum message_result result = message_receive(generation->socket.fd, &received, fds);
        bool is_sound = result == MESSAGE_OK && handle(generation, &received, fds);
        message_close_fds(fds);
        if (result == MESSAGE_NONE)
            return;
        if (is_sound)
            continue;
        ev_io_stop(EV_DEFAULT_UC, &generation->socket);
        if (result != MESSAGE_CLOSED)
            generation_fail(generation, "the master wrote garbage to its socket");
        generation->was_lost = generation->state < GENERATION_ENDING;
        end(generation);
    }
}

static void on_readable(struct ev_loop *loop, ev_io *watcher, int events)
{
    (void)loop, (void)events;
    read_messages(watcher->data, MESSAGES_AT_ONCE);
}

struct generation *generation_of_master(pid_t pid)
{
    struct generation *generation;
    TAILQ_FOREACH (generation, &generations, in_all)
        if (generation->master.process.pid == pid && generation->state != GENERATION_ENDED)
            break;
    return generation;
}

void generation_reaped(struct generation *generation, int status)
{
    bool was_planned = generation->state == GENERATION_ENDING && !generation->was_lost;
    generation->state = GENERATION_ENDED;
    pidfd_close(&generation->master.process);
    read_messages(generation, ALL_MESSAGES);
    bool was_building = !generation->master.built.build_ns;
    if (!was_planned && !*generation->cause)
        snprintf(generation->cause, sizeof generation->cause, "the master %s%s%s",
                 describe_end(status).text, was_building ? " while building " : "",
                 was_building ? generation->step : "");
}

static void give_back(struct batch_terms *terms, struct job *job)
{
    fence_give_back(&CONTAINER_OF(terms, struct crew, workers.terms)->lane, job);
}

static void launch(struct generation *generation)
{
    pid_t pid = 0;
    int output = output_descriptor();
    int socket = output < 0 ? -1 : launch_master(generation->conf, output, &pid);
    if (socket < 0) {
        snprintf(generation->cause, sizeof generation->cause, "cannot start a master: %s",
                 strerror(errno));
        generation->state = GENERATION_ENDED;
    }
    master_link_open(&generation->master, pid, socket);
    ev_io_init(&generation->socket, on_readable, socket, EV_READ);
    generation->socket.data = generation;
    if (socket >= 0) {
        fcntl(socket, F_SETFL, O_NONBLOCK);
        ev_io_start(EV_DEFAULT_UC, &generation->socket);
    }
    events_hurry();
}

struct generation *generation_start(const struct conf *conf, unsigned number)
{
    struct generation *generation = malloc(sizeof *generation);
    struct crew *crews = calloc(conf->pool_count, sizeof *crews);
    struct generation_table *tables = calloc(conf->table_count + 1, sizeof *tables);
    if (!generation || !crews || !tables) {
        free(generation);
        free(crews);
        free(tables);
        return NULL;
    }
    *generation = (struct generation){
        .number = number,
        .conf = conf_hold(conf),
        .crews = crews,
        .tables = tables,
        .began = events_now,
        .step = "the dataset",
        .progress = -1,
    };
    for (size_t i = 0; i < conf->pool_count; i++) {
        worker_set_init(&crews[i].workers, conf, i, &generation->master, give_back);
        fence_init_lane(&crews[i].lane, number);
    }
    ev_init(&generation->timer, events_wake);
    TAILQ_INSERT_TAIL(&generations, generation, in_all);
    launch(generation);
    return generation;
}

void generation_destroy(struct generation *generation)
{
    log_progress(NULL, 0);
    for (struct crew *crew = generation->crews; crew < end_of_crews(generation); crew++) {
        worker_set_destroy(&crew->workers, generation->cause);
        fence_end_lane(&crew->lane);
    }
    ev_io_stop(EV_DEFAULT_UC, &generation->socket);
    ev_timer_stop(EV_DEFAULT_UC, &generation->timer);
    master_link_close(&generation->master);
    temporaries_remove_all(&generation->temporaries);
    known_jobs_free(&generation->jobs);
    TAILQ_REMOVE(&generations, generation, in_all);
    conf_release(generation->conf);
    free(generation->crews);
    free(generation->tables);
    free(generation);
}

bool generation_is_ready(const struct generation *generation)
{
    bool is_ready = generation->state == GENERATION_STARTING;
    for (size_t i = 0; is_ready && i < generation->conf->pool_count; i++)
        is_ready = worker_set_is_ready(&generation->crews[i].workers);
    return is_ready;
}

void generation_serve(struct generation *generation)
{
    generation->state = GENERATION_SERVING;
}

void generation_drain(struct generation *generation)
{
    if (generation->state == GENERATION_BUILDING)
        end(generation);
    else if (generation->state < GENERATION_DRAINING)
        generation->state = GENERATION_DRAINING;
    events_hurry();
}

/* Seconds until the master is to be blamed for its build or for a fork, or INFINITY. */
static double patience_left(const struct generation *generation)
{
    if (generation->state != GENERATION_BUILDING)
        return master_link_patience_left(&generation->master);
    double timeout = generation->conf->build_timeout;
    return timeout ? generation->began + timeout - events_now : INFINITY;
}

/* No process is blamed before all that it and its master have sent has been read. */
static void check_deadlines(struct generation *generation)
{
    bool is_due = patience_left(generation) <= 0;
    for (struct crew *crew = generation->crews; crew < end_of_crews(generation); crew++)
        is_due |= worker_set_has_due(&crew->workers);
    if (!is_due)
        return;
    read_messages(generation, ALL_MESSAGES);
    for (struct crew *crew = generation->crews; crew < end_of_crews(generation); crew++)
        worker_set_check_due(&crew->workers);
    if (patience_left(generation) > 0)
        return;
    if (generation->state == GENERATION_BUILDING)
        generation_fail(generation, "the build was still at %s after build_timeout (%g s)",
                        generation->step, generation->conf->build_timeout);
    else
        generation_fail(generation, "the master has not answered for %g s", MASTER_LINK_PATIENCE);
}

static enum worker_set_goal goal_of(const struct generation *generation, const struct crew *crew)
{
    if (generation->state != GENERATION_DRAINING)
        return generation->state == GENERATION_STARTING ? WORKER_SET_PROVE : WORKER_SET_SERVE;
    bool is_done = fence_lane_is_done(&crew->lane) && !roster_running(&crew->workers.roster);
    return is_done ? WORKER_SET_RETIRE : WORKER_SET_DRAIN;
}

/* Returns whether it is done with jobs, and no worker of it is running its exit hooks. */
static bool tend_crew(struct generation *generation, struct crew *crew)
{
    size_t demand = dispatch_run(&crew->lane, &crew->workers);
    enum worker_set_goal goal = goal_of(generation, crew);
    worker_set_resize(&crew->workers, goal, demand);
    const char *failure = worker_set_start_failure(&crew->workers);
    if (failure && goal != WORKER_SET_SERVE && goal != WORKER_SET_RETIRE)
        generation_fail(generation, "[pool:%s] cannot start: %s", crew->workers.pool->name,
                        failure);
    return goal == WORKER_SET_RETIRE && !worker_set_is_running_exit_hooks(&crew->workers);
}

/* Returns the seconds until it is to be looked at again, or INFINITY. */
static double tend_crews(struct generation *generation)
{
    bool is_done = true, has_workers = false;
    for (struct crew *crew = generation->crews;
         crew < end_of_crews(generation) && generation->state < GENERATION_ENDING; crew++) {
        is_done &= tend_crew(generation, crew);
        has_workers |= crew->workers.roster.total > 0;
    }
    if (!is_done)
        return INFINITY;
    generation->done_at = generation->done_at ?: events_now;
    double left = has_workers ? generation->done_at + EXIT_SECONDS - events_now : 0;
    if (left <= 0)
        end(generation);
    return left;
}

void generation_tend(struct generation *generation)
{
    check_deadlines(generation);
    if (generation->state >= GENERATION_ENDING)
        return;
    double delay = generation->state == GENERATION_BUILDING ? INFINITY : tend_crews(generation);
    delay = fmin(delay, patience_left(generation));
    if (delay < INFINITY)
        events_wake_within(&generation->timer, delay);
}

static bool is_from_queue(const struct job *job, const void *queue)
{
    return job->source->backlog.queue == queue;
}

void generation_abort_jobs(const struct queue *queue, const char *words_if_running,
                           const char *cause_if_not)
{
    struct generation *generation;
    TAILQ_FOREACH (generation, &generations, in_all)
        for (struct crew *crew = generation->crews; crew < end_of_crews(generation); crew++) {
            worker_set_abort_jobs(&crew->workers, is_from_queue, queue, words_if_running);
            fence_refuse_kept(&crew->lane, queue, cause_if_not);
        }
}
