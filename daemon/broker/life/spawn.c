#include "daemon/broker/life/spawn.h"

#include "daemon/broker/life/output.h"
#include "daemon/util/launch.h"

#include <fcntl.h>

int spawn_master(const struct conf *conf, pid_t *pid)
{
    int output = output_descriptor();
    int socket = output < 0 ? -1 : launch_master(conf, output, pid);
    if (socket < 0)
        return -1;
    fcntl(socket, F_SETFL, O_NONBLOCK);
    return socket;
}
