/* Seeded random orders of events, held against the five promises of docs/jobs.md.
 *
 * The scheduler, the fence, the batches and the channels are the real ones. This file plays the
 * sources, the worker processes, and the two functions of worker.c that dispatch calls. */
#include "daemon/broker/sched/dispatch.h"
#include "daemon/broker/workers/handover.h"
#include "tests/unit/sched_fixture.h"

#include <unistd.h>

enum { SEEDS = 400, STEPS = 1500, SOURCES = 3, WORKERS = 3, MAX_JOBS = 4 * STEPS, NAMES = 3 };

struct process {
    struct worker worker;
    struct channel channel;
    struct buffer inbox;
    struct test_job *running;
    uint32_t number;
};

struct generation {
    struct worker_set set;
    struct lane lane;
    struct process processes[WORKERS];
};

static struct {
    unsigned seed, last_generation;
    struct queue queue;
    struct source sources[SOURCES];
    struct generation *serving, *draining;
    struct test_job jobs[MAX_JOBS];
    bool has_finished[MAX_JOBS], was_interrupted[MAX_JOBS];
    uint32_t job_count;
} world;

static size_t outcomes_seen[OUTCOME_DROPPED + 1];

static unsigned below(unsigned bound)
{
    return (unsigned)rand_r(&world.seed) / 16 % bound;
}

static void enter(struct worker *worker, enum worker_state state)
{
    struct roster *roster = &worker->set->roster;
    worker->state = state;
    TAILQ_INSERT_TAIL(&roster->in_state[state], worker, in_state);
    roster->counts[state]++;
}

static void leave(struct worker *worker)
{
    TAILQ_REMOVE(&worker->set->roster.in_state[worker->state], worker, in_state);
    worker->set->roster.counts[worker->state]--;
}

void worker_give(struct worker *worker, struct job *job)
{
    leave(worker);
    enter(worker, WORKER_BUSY);
    batch_add(&worker->batch, job);
}

void handover_send(struct worker *worker)
{
    batch_publish(&worker->batch);
}

static void start_process(struct generation *generation, struct process *process)
{
    *process = (struct process){.worker.set = &generation->set};
    int fd = batch_open(&process->worker.batch, &generation->set.terms);
    assert_true(channel_attach(&process->channel, fd));
    close(fd);
    enter(&process->worker, WORKER_IDLE);
}

static void kill_process(struct process *process)
{
    if (process->running)
        world.was_interrupted[process->running - world.jobs] = true;
    batch_abandon(&process->worker.batch);
    batch_fail(&process->worker.batch, OUTCOME_CRASHED, "");
    batch_close(&process->worker.batch);
    channel_close(&process->channel);
    buffer_free(&process->inbox);
    leave(&process->worker);
}

static void finish_job(struct generation *generation, struct process *process)
{
    static const uint32_t costs[NAMES] = {300, 20000, 3000000};
    char data = (char)generation->lane.generation;
    struct frame reply = {1, process->number, costs[process->running->job.name_hash],
                          FRAME_REPLY_OK, 0};
    frame_seal(&reply, &data);
    channel_write(&process->channel, &reply, sizeof reply);
    channel_write(&process->channel, &data, 1);
    channel_publish(&process->channel);
    world.has_finished[process->running - world.jobs] = true;
    process->running = NULL;
}

/* A job's bytes are its index. */
static void step_process(struct generation *generation, struct process *process)
{
    struct frame frame;
    uint32_t index;
    if (process->running) {
        finish_job(generation, process);
        return;
    }
    channel_read(&process->channel, &process->inbox);
    while (!process->running && frame_peek(&process->inbox, 4, &frame) == RESP_COMPLETE) {
        memcpy(&index, buffer_bytes(&process->inbox) + sizeof frame, sizeof index);
        buffer_consume(&process->inbox, sizeof frame + frame.size);
        if (!channel_start_job(&process->channel, frame.number))
            continue;
        process->running = &world.jobs[index];
        process->running->starts++;
        process->number = frame.number;
    }
}

