/* The process's mappings as /proc/self/smaps lists them, read without allocating. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct mapping {
    uintptr_t start, end;
    bool is_plain; /* private, anonymous and readable, and otherwise unusual only in these ways: */
    bool is_read_only;
    bool is_undumped;
};

/* Calls `visit` for each mapping, or for none if /proc is not mounted. */
void heap_mappings_visit(void (*visit)(const struct mapping *mapping, void *context),
                         void *context);
