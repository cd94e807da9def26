/* Each rule of the reload fence, with one source and no workers. */
#include "tests/unit/sched_fixture.h"

static struct queue queue;
static struct source source;
static struct lane lanes[4]; /* by generation */
static struct test_job jobs[4];

static int set_up(void **state)
{
    (void)state;
    memset(jobs, 0, sizeof jobs);
    queue_init(&queue);
    for (unsigned i = 1; i < 4; i++)
        fence_init_lane(&lanes[i], i);
    fence_open_lane(&lanes[1], &queue);
    return !source_open(&source, &queue, ignore_pin);
}

static int tear_down(void **state)
{
    (void)state;
    source_check(&source);
    turns_free(&queue.turns);
    return 0;
}

static void submit_jobs(int from, int to)
{
    for (int i = from; i <= to; i++)
        submit(&source, &jobs[i]);
}

/* The next job of that generation must be this one. */
static void hand(unsigned generation, int index)
{
    assert_ptr_equal(fence_peek(&lanes[generation]), &jobs[index].job);
    fence_pass(&lanes[generation], &jobs[index].job, 1);
}

static void answer(int index)
{
    end_job(&jobs[index].job, OUTCOME_OK, 1);
}

static void reload_to(unsigned generation)
{
    fence_close_lane(&lanes[generation - 1]);
    fence_open_lane(&lanes[generation], &queue);
}

static void assert_refused(int index)
{
    assert_int_equal(jobs[index].ends, 1);
    assert_int_equal(jobs[index].outcome, OUTCOME_OVERLOADED);
}

static void a_waiting_job_before_one_that_was_handed_over_stays_with_it(void **state)
{
    (void)state;
    submit_jobs(0, 2);
    hand(1, 0);
    hand(1, 1);
    fence_give_back(&lanes[1], &jobs[0].job);
    reload_to(2);
    hand(2, 2);
    assert_false(fence_lane_is_done(&lanes[1]));
    hand(1, 0);
    assert_true(fence_lane_is_done(&lanes[1]));
}

static void a_job_that_is_given_back_after_a_reload_stays_with_its_generation(void **state)
{
    (void)state;
    submit_jobs(0, 1);
    hand(1, 0);
    hand(1, 1);
    reload_to(2);
    fence_give_back(&lanes[1], &jobs[0].job);
    assert_null(fence_peek(&lanes[2]));
    hand(1, 0);
}

static void the_waiting_jobs_of_a_group_that_has_begun_stay_with_it(void **state)
{
    (void)state;
    source_begin_group(&source);
    submit_jobs(0, 1);
    source_end_group(&source);
    submit_jobs(2, 2);
    hand(1, 0);
    reload_to(2);
    hand(2, 2);
    hand(1, 1);
}

static void the_jobs_that_a_group_has_yet_to_submit_follow_it(void **state)
{
    (void)state;
    source_begin_group(&source);
    submit_jobs(0, 0);
    hand(1, 0);
    reload_to(2);
    assert_false(fence_lane_is_done(&lanes[1]));
    submit_jobs(1, 1);
    source_end_group(&source);
    submit_jobs(2, 2);
    hand(2, 2);
    hand(1, 1);
    assert_true(fence_lane_is_done(&lanes[1]));
}

static void a_group_that_has_not_begun_takes_the_new_generation(void **state)
{
    (void)state;
    submit_jobs(0, 0);
    hand(1, 0);
    source_begin_group(&source);
    submit_jobs(1, 1);
    reload_to(2);
    assert_true(fence_lane_is_done(&lanes[1]));
    hand(2, 1);
}

static void a_lost_job_waits_for_the_next_generation_if_nothing_came_after_it(void **state)
{
    (void)state;
    submit_jobs(0, 1);
    hand(1, 0);
    hand(1, 1);
    answer(0);
    reload_to(2);
    fence_give_back(&lanes[1], &jobs[1].job);
    fence_end_lane(&lanes[1]);
    hand(2, 1);
}

static void a_lost_job_fails_if_a_later_one_has_seen_the_old_data(void **state)
{
    (void)state;
    submit_jobs(0, 1);
    hand(1, 0);
    hand(1, 1);
    answer(1);
    reload_to(2);
    fence_give_back(&lanes[1], &jobs[0].job);
    fence_end_lane(&lanes[1]);
    assert_refused(0);
}

static void a_lost_job_fails_if_a_later_one_runs_on_a_newer_generation(void **state)
{
    (void)state;
    submit_jobs(0, 1);
    hand(1, 0);
    reload_to(2);
    hand(2, 1);
    fence_give_back(&lanes[1], &jobs[0].job);
    fence_end_lane(&lanes[1]);
    assert_refused(0);
}

static void the_rest_of_a_group_fails_once_its_generation_is_lost(void **state)
{
    (void)state;
    source_begin_group(&source);
    submit_jobs(0, 0);
    hand(1, 0);
    answer(0);
    reload_to(2);
    fence_end_lane(&lanes[1]);
    submit_jobs(1, 1);
    assert_refused(1);
    source_end_group(&source);
    submit_jobs(2, 2);
    hand(2, 2);
}

static void kept_jobs_do_not_wait_for_a_flooded_source(void **state)
{
    (void)state;
    submit_jobs(0, 0);
    hand(1, 0);
    reload_to(2);
    fence_give_back(&lanes[1], &jobs[0].job);
    source_set_pressure(&source, FLOW_PAUSED, true);
    assert_null(fence_peek(&lanes[1]));
    assert_refused(0);
}

#define TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_waiting_job_before_one_that_was_handed_over_stays_with_it),
        TEST(a_job_that_is_given_back_after_a_reload_stays_with_its_generation),
        TEST(the_waiting_jobs_of_a_group_that_has_begun_stay_with_it),
        TEST(the_jobs_that_a_group_has_yet_to_submit_follow_it),
        TEST(a_group_that_has_not_begun_takes_the_new_generation),
        TEST(a_lost_job_waits_for_the_next_generation_if_nothing_came_after_it),
        TEST(a_lost_job_fails_if_a_later_one_has_seen_the_old_data),
        TEST(a_lost_job_fails_if_a_later_one_runs_on_a_newer_generation),
        TEST(the_rest_of_a_group_fails_once_its_generation_is_lost),
        TEST(kept_jobs_do_not_wait_for_a_flooded_source),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
