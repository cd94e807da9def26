#include "daemon/broker/workers/worker_log.h"

#include "daemon/broker/events.h"
#include "daemon/util/log.h"

enum { BURST = 100, INTERVAL_SECONDS = 1 };

void worker_log_relay(const char *pool, int pid, const struct message_received *line,
                      struct rate_limit *limit, bool *is_muted)
{
    uint64_t part = line->message.log.part;
    if (part == MESSAGE_LOG_ERROR_BEGINS) {
        enum rate_verdict verdict = rate_limit_judge(limit, events_now, BURST, INTERVAL_SECONDS);
        *is_muted = verdict != RATE_PASSES;
        if (verdict == RATE_FIRST_HELD)
            log_print(LOG_WARNING, "[pool:%s] jobs keep failing; one error a second is logged",
                      pool);
    }
    if (part == MESSAGE_LOG_PLAIN || !*is_muted)
        log_print(log_known_priority(line->message.log.priority), "[pool:%s] worker %d: %s", pool,
                  pid, line->text);
}
