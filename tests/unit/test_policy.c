#include "daemon/broker/policy.h"
#include "daemon/util/latency.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static void a_pool_follows_the_demand_within_its_bounds(void **state)
{
    (void)state;
    struct conf_pool pool = {.min_workers = 2, .max_workers = 5};
    assert_int_equal(policy_workers_wanted(&pool, 0), 2);
    assert_int_equal(policy_workers_wanted(&pool, 4), 4);
    assert_int_equal(policy_workers_wanted(&pool, SIZE_MAX), 5);
}

static void first_workers_end_at_different_times(void **state)
{
    (void)state;
    struct conf_pool pool = {.max_workers = 4, .max_jobs = 1000};
    static const uint64_t quotas[] = {1000, 875, 750, 625, 1000, 1000};
    for (size_t i = 0; i < sizeof quotas / sizeof *quotas; i++)
        assert_int_equal(policy_quota(&pool, i), quotas[i]);
    pool.max_jobs = 1;
    assert_int_equal(policy_quota(&pool, 3), 1);
}

static void backoff_doubles_up_to_its_cap(void **state)
{
    (void)state;
    assert_float_equal(policy_backoff(0, 2), 0, 0);
    assert_float_equal(policy_backoff(1, 2), 0.02, 1e-6);
    assert_float_equal(policy_backoff(4, 2), 0.16, 1e-6);
    assert_float_equal(policy_backoff(UINT32_MAX, 2), 2, 0);
    int logged = 0;
    for (uint64_t count = 1; count <= 1000000; count++)
        logged += policy_worth_logging(count);
    assert_int_equal(logged, 20);
}

static void one_slow_run_is_soon_forgotten(void **state)
{
    (void)state;
    uint32_t cost = policy_learn_cost(policy_learn_cost(0, 300), UINT32_MAX);
    assert_true(cost > POLICY_SHARE_NS);
    for (int i = 0; i < 80; i++)
        cost = policy_learn_cost(cost, 300);
    assert_in_range(cost, 300, 330);
}

static void a_job_is_killed_only_for_memory_of_its_own(void **state)
{
    (void)state;
    assert_int_equal(policy_judge_memory(100, 50, 0), POLICY_MEMORY_FINE);
    assert_int_equal(policy_judge_memory(100, 100, 0), POLICY_MEMORY_RETIRE);
    assert_int_equal(policy_judge_memory(100, 101, 50), POLICY_MEMORY_KILL);
    assert_int_equal(policy_judge_memory(100, 130, 120), POLICY_MEMORY_RETIRE);
    assert_int_equal(policy_usual_memory(1 << 30, 0), 1 << 30);
    assert_int_equal(policy_usual_memory(1 << 30, 1 << 20), 128 << 20);
    assert_int_equal(policy_usual_memory(1 << 30, 600 << 20), 300 << 20);
    assert_int_equal(policy_usual_memory(100 << 20, 600 << 20), 100 << 20);
    assert_true(policy_memory_interval(1 << 30, 0) > policy_memory_interval(1 << 30, 1 << 28));
    assert_float_equal(policy_memory_interval(100, 500), 0.002, 1e-6);
}

static void percentiles_fall_in_the_right_bucket(void **state)
{
    (void)state;
    uint64_t buckets[LATENCY_BUCKETS] = {0};
    assert_float_equal(latency_percentile(buckets, 0.5), 0, 0);
    buckets[latency_bucket(100e-6)] = 98;
    buckets[latency_bucket(0.01)] = 2;
    assert_in_range(latency_percentile(buckets, 0.5), 64, 128);
    assert_in_range(latency_percentile(buckets, 0.99), 8192, 16384);
    assert_int_equal(latency_bucket(1e6), LATENCY_BUCKETS - 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_pool_follows_the_demand_within_its_bounds),
        cmocka_unit_test(first_workers_end_at_different_times),
        cmocka_unit_test(backoff_doubles_up_to_its_cap),
        cmocka_unit_test(one_slow_run_is_soon_forgotten),
        cmocka_unit_test(a_job_is_killed_only_for_memory_of_its_own),
        cmocka_unit_test(percentiles_fall_in_the_right_bucket),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
