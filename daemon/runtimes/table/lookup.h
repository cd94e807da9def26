/* What the build of the tables and their jobs need beyond table.h. */
#pragma once

#include "daemon/runtimes/table/table.h"
#include "ipc/buffer.h"

/* Adds a table that has been loaded to those that table.h offers. */
void table_add(const struct table *table);

/* As table_lookup, but appends a pointer to each row that has the key. */
void table_lookup_all(const struct table *table, struct resp_string key, struct buffer *rows,
                      const char **error);

bool table_register_jobs(void);
