#include "daemon/cli/cli.h"
#include "daemon/master/keeper.h"
#include "daemon/master/master.h"
#include "daemon/util/log.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    if (argc == 3 && strcmp(argv[1], "master") == 0)
        master_main(argv[2]);
    if (argc == 3 && strcmp(argv[1], "keeper") == 0)
        keeper_main((pid_t)strtol(argv[2], NULL, 10));

    /* A socket must not take the place of a standard descriptor that was closed. */
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) != fd)
            return 1;

    int status = cli_main(argc, argv);
    if (fflush(stdout) == 0 && !ferror(stdout))
        return status;
    log_print(LOG_ERR, "cannot write the output: %s", strerror(errno));
    return 1;
}
