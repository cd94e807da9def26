/* Which errors of jobs a worker logs: a burst for each job, and then one now and then. The runtime
 * that has a traceback logs it; any other error gets one line when its job ends. */
#pragma once

#include "ipc/message.h"

/* job.c calls these around each job. `error` is NULL for one that has not failed. */
void error_log_enter(const char *job_name);
void error_log_leave(const char *error, size_t size);

/* The running job is a whole application, whose many pages share a longer burst. */
void error_log_note_application(void);

/* The caller takes over the running job's error. Returns whether it is one to log, which outside a
 * job it always is. */
bool error_log_claim(void);

/* Logs the error's first line, if a job is running whose error is unclaimed and one to log. Returns
 * whether it has, and a traceback should follow. */
bool error_log_begin(const char *message);

/* What the line that is about to be logged is part of. The broker needs that to limit a whole pool,
 * whose workers may each live for only one job. */
enum message_log_part error_log_next_part(void);
