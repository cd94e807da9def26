#include "daemon/broker/life/spawn.h"

#include "daemon/broker/life/output.h"
#include "daemon/util/launch.h"

#include <fcntl.h>
#include <sys/resource.h>

static struct rlimit usual_descriptors;

void spawn_init(void)
{
    getrlimit(RLIMIT_NOFILE, &usual_descriptors);
    setrlimit(RLIMIT_NOFILE,
              &(struct rlimit){usual_descriptors.rlim_max, usual_descriptors.rlim_max});
}

int spawn_master(const struct conf *conf, pid_t *pid)
{
    int output = output_descriptor();
    int socket = output < 0 ? -1 : launch_master(conf, output, pid);
    if (socket < 0)
        return -1;
    prlimit(*pid, RLIMIT_NOFILE, &usual_descriptors, NULL);
    fcntl(socket, F_SETFL, O_NONBLOCK);
    return socket;
}
