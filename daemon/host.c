/* The program that hosts the master's library when no interpreter does, and that a master which
 * leaves threads behind turns into. */
#include "daemon/master/keeper.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int main(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[0], KEEPER_NAME) == 0)
        keeper_main((pid_t)strtol(argv[1], NULL, 10));
    void (*host_main)(const void *interpreter) = dlsym(RTLD_DEFAULT, "brood_host_main");
    if (host_main)
        host_main(NULL);
    fputs("brood: the master's library is not loaded; only `brood` starts this program\n", stderr);
    return 2;
}