static void collect(struct worker *worker)
{
    if (worker->state != WORKER_BUSY)
        return;
    batch_collect(&worker->batch);
    batch_check(&worker->batch);
    assert_int_not_equal(worker->batch.state, BATCH_BROKEN);
    if (batch_is_done(&worker->batch)) {
        leave(worker);
        enter(worker, WORKER_IDLE);
    }
}

static void give_back(struct batch_terms *terms, struct job *job)
{
    fence_give_back(&CONTAINER_OF(terms, struct generation, set.terms)->lane, job);
}

static void start_generation(void)
{
    static const struct conf_pool pool = {.max_workers = WORKERS};
    struct generation *generation = world.serving = calloc(1, sizeof *generation);
    generation->set.pool = &pool;
    generation->set.terms = (struct batch_terms){.max_reply = 1, .give_back = give_back};
    for (int state = 0; state < WORKER_STATES; state++)
        TAILQ_INIT(&generation->set.roster.in_state[state]);
    for (int i = 0; i < WORKERS; i++)
        start_process(generation, &generation->processes[i]);
    fence_init_lane(&generation->lane, ++world.last_generation);
    fence_open_lane(&generation->lane, &world.queue);
}

static void end_generation(struct generation **slot)
{
    struct generation *generation = *slot;
    if (generation->lane.queue)
        fence_close_lane(&generation->lane);
    for (int i = 0; i < WORKERS; i++)
        kill_process(&generation->processes[i]);
    fence_end_lane(&generation->lane);
    free(generation);
    *slot = NULL;
}

static void reload(void)
{
    if (world.draining)
        return;
    world.draining = world.serving;
    if (world.draining)
        fence_close_lane(&world.draining->lane);
    start_generation();
}

/* Promise 3: once stuck jobs are taken back, none waits while a worker is idle. */
static void dispatch(struct generation **slot)
{
    struct generation *generation = *slot;
    dispatch_run(&generation->lane, &generation->set);
    if (generation->set.roster.counts[WORKER_IDLE])
        assert_null(fence_peek(&generation->lane));
    if (fence_lane_is_done(&generation->lane) && !roster_running(&generation->set.roster))
        end_generation(slot);
}

static void take_back(struct process *process)
{
    struct batch *batch = &process->worker.batch;
    if (process->worker.state != WORKER_BUSY)
        return;
    batch_withdraw(batch);
    assert_int_equal(batch->count, process->running != NULL);
}

static void submit_some(struct source *source)
{
    for (unsigned count = 1 + below(4); count--; world.job_count++) {
        struct test_job *job = &world.jobs[world.job_count];
        job->job.bytes = memcpy(job->text, &world.job_count, sizeof world.job_count);
        job->job.size = sizeof world.job_count;
        job->job.name_hash = (uint16_t)(below(8) ? below(2) : 2);
        submit(source, job);
    }
}

static void act_as_source(struct source *source)
{
    unsigned choice = below(2000);
    if (source->state == SOURCE_CLOSED)
        return;
    if (choice < 1000)
        submit_some(source);
    else if (choice < 1600 && source->open_group == SOURCE_NO_GROUP)
        source_begin_group(source);
    else if (choice < 1600)
        source_end_group(source);
    else if (choice < 1998)
        source_set_pressure(source, below(2) ? FLOW_OPEN : (enum flow)below(3), !below(8));
    else
        source_close(source);
}

static void act_as_generation(struct generation **slot)
{
    struct generation *generation = *slot;
    struct process *process = &generation->processes[below(WORKERS)];
    unsigned choice = below(200);
    if (choice < 120) {
        step_process(generation, process);
    } else if (choice < 155) {
        collect(&process->worker);
    } else if (choice < 185) {
        dispatch(slot);
    } else if (choice < 195) {
        take_back(process);
    } else if (choice < 199) {
        kill_process(process);
        start_process(generation, process);
    } else {
        end_generation(slot);
    }
}

