/* The broker's moves between CPUs, on a made-up machine whose system calls stand below. */
#include "daemon/broker/events.h"
#include "daemon/broker/workers/placement.h"

#include <limits.h>
#include <sched.h>
#include <setjmp.h>
#include <stdarg.h>
#include <sys/resource.h>

#include <cmocka.h>

static cpu_set_t affinity;
static int current_cpu;
static long switches;

int getrusage(__rusage_who_t who, struct rusage *usage)
{
    (void)who;
    *usage = (struct rusage){.ru_nivcsw = switches};
    return 0;
}

int sched_getcpu(void)
{
    return current_cpu;
}

int sched_getaffinity(pid_t pid, size_t size, cpu_set_t *set)
{
    (void)pid, (void)size;
    *set = affinity;
    return 0;
}

int sched_setaffinity(pid_t pid, size_t size, const cpu_set_t *set)
{
    (void)pid, (void)size;
    affinity = *set;
    for (int cpu = 0; cpu < CPU_SETSIZE && !CPU_ISSET(current_cpu, set); cpu++)
        current_cpu = cpu;
    return 0;
}

/* Returns where a broker on CPU 0, which may also use CPU 1, ends up 10 ms later. */
static int cpu_after(long lost_turns, unsigned worker_cpu)
{
    CPU_ZERO(&affinity);
    CPU_SET(0, &affinity);
    CPU_SET(1, &affinity);
    cpu_set_t before = affinity;
    current_cpu = 0;
    switches += lost_turns;
    events_now += 0.01;
    placement_join(worker_cpu);
    assert_true(CPU_EQUAL(&affinity, &before));
    return current_cpu;
}

static void only_a_crowded_broker_joins_its_worker(void **state)
{
    (void)state;
    assert_int_equal(cpu_after(500, 1), 1);
    assert_int_equal(cpu_after(3, 1), 0);
}

static void a_worker_with_much_to_do_keeps_its_cpu(void **state)
{
    (void)state;
    placement_note_work(5000000);
    assert_int_equal(cpu_after(500, 1), 0);
    placement_note_work(500000);
    assert_int_equal(cpu_after(500, 1), 1);
}

static void no_worker_leads_it_outside_its_affinity(void **state)
{
    (void)state;
    assert_int_equal(cpu_after(500, 2), 0);
    assert_int_equal(cpu_after(500, UINT_MAX), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_a_crowded_broker_joins_its_worker),
        cmocka_unit_test(a_worker_with_much_to_do_keeps_its_cpu),
        cmocka_unit_test(no_worker_leads_it_outside_its_affinity),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
