/* When a worker's memory is looked at next. The family that is measured is made up below. */
#include "daemon/broker/workers/memory.h"

#include <setjmp.h>
#include <stdarg.h>
#include <time.h>
#include <unistd.h>

#include <cmocka.h>

enum { LIMIT = 32 << 20, GROWTH = 12 << 20, WEIGHING_US = 30000 };

static void (*take_time)(void);

bool family_glance_at_worker(pid_t worker, struct family_glance *glance)
{
    (void)worker;
    *glance = (struct family_glance){0};
    return true;
}

bool family_glance(struct inheritance *inheritance, pid_t worker, struct family_glance *glance)
{
    (void)inheritance, (void)worker;
    *glance = (struct family_glance){.resident = GROWTH};
    return true;
}

bool family_weigh(struct inheritance *inheritance, pid_t worker, int smaps, uint64_t baseline,
                  uint64_t *growth)
{
    (void)inheritance, (void)worker, (void)smaps, (void)baseline;
    take_time();
    *growth = GROWTH;
    return true;
}

static double rest_after(void (*weighing)(void))
{
    struct memory_watch watch = {.limit = LIMIT, .usual = LIMIT};
    take_time = weighing;
    assert_int_equal(memory_check(&watch, NULL, 0, 0), POLICY_MEMORY_FINE);
    assert_int_equal(watch.growth, GROWTH);
    return watch.interval;
}

static void compute(void)
{
    for (clock_t began = clock(); clock() - began < WEIGHING_US;)
        continue;
}

static void lose_the_cpu(void)
{
    usleep(WEIGHING_US);
}

static void only_the_work_of_a_weighing_puts_the_next_one_off(void **state)
{
    (void)state;
    assert_true(rest_after(lose_the_cpu) < rest_after(compute));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_the_work_of_a_weighing_puts_the_next_one_off),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
