/* The broker's end of a child's channel: hands jobs over, collects replies, and takes back jobs
 * that have not started. Everything that it reads there is checked; a child that fails a check is
 * killed, and each job that may have started fails. */
#pragma once

#include "daemon/broker/child.h"
#include "ipc/resp_request.h"

/* The BUSY children of all crews. */
extern struct child_list batch_holders;

/* An idle child takes any request. */
bool batch_can_take(struct child *child, const struct request *request);
void batch_add(struct child *child, struct request *request);
void batch_send(struct child *child);

/* Answers the finished jobs. The child may be idle or stopping afterwards. */
void batch_collect(struct child *child);
void batch_collect_all(void);

/* Asks every busy child to ring when it has news, and takes that back. */
void batch_await_all(void);
void batch_unawait_all(void);

/* The job that has waited longest to start, or NULL. */
const struct request *batch_first_unstarted(struct child *child);

/* Queues the unstarted jobs again and answers the finished ones, which leaves the running one. The
 * child's state stays as it is. */
void batch_withdraw(struct child *child);

/* The same, for a child that has died or is about to be killed. */
void batch_abandon(struct child *child);

/* Fails what batch_abandon has left. */
void batch_fail(struct child *child, enum outcome outcome, const char *cause);

/* Cut to the longest name that a job can have. Empty when the child holds no job. */
struct resp_string batch_running_name(const struct child *child);
