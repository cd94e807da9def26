#include "daemon/broker/workers/handover.h"

#include "daemon/broker/events.h"
#include "daemon/broker/invariant.h"
#include "daemon/broker/policy.h"
#include "daemon/util/spin.h"

#define SPIN_SECONDS 30e-6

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

/* Whether to pass again in place of sleeping, since quick jobs have only just been handed over. */
static bool keeps_spinning(void)
{
    static struct spin spin;
    for (struct worker *worker = worker_first_busy(); worker; worker = worker_next_busy(worker)) {
        struct batch *batch = &worker->batch;
        if (batch->load < POLICY_SHARE_NS && events_now - batch->progress_at < SPIN_SECONDS)
            return channel_has(&batch->channel, CHANNEL_BYTES) || spin_once(&spin);
    }
    return false;
}

void handover_await_all(void)
{
    if (keeps_spinning()) {
        events_hurry();
        return;
    }
    for (struct worker *worker = worker_first_busy(); worker; worker = worker_next_busy(worker))
        if (!batch_await(&worker->batch))
            events_hurry();
}

void handover_unawait_all(void)
{
    for (struct worker *worker = worker_first_busy(); worker; worker = worker_next_busy(worker))
        batch_unawait(&worker->batch);
}
