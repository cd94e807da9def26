#include "daemon/cli/view.h"
#include "daemon/util/clock.h"
#include "daemon/util/latency.h"
#include "ipc/buffer.h"

#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { SAMPLES = 48 };
enum series { SERIES_RATE, SERIES_LATENCY, SERIES_QUEUE, SERIES_COUNT };

struct history {
    struct history *next;
    char *pool;
    double seen_at; /* 0 before the first sample */
    uint64_t buckets[LATENCY_BUCKETS];
    double samples[SERIES_COUNT][SAMPLES]; /* the newest is last */
};

static struct history *history_of(const char *pool)
{
    static struct history *all;
    struct history **link = &all;
    while (*link && strcmp((*link)->pool, pool) != 0)
        link = &(*link)->next;
    if (!*link) {
        *link = buffer_must(calloc(1, sizeof **link));
        (*link)->pool = buffer_must(strdup(pool));
    }
    return *link;
}

static void record(struct history *history, const json_t *pool)
{
    const json_t *totals = json_object_get(json_object_get(pool, "latency"), "buckets");
    uint64_t recent[LATENCY_BUCKETS], jobs = 0;
    for (size_t i = 0; i < LATENCY_BUCKETS; i++) {
        uint64_t total = (uint64_t)json_integer_value(json_array_get(totals, i));
        recent[i] =
            history->seen_at && total > history->buckets[i] ? total - history->buckets[i] : 0;
        history->buckets[i] = total;
        jobs += recent[i];
    }
    double now = clock_seconds();
    double newest[SERIES_COUNT] = {(double)jobs / (now - history->seen_at),
                                   latency_percentile(recent, 0.99),
                                   status_json_number(pool, "queued")};
    history->seen_at = now;
    for (size_t i = 0; i < SERIES_COUNT; i++) {
        memmove(history->samples[i], history->samples[i] + 1, (SAMPLES - 1) * sizeof(double));
        history->samples[i][SAMPLES - 1] = newest[i];
    }
}

static void print_sparkline(const char *label, const double *samples, bool is_duration)
{
    static const char *const bars[] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    double highest = 0;
    for (size_t i = 0; i < SAMPLES; i++)
        highest = fmax(highest, samples[i]);
    printf("  %-13s ", label);
    for (size_t i = 0; i < SAMPLES; i++)
        fputs(bars[highest > 0 ? (int)ceil(7 * (samples[i] / highest)) : 0], stdout);
    if (is_duration)
        printf(" %s\n", view_duration(samples[SAMPLES - 1]).text);
    else
        printf(" %.0f\n", samples[SAMPLES - 1]);
}

void view_watch(const json_t *status)
{
    size_t i;
    const json_t *pool;
    if (isatty(STDOUT_FILENO))
        fputs("\033[H\033[J", stdout);
    json_array_foreach (json_object_get(status, "pools"), i, pool) {
        struct history *history = history_of(status_json_string(pool, "name"));
        record(history, pool);
        printf("[pool:%s]\n", history->pool);
        print_sparkline("jobs a second", history->samples[SERIES_RATE], false);
        print_sparkline("p99 latency", history->samples[SERIES_LATENCY], true);
        print_sparkline("queued", history->samples[SERIES_QUEUE], false);
    }
    putchar('\n');
    view_table(status);
}
