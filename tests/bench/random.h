/* A seeded stream of numbers for the benchmarks' inputs. */
#pragma once

#include <stdint.h>

/* Uniform in [0, bound). Any value of `state` is a good seed. */
static inline uint64_t random_below(uint64_t *state, uint64_t bound)
{
    *state += 0x9e3779b97f4a7c15;
    unsigned __int128 product = (unsigned __int128)*state * (*state ^ 0xd1b54a32d192ed03);
    uint64_t mixed = (uint64_t)(product >> 64) ^ (uint64_t)product;
    return (uint64_t)(((unsigned __int128)mixed * bound) >> 64);
}
