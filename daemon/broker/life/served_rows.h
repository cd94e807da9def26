/* Refuses a generation in which a table has lost all of its rows, which most likely comes from an
 * export that failed. The counts outlast their generation, so that a rebuild is held to them too.
 */
#pragma once

#include "daemon/broker/life/generation.h"

/* Of a generation whose configuration is the one in force. */
void served_rows_remember(const struct generation *generation);

/* Fails a built generation that has an emptied table. */
void served_rows_check(struct generation *generation);
