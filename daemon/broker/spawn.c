#include "daemon/broker/spawn.h"

#include "daemon/broker/generation.h"
#include "daemon/broker/output.h"
#include "daemon/util/launch.h"
#include "daemon/util/process.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

/* Children from before exec, such as a shell's process substitution, are none of the daemon's. */
static struct buffer foreigners;
static size_t strays;
static struct rlimit usual_descriptors;

static void add_foreigner(pid_t pid, void *context)
{
    (void)context;
    buffer_append(&foreigners, &pid, sizeof pid);
}

static void kill_if_stray(pid_t pid, void *context)
{
    (void)context;
    const struct generation *generation;
    TAILQ_FOREACH (generation, &generations, in_all)
        if (generation->pid == pid)
            return;
    for (size_t at = 0; at < buffer_size(&foreigners); at += sizeof pid)
        if (memcmp(foreigners.data + at, &pid, sizeof pid) == 0)
            return;
    process_kill(pid);
    strays++;
}

static void on_child(struct ev_loop *loop, ev_child *watcher, int events)
{
    (void)loop, (void)events;
    generation_reaped(watcher->rpid, watcher->rstatus);
    strays = 0;
    process_each_child(getpid(), kill_if_stray, NULL);
}

bool spawn_has_strays(void)
{
    return strays;
}

void spawn_init(void)
{
    static ev_child watcher;
    ev_child_init(&watcher, on_child, 0, 0);
    ev_child_start(EV_DEFAULT_UC, &watcher);
    process_each_child(getpid(), add_foreigner, NULL);
    prctl(PR_SET_CHILD_SUBREAPER, 1);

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
