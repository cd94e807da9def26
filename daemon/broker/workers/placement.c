#include "daemon/broker/workers/placement.h"

#include "daemon/broker/events.h"

#include <sched.h>
#include <sys/resource.h>

#define LOOK_SECONDS 0.002
#define CROWDED_SWITCHES_A_SECOND 5000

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
    if (events_now - looked_at < LOOK_SECONDS || getrusage(RUSAGE_THREAD, &usage) < 0)
        return;
    double rate = (double)(usage.ru_nivcsw - switches) / (events_now - looked_at);
    looked_at = events_now;
    switches = usage.ru_nivcsw;
    if (rate > CROWDED_SWITCHES_A_SECOND && cpu != (unsigned)sched_getcpu())
        move_to(cpu);
}
