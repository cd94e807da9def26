#include "daemon/runtimes/error_log.h"

#include "daemon/util/clock.h"
#include "daemon/util/job_name.h"
#include "daemon/util/log.h"
#include "daemon/util/rate_limit.h"

#include <string.h>

enum { BURST = 10, APPLICATION_BURST = 100, INTERVAL_SECONDS = 10, LIMITS = 64 };

/* is_claimed  =>  name != NULL
 * part != MESSAGE_LOG_PLAIN  =>  is_claimed, and the error is one to log */
static struct {
    const char *name;
    bool is_application, is_claimed;
    enum message_log_part part;
} running;

static struct rate_limit limits[LIMITS]; /* by the hash of a job's name */

void error_log_enter(const char *job_name)
{
    running.name = job_name;
    running.is_application = false;
}

void error_log_note_application(void)
{
    running.is_application = true;
}

bool error_log_claim(void)
{
    if (!running.name)
        return true;
    if (running.is_claimed)
        return running.part != MESSAGE_LOG_PLAIN;
    running.is_claimed = true;
    unsigned hash = job_name_hash((struct resp_string){running.name, strlen(running.name)});
    enum rate_verdict verdict =
        rate_limit_judge(&limits[hash % LIMITS], clock_seconds(),
                         running.is_application ? APPLICATION_BURST : BURST, INTERVAL_SECONDS);
    running.part = MESSAGE_LOG_ERROR_BEGINS;
    if (verdict == RATE_FIRST_HELD)
        log_print(LOG_WARNING, "job %s keeps failing; this worker logs one of its errors in %d s",
                  running.name, INTERVAL_SECONDS);
    if (verdict != RATE_PASSES)
        running.part = MESSAGE_LOG_PLAIN;
    return verdict == RATE_PASSES;
}

static bool begin(const char *message, size_t size)
{
    if (!running.name || running.is_claimed || !error_log_claim())
        return false;
    log_print(LOG_ERR, "job %s failed: %.*s", running.name, (int)size, message);
    return true;
}

bool error_log_begin(const char *message)
{
    return begin(message, strnlen(message, LOG_LINE_MAX));
}

void error_log_leave(const char *error, size_t size)
{
    if (error)
        begin(error, size);
    running = (typeof(running)){0};
}

enum message_log_part error_log_next_part(void)
{
    enum message_log_part part = running.part;
    if (part == MESSAGE_LOG_ERROR_BEGINS)
        running.part = MESSAGE_LOG_ERROR_GOES_ON;
    return part;
}
