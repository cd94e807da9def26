#include "daemon/cli/cli.h"
#include "daemon/util/log.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv)
{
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
