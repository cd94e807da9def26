#include "daemon/broker/workers/handover.h"

#include "daemon/broker/events.h"
#include "daemon/broker/invariant.h"
#include "daemon/broker/policy.h"
#include "daemon/broker/workers/placement.h"
#include "daemon/util/spin.h"

#define SPIN_SECONDS 30e-6 /* for the replies to a quick batch */
#define POLL_SECONDS 25e-6 /* for the next job, once all have been answered */

enum { MOST_POLLS_SKIPPED = 255 };

/* A client that waits for each reply often sends its next job sooner than the broker could fall
 * asleep and be woken, so the broker polls for that job. Each poll in vain doubles the number of
 * chances that it then lets pass, so light traffic costs next to nothing. */
static struct {
    enum { POLL_OFF, POLL_DUE, POLL_RUNNING } state;
    double until;
    unsigned skips, skips_left;
} polling;

/* If the socket is full of bells, one more is not needed. */
static void ring_if_asleep(struct worker *worker)
{
    if (batch_must_ring(&worker->batch))
        message_send(worker->socket.fd, (struct message){.type = MESSAGE_BELL}, NULL, NULL);
}

void handover_send(struct worker *worker)
{
    batch_publish(&worker->batch);
    ring_if_asleep(worker);
    deadlines_arm(worker);
    placement_note_work(worker->batch.load);
    if (polling.state == POLL_RUNNING)
        polling.skips = 0;
    polling.state = POLL_DUE;
}

void handover_collect(struct worker *worker)
{
    struct batch *batch = &worker->batch;
    batch_collect(batch);
    ring_if_asleep(worker);
    if (INVARIANTS_ARE_CHECKED)
        worker_check(worker);
    if (batch->state == BATCH_BROKEN)
        worker_kill(worker, OUTCOME_CRASHED,
                    "was killed for overwriting the memory that it shares with the broker");
    else if (batch_is_done(batch))
        worker_finish_batch(worker);
    else if (batch_is_stalled(batch))
        deadlines_arm(worker);
}

void handover_withdraw(struct worker *worker)
{
    batch_withdraw(&worker->batch);
    handover_collect(worker);
}

void handover_collect_all(void)
{
    for (struct worker *worker = worker_first_busy(), *next; worker; worker = next) {
        next = worker_next_busy(worker);
        handover_collect(worker);
    }
}

bool handover_spin(void)
{
    static struct spin spin;
    for (struct worker *worker = worker_first_busy(); worker; worker = worker_next_busy(worker)) {
        struct batch *batch = &worker->batch;
        if (batch->load >= POLICY_SHARE_NS || events_now - batch->progress_at >= SPIN_SECONDS)
            continue;
        placement_join(channel_worker_cpu(&batch->channel));
        return channel_has(&batch->channel, CHANNEL_BYTES) ||
               spin_once(&spin, &(uint64_t){clock_ns()});
    }
    return false;
}

static bool keeps_polling(void)
{
    if (polling.state == POLL_DUE && polling.skips_left) {
        polling.skips_left--;
        polling.state = POLL_OFF;
    } else if (polling.state == POLL_DUE) {
        polling.until = events_now + POLL_SECONDS;
        polling.state = POLL_RUNNING;
    } else if (polling.state == POLL_RUNNING && events_now > polling.until) {
        polling.skips_left = polling.skips = (2 * polling.skips + 1) & MOST_POLLS_SKIPPED;
        polling.state = POLL_OFF;
    }
    return polling.state == POLL_RUNNING;
}

void handover_await_all(void)
{
    /* A poll does not yield, so it would keep a busy worker from the broker's CPU. */
    if (!worker_first_busy() && keeps_polling())
        events_hurry();
    for (struct worker *worker = worker_first_busy(); worker; worker = worker_next_busy(worker))
        if (!batch_await(&worker->batch))
            events_hurry();
}

void handover_unawait_all(void)
{
    for (struct worker *worker = worker_first_busy(); worker; worker = worker_next_busy(worker))
        batch_unawait(&worker->batch);
}
