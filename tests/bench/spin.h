/* Work that takes the processor alone, at a speed that no compiler option changes. */
#pragma once

#include <stdint.h>

static inline uint64_t spin(uint64_t steps)
{
    uint64_t state = 1;
    while (steps--) {
        state = state * 6364136223846793005 + 1;
        __asm__ volatile("" : "+r"(state));
    }
    return state;
}
