/* bare_loop STEPS SECONDS: prints how many times a second it does spin(STEPS). */
#include "daemon/util/clock.h"
#include "tests/bench/spin.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    if (argc != 3)
        errx(2, "usage: bare_loop STEPS SECONDS");
    uint64_t steps = strtoull(argv[1], NULL, 10), done = 0;
    double start = clock_seconds(), end = start + strtod(argv[2], NULL);
    for (; clock_seconds() < end; done++)
        spin(steps);
    printf("%f\n", (double)done / (clock_seconds() - start));
    return 0;
}
