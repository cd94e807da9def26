/* Turns between sources, and the queue's limits. */
#include "daemon/broker/events.h"
#include "daemon/broker/policy.h"
#include "tests/unit/sched_fixture.h"

enum { SOURCES = 8, QUICK_NS = 250, SLOW_NS = 200000000 };

static struct queue queue;
static struct source sources[SOURCES];
static struct test_job jobs[SOURCES][2];

static int set_up(void **state)
{
    (void)state;
    memset(jobs, 0, sizeof jobs);
    queue_init(&queue);
    for (int i = 0; i < SOURCES; i++)
        assert_true(source_open(&sources[i], &queue, ignore_pin));
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    turns_check(&queue.turns);
    turns_free(&queue.turns);
    return 0;
}

static void begin_pipeline(int index)
{
    submit(&sources[index], &jobs[index][0]);
    submit(&sources[index], &jobs[index][1]);
}

/* Runs the next job, which takes as long as `costs` has it for its source, and submits it anew. The
 * estimate is capped, as the real one is. Returns the source. */
static int run_next(const uint32_t *costs)
{
    struct job *job = queue_peek(&queue);
    int index = (int)(job->source - sources);
    queue_take(&queue, policy_learn_cost(0, costs[index]));
    end_job(job, OUTCOME_OK, costs[index]);
    test_job_of(job)->ends = 0;
    submit(&sources[index], test_job_of(job));
    return index;
}

static void pipelines_get_like_shares_of_time_whatever_their_jobs_cost(void **state)
{
    (void)state;
    const uint32_t costs[] = {QUICK_NS * 40, 1000000, 3000000};
    double spent[3] = {0};
    for (int i = 0; i < 3; i++)
        begin_pipeline(i);
    while (spent[0] + spent[1] + spent[2] < 3e9) {
        int index = run_next(costs);
        spent[index] += costs[index];
    }
    for (int i = 0; i < 3; i++)
        assert_in_range(spent[i], 0.9e9, 1.1e9);
}

static void slow_pipelines_leave_a_quick_one_long_turns(void **state)
{
    (void)state;
    const uint32_t costs[] = {QUICK_NS * 40, SLOW_NS, SLOW_NS, SLOW_NS};
    double spent[4] = {0};
    for (int i = 0; i < 4; i++)
        begin_pipeline(i);
    while (spent[1] < 10.0 * SLOW_NS) {
        int index = run_next(costs);
        spent[index] += costs[index];
    }
    assert_true(spent[0] > 0.8 * spent[1]);
}

static void a_newcomer_waits_for_one_turn_of_a_long_pipeline(void **state)
{
    (void)state;
    const uint32_t costs[] = {QUICK_NS, QUICK_NS};
    begin_pipeline(0);
    for (int i = 0; i < 100000; i++)
        run_next(costs);
    begin_pipeline(1);
    int ahead = 0;
    while (run_next(costs) == 0)
        assert_true(++ahead <= 2 * POLICY_TURN_NS / QUICK_NS);
}

static void a_costly_past_never_means_an_endless_wait(void **state)
{
    (void)state;
    const uint32_t costs[] = {POLICY_TURN_NS, POLICY_TURN_NS};
    begin_pipeline(0);
    begin_pipeline(1);
    turns_correct(&queue.turns, &sources[1].backlog.turn, 3600 * INT64_C(1000000000));
    int ahead = 0;
    while (run_next(costs) == 0)
        assert_true(++ahead <= POLICY_WEIGHED_NS / POLICY_TURN_NS + 1);
    assert_true(ahead > 1000);
}

static void jobs_that_are_put_back_in_any_order_start_in_their_own(void **state)
{
    (void)state;
    enum { COUNT = 100, STRIDE = 37 };
    static struct test_job many[COUNT];
    for (int i = 0; i < COUNT; i++) {
        submit(&sources[0], &many[i]);
        queue_take(&queue, 1);
    }
    for (int i = 0; i < COUNT; i++)
        queue_put_back(&sources[0].backlog, &many[i * STRIDE % COUNT].job);
    for (int i = 0; i < COUNT; i++) {
        queue_check(&sources[0].backlog);
        assert_ptr_equal(queue_peek(&queue), &many[i].job);
        queue_take(&queue, 1);
    }
}

static void under_pressure_only_the_oldest_job_starts(void **state)
{
    (void)state;
    begin_pipeline(0);
    source_set_pressure(&sources[0], FLOW_PAUSED, false);
    assert_null(queue_peek(&queue));
    source_set_pressure(&sources[0], FLOW_OLDEST_ONLY, false);
    queue_take(&queue, 1);
    assert_null(queue_peek(&queue));
    end_job(&jobs[0][0].job, OUTCOME_OK, 1);
    assert_ptr_equal(queue_peek(&queue), &jobs[0][1].job);
}

static void the_limits_refuse_newcomers_and_spare_a_source_that_is_being_served(void **state)
{
    (void)state;
    struct queue_limits limits = {.pool_name = "main", .max_queue = 2, .timeout = 1};
    begin_pipeline(0);
    queue_take(&queue, 1);
    for (int i = 1; i <= 3; i++)
        begin_pipeline(i);
    queue_enforce_limits(&queue, &limits);
    assert_int_equal(jobs[1][0].ends + jobs[2][0].ends, 0);
    assert_int_equal(jobs[3][0].ends + jobs[3][1].ends, 2);
    events_now += 1;
    queue_enforce_limits(&queue, &limits);
    assert_int_equal(by_job_total(&queue.by_job).outcomes[OUTCOME_OVERLOADED], 6);
    assert_int_equal(jobs[0][1].ends, 0);
}

#define TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(pipelines_get_like_shares_of_time_whatever_their_jobs_cost),
        TEST(slow_pipelines_leave_a_quick_one_long_turns),
        TEST(a_newcomer_waits_for_one_turn_of_a_long_pipeline),
        TEST(a_costly_past_never_means_an_endless_wait),
        TEST(jobs_that_are_put_back_in_any_order_start_in_their_own),
        TEST(under_pressure_only_the_oldest_job_starts),
        TEST(the_limits_refuse_newcomers_and_spare_a_source_that_is_being_served),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
