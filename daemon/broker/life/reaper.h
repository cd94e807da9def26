/* Reaps the broker's children, and kills the strays that a dead master leaves to it. */
#pragma once

#include <stdbool.h>

void reaper_init(void);

/* Whether descendants of a dead master may still be alive. */
bool reaper_has_strays(void);
