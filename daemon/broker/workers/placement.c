#include "daemon/broker/workers/placement.h"

#include "daemon/broker/events.h"

#include <sched.h>
#include <sys/resource.h>

#define LOOK_SECONDS 0.002
#define CROWDED_SWITCHES_A_SECOND 5000
#define LITTLE_WORK 0.25 /* of one CPU */

static uint64_t work_ns; /* since the last look */

void placement_note_work(uint64_t ns)
{
    work_ns += ns;
}

static void move_to(unsigned cpu)
{
    cpu_set_t allowed, only;
    if (sched_getaffinity(0, sizeof allowed, &allowed) < 0 || !CPU_ISSET(cpu, &allowed))
        return;
    CPU_ZERO(&only);
    CPU_SET(cpu, &only);
    if (sched_setaffinity(0, sizeof only, &only) == 0)
        sched_setaffinity(0, sizeof allowed, &allowed);
}

void placement_join(unsigned cpu)
{
    static double looked_at;
    static long switches;
    struct rusage usage;
    double seconds = events_now - looked_at;
    if (seconds < LOOK_SECONDS || getrusage(RUSAGE_THREAD, &usage) < 0)
        return;
    bool is_crowded = (double)(usage.ru_nivcsw - switches) > CROWDED_SWITCHES_A_SECOND * seconds;
    if (is_crowded && (double)work_ns / 1e9 < LITTLE_WORK * seconds &&
        cpu != (unsigned)sched_getcpu())
        move_to(cpu);
    looked_at = events_now;
    switches = usage.ru_nivcsw;
    work_ns = 0;
}
