#include "daemon/broker/life/served_rows.h"

#include "daemon/broker/in_force.h"

#include <inttypes.h>
#include <stdlib.h>
#include <strings.h>

/* Of each table of the configuration in force. NULL until a generation has served. */
static uint64_t *served_rows;

void served_rows_check(struct generation *generation)
{
    for (size_t i = 0; served_rows && i < generation->conf->table_count; i++) {
        const struct conf_table *table = &generation->conf->tables[i];
        if (generation->tables[i].rows || table->may_become_empty)
            continue;
        for (size_t j = 0; j < in_force->table_count; j++)
            if (served_rows[j] && strcasecmp(in_force->tables[j].name, table->name) == 0)
                generation_fail(generation,
                                "%s: no rows, where [table:%s] had %" PRIu64
                                "; if that is meant, set \"min_rows = 0\"",
                                table->file, table->name, served_rows[j]);
    }
}

void served_rows_remember(const struct generation *generation)
{
    free(served_rows);
    served_rows = buffer_must(calloc(generation->conf->table_count + 1, sizeof *served_rows));
    for (size_t i = 0; i < generation->conf->table_count; i++)
        served_rows[i] = generation->tables[i].rows;
}
