#include "tests/unit/streaming_worker.h"

#include "daemon/runtimes/job.h"
#include "daemon/util/process.h"
#include "daemon/worker/loop.h"

#include <sys/prctl.h>
#include <unistd.h>

static void send_parts(struct job *job, void *context)
{
    (void)context;
    const struct resp_string *last = &job->args[job->arg_count - 1];
    for (const struct resp_string *part = job->args; part < last; part++)
        job->courier->send_part(part->bytes, part->size, true);
    buffer_append(job->reply.out, last->bytes, last->size);
}

static void send_endlessly(struct job *job, void *context)
{
    (void)context;
    static const char part[100000];
    while (job->courier->send_part(part, sizeof part, true))
        continue;
}

void streaming_worker_run(int channel, int socket, const struct conf *conf)
{
    struct channel attached;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (!channel_attach(&attached, channel) || dup2(socket, PROCESS_SOCKET_FD) < 0 ||
        !job_register(&(struct job_type){.name = "parts", .run = send_parts}) ||
        !job_register(&(struct job_type){.name = "endless", .run = send_endlessly}))
        _exit(1);
    loop_run(&attached, conf, NULL);
}