/* Promise 4: a source holds one place in the queue, however many jobs it has. */
static void check_queue(void)
{
    uint64_t refused = by_job_total(&world.queue.by_job).outcomes[OUTCOME_OVERLOADED];
    queue_enforce_limits(&world.queue, &(struct queue_limits){"main", .max_queue = SOURCES});
    assert_int_equal(by_job_total(&world.queue.by_job).outcomes[OUTCOME_OVERLOADED], refused);
    turns_check(&world.queue.turns);
    for (int i = 0; i < SOURCES; i++)
        source_check(&world.sources[i]);
}

static void take_a_step(void)
{
    unsigned choice = below(100);
    if (choice < 12)
        act_as_source(&world.sources[below(SOURCES)]);
    else if (choice < 14)
        reload();
    else if (choice < 50 && world.draining)
        act_as_generation(&world.draining);
    else if (world.serving)
        act_as_generation(&world.serving);
    check_queue();
}

static void work_off(struct generation **slot)
{
    for (int i = 0; *slot && i < WORKERS; i++) {
        step_process(*slot, &(*slot)->processes[i]);
        collect(&(*slot)->processes[i].worker);
    }
    if (*slot)
        dispatch(slot);
}

/* With no further faults, every job must come to its end. */
static void settle(void)
{
    for (int i = 0; i < SOURCES; i++)
        if (world.sources[i].state != SOURCE_CLOSED) {
            source_end_group(&world.sources[i]);
            source_set_pressure(&world.sources[i], FLOW_OPEN, false);
        }
    if (!world.serving)
        start_generation();
    for (uint32_t round = 0; round < 3 * world.job_count + 3; round++) {
        work_off(&world.draining);
        work_off(&world.serving);
    }
    assert_null(world.draining);
}

static void check_jobs(void)
{
    const struct test_job *previous[SOURCES] = {0};
    for (uint32_t i = 0; i < world.job_count; i++) {
        const struct test_job *job = &world.jobs[i],
                              **before = &previous[job->job.source - world.sources];
        /* Promise 1: it ends once. Promise 2: it starts at most once, only a job that was running
         * fails for a crash, and one that has finished keeps its reply. */
        assert_int_equal(job->ends, 1);
        assert_int_equal(job->starts, job->outcome < OUTCOME_OVERLOADED);
        assert_int_equal(job->outcome == OUTCOME_CRASHED, world.was_interrupted[i]);
        assert_int_equal(job->outcome == OUTCOME_OK, world.has_finished[i]);
        outcomes_seen[job->outcome]++;
        if (job->outcome != OUTCOME_OK)
            continue;
        /* Promise 5. */
        assert_true(!*before || job->generation >= (*before)->generation);
        if (*before && job->job.group == (*before)->job.group)
            assert_int_equal(job->generation, (*before)->generation);
        *before = job;
    }
}

static void run_world(unsigned seed)
{
    memset(&world, 0, sizeof world);
    world.seed = seed;
    queue_init(&world.queue);
    for (int i = 0; i < SOURCES; i++)
        assert_true(source_open(&world.sources[i], &world.queue, ignore_pin));
    for (int step = 0; step < STEPS; step++)
        take_a_step();
    settle();
    check_jobs();
    end_generation(&world.serving);
    for (int i = 0; i < SOURCES; i++) {
        source_close(&world.sources[i]);
        source_destroy(&world.sources[i]);
    }
    queue_free(&world.queue);
}

static void the_promises_hold_in_any_order_of_events(void **state)
{
    (void)state;
    for (unsigned seed = 1; seed <= SEEDS; seed++)
        run_world(seed);
    assert_true(outcomes_seen[OUTCOME_OK] > 100 * SEEDS);
    assert_true(outcomes_seen[OUTCOME_CRASHED] && outcomes_seen[OUTCOME_OVERLOADED] &&
                outcomes_seen[OUTCOME_DROPPED]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_promises_hold_in_any_order_of_events)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
