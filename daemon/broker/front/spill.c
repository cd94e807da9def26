#include "daemon/broker/front/spill.h"

#include "daemon/broker/account.h"
#include "daemon/broker/events.h"
#include "daemon/broker/front/descriptors.h"
#include "daemon/broker/in_force.h"
#include "daemon/broker/policy.h"
#include "daemon/util/log.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define RETRY_SECONDS 1.0

enum { THRESHOLD = 256 << 10, MODEST_UPLOAD = 1 << 20, LITTLE_HELD = 8 << 20 };
enum { ALLOCATED_AHEAD = 4 << 20 };

static uint64_t total;
static double retry_at;

uint64_t spill_total(void)
{
    return total;
}

size_t spill_threshold(void)
{
    bool is_tight = account_total > in_force->max_total_buffer / 4 ||
                    in_force->max_client_buffer < 8 * (uint64_t)THRESHOLD;
    return is_tight ? ACCOUNT_SMALL / 2 : THRESHOLD;
}

bool spill_can_be_spared(uint64_t length)
{
    return length < MODEST_UPLOAD && account_total < LITTLE_HELD && spill_threshold() == THRESHOLD;
}

/* How much an append of `size` bytes adds to what is allocated. */
static uint64_t growth(const struct spill *spill, uint64_t size)
{
    return spill->size + size > spill->allocated ? spill->size + size - spill->allocated : 0;
}

static void count_growth(struct spill *spill, uint64_t size)
{
    total += growth(spill, size);
    spill->allocated += growth(spill, size);
}

void spill_expect(struct spill *spill, uint64_t length)
{
    if (spill->size < ALLOCATED_AHEAD || spill->size < spill->allocated ||
        spill->size + ALLOCATED_AHEAD > length || total > in_force->max_total_spill / 2)
        return;
    /* Where this fails, the writes allocate as usual. */
    fallocate(spill->fd, FALLOC_FL_KEEP_SIZE, (off_t)spill->size, ALLOCATED_AHEAD);
    count_growth(spill, ALLOCATED_AHEAD);
}

/* After a failure no new file is begun for a while, but those that have begun go on. */
bool spill_fits(const struct spill *spill, size_t size)
{
    return total + growth(spill, size) <= in_force->max_total_spill &&
           (spill->size || events_now >= retry_at);
}

bool spill_has_room(const struct spill *spill, size_t size)
{
    return spill->size + size <= in_force->max_spill && spill_fits(spill, size);
}

static const char *folder(void)
{
    return getenv("TMPDIR") ?: "/tmp";
}

static bool give_up(void)
{
    static uint64_t count;
    if (policy_worth_logging(++count))
        log_print(LOG_WARNING,
                  "cannot keep a large body in a file under %s: %s (%" PRIu64 " so far)", folder(),
                  strerror(errno), count);
    retry_at = events_now + RETRY_SECONDS;
    return false;
}

static bool create(struct spill *spill)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/brood-body-XXXXXX", folder());
    int fd = mkostemp(path, O_CLOEXEC);
    if (fd < 0)
        return false;
    unlink(path);
    if (!descriptors_leave_enough(fd)) {
        close(fd);
        errno = EMFILE;
        return false;
    }
    spill->fd = fd;
    return true;
}

bool spill_append(struct spill *spill, const char *bytes, size_t size)
{
    if (!spill->fd && !create(spill))
        return give_up();
    for (size_t done = 0; done < size;) {
        ssize_t written = pwrite(spill->fd, bytes + done, size - done, (off_t)(spill->size + done));
        if (written < 0)
            return give_up();
        done += (size_t)written;
    }
    count_growth(spill, size);
    spill->size += size;
    return true;
}

void spill_close(struct spill *spill)
{
    if (spill->fd)
        close(spill->fd);
    total -= spill->allocated;
    *spill = (struct spill){0};
}
