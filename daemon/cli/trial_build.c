#include "daemon/cli/trial_build.h"

#include "daemon/util/clock.h"
#include "daemon/util/describe.h"
#include "daemon/util/launch.h"
#include "daemon/util/log.h"
#include "daemon/util/process.h"
#include "daemon/util/temporaries.h"
#include "ipc/message.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum trial_state { TRIAL_BUILDING, TRIAL_BUILT, TRIAL_FAILED, TRIAL_DIED, TRIAL_TIMED_OUT };

struct trial {
    const struct conf *conf;
    enum trial_state state;
    char step[128];
    struct temporaries temporaries;
};

static void print_result(const struct conf *conf, const struct message_built *built)
{
    printf("%s: ok; the dataset takes %s, built in %.2f s and frozen in %.2f s\n", conf->path,
           describe_bytes(built->shared_bytes).text, (double)built->build_ns / 1e9,
           (double)built->freeze_ns / 1e9);
}

static void handle(struct trial *trial, const struct message_received *received)
{
    const struct message *message = &received->message;
    const struct conf *conf = trial->conf;
    if (message->type == MESSAGE_PROGRESS) {
        snprintf(trial->step, sizeof trial->step, "%.*s", (int)sizeof trial->step - 1,
                 received->text);
        log_progress(trial->step, (double)message->progress.permille / 1000);
        return;
    }
    log_progress(NULL, 0);
    if (message->type == MESSAGE_LOG) {
        log_print(log_known_priority(message->log.priority), "%s", received->text);
    } else if (message->type == MESSAGE_TABLE && message->table.index < conf->table_count) {
        printf("[table:%s] has %" PRIu64 " rows\n", conf->tables[message->table.index].name,
               message->table.rows);
    } else if (message->type == MESSAGE_TEMPORARY) {
        temporaries_add(&trial->temporaries, received->text);
    } else if (message->type == MESSAGE_BUILT) {
        print_result(conf, &message->built);
        trial->state = TRIAL_BUILT;
    } else if (message->type == MESSAGE_FAILED && *received->text) {
        fprintf(stderr, "%s\n", received->text);
        trial->state = TRIAL_FAILED;
    }
}

/* Handles the master's messages until the build has ended. A process that the build forked may keep
 * the socket open after the master has died, so the master's own end is looked for too.
 */
static void follow(struct trial *trial, int socket, pid_t master)
{
    enum { GLANCE_MS = 50 };
    double limit = trial->conf->build_timeout, began = clock_seconds();
    while (trial->state == TRIAL_BUILDING) {
        struct message_received received;
        siginfo_t end = {0};
        waitid(P_PID, (id_t)master, &end, WEXITED | WNOHANG | WNOWAIT);
        bool has_news = poll(&(struct pollfd){socket, POLLIN, 0}, 1, GLANCE_MS) > 0;
        if (has_news && message_receive(socket, &received, NULL) == MESSAGE_OK)
            handle(trial, &received);
        else if (has_news || end.si_pid)
            trial->state = TRIAL_DIED;
        if (trial->state == TRIAL_BUILDING && limit && clock_seconds() - began > limit)
            trial->state = TRIAL_TIMED_OUT;
    }
    log_progress(NULL, 0);
}

int trial_build(const struct conf *conf)
{
    struct trial trial = {.conf = conf, .step = "the dataset"};
    pid_t master;
    signal(SIGCHLD, SIG_DFL);
    int socket = launch_master(conf, STDERR_FILENO, &master), status = 0;
    if (socket < 0) {
        log_print(LOG_ERR, "cannot start the build: %s", strerror(errno));
        return 1;
    }
    follow(&trial, socket, master);
    /* A master that is hung up on ends what its build has started. */
    close(socket);
    if (trial.state == TRIAL_TIMED_OUT || trial.state == TRIAL_DIED)
        process_kill(master);
    waitpid(master, &status, 0);
    kill(-master, SIGKILL);
    temporaries_remove_all(&trial.temporaries);

    if (trial.state == TRIAL_TIMED_OUT)
        log_print(LOG_ERR, "the build was still at %s after build_timeout (%g s)", trial.step,
                  conf->build_timeout);
    else if (trial.state == TRIAL_DIED)
        log_print(LOG_ERR, "the build %s at %s", describe_end(status).text, trial.step);
    return trial.state != TRIAL_BUILT;
}
