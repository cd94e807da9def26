/* Finds the separator and the columns of a delimited file. */
#pragma once

#include "daemon/runtimes/table/cells.h"
#include "daemon/runtimes/table/load.h"

struct header {
    /* One for each cell. A cell that is blank or repeats another has a name made from its place. */
    struct columns columns;
    size_t *given; /* for each, how many of the name's first bytes are the cell's text */
};

/* Fills `header`, which starts as all zeros, sets the separator of `cells` and the key positions of
 * `load`, and leaves the input at the first row of data. */
bool header_read(struct load *load, struct cells *cells, struct header *header);
void header_free(struct header *header);
