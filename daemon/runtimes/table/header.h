/* Finds the separator and the columns of a delimited file. */
#pragma once

#include "daemon/runtimes/table/cells.h"
#include "daemon/runtimes/table/load.h"

/* Fills `named` with the columns that have names, sets the separator of `cells` and the key
 * positions of `load`, and leaves the input at the first row of data. */
bool header_read(struct load *load, struct cells *cells, struct columns *named);
