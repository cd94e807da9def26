/* A job: what front/ makes, sched/ places and workers/ runs. It knows no protocol.
 *
 * Its maker owns its memory and its bytes, which may be borrowed or be the job's own. Both stay
 * where they are until the job has ended, which it does exactly once, through its handler. */
#pragma once

#include "daemon/util/job_name.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/queue.h>

enum outcome {
    OUTCOME_OK,
    OUTCOME_ERROR,
    OUTCOME_CRASHED,
    OUTCOME_TIMEOUT,
    OUTCOME_OVERLOADED, /* it never started */
    OUTCOME_DROPPED,    /* it never started, and its source has closed */
};

/* The word that begins the error of a job that failed in this way. */
static inline const char *job_outcome_word(enum outcome outcome)
{
    static const char *const words[] = {
        [OUTCOME_ERROR] = "ERR",          [OUTCOME_CRASHED] = "CRASHED",
        [OUTCOME_TIMEOUT] = "TIMEOUT",    [OUTCOME_OVERLOADED] = "OVERLOADED",
        [OUTCOME_DROPPED] = "OVERLOADED",
    };
    return words[outcome];
}

/* The last bytes of a reply, or a part that more will follow. */
struct job_reply {
    const char *bytes; /* NULL when they lie in the room that the handler has made */
    size_t size;
    bool is_last;
    enum outcome outcome; /* of the last: OK or ERROR, as the worker's frame says */
    uint32_t cost;        /* of the last: the nanoseconds that the job took */
};

/* Bytes of a large part of a reply, where they lie in the channel. The worker can still change
 * them, so nothing that frames a reply may be sent from there. */
struct job_offer {
    const char *bytes;
    size_t size;
    size_t left;  /* of the part, with these */
    bool is_last; /* the part ends the reply, and the job has succeeded */
};

enum job_room {
    JOB_ROOM_MADE,
    JOB_ROOM_LATER,    /* back-pressure: the worker waits, and its deadline with it */
    JOB_ROOM_UNWANTED, /* these bytes are skipped, and the worker is asked to stop */
};

struct job;

enum { JOB_NAME_ROOM = 3 * JOB_NAME_MAX }; /* for a name whose every byte is escaped */

struct job_handler {
    /* Asks where the next `size` bytes of the reply go, for any reply but a small and whole one.
     * Without `may_wait` the worker has gone, and the answer must not be JOB_ROOM_LATER. */
    enum job_room (*make_room)(struct job *job, size_t size, bool may_wait, char **room);

    /* Bytes that were skipped or passed on come as none. False if the reply breaks the protocol:
     * the job has then not ended, and its worker is killed. */
    bool (*take_reply)(struct job *job, const struct job_reply *reply);

    /* Ends the job without a reply, or without the rest of one. */
    void (*fail)(struct job *job, enum outcome outcome, const char *cause);

    /* For the log. */
    void (*describe)(const struct job *job, char *name, size_t size);

    /* Optional. The first gives the file that is part of the job, or -1; it stays the handler's.
     * The second is offered a descriptor for the reply, and returns whether it has taken that over.
     */
    int (*lend_file)(struct job *job);
    bool (*take_file)(struct job *job, int fd);

    /* Optional. The name that it is counted under, which may be written to `room`. */
    struct resp_string (*name)(const struct job *job, char room[JOB_NAME_ROOM]);

    /* Optional. Sends what it can straight to the client, and returns how much. Room is then asked
     * for the rest of the part, which is offered again for as long as that has to wait. */
    size_t (*pass_on)(struct job *job, const struct job_offer *offer);
};

enum job_state {
    JOB_WAITING, /* for its source's turn */
    JOB_TAKEN,   /* out of the queue: kept for an old generation, or about to end */
    JOB_HANDED,  /* in a worker's batch */
};

/* group <= position
 * `in_list` links it into a batch or a lane's kept jobs */
struct job {
    /* Its maker sets these. */
    const struct job_handler *handler;
    const char *bytes;
    uint32_t size;
    uint16_t name_hash; /* jobs with the same one are expected to cost the same */
    uint8_t kind;       /* an enum frame_kind, which tells the worker how to read the bytes */

    /* sched/ sets these. */
    uint8_t state;
    struct source *source;
    TAILQ_ENTRY(job) in_source;
    uint64_t position; /* in its source's order */
    uint64_t group;    /* the position of the first job that must see the same data as this one */
    double submitted_at;
    uint32_t cost; /* the nanoseconds that its source has been charged for it */

    /* Its maker may set this from by_job_find. With 0, its name is looked up when it ends. */
    uint8_t row;

    /* workers/ sets these. */
    bool has_lost_a_worker;
    double handed_at;
    double deadline; /* set when it becomes the oldest job of its batch */

    TAILQ_ENTRY(job) in_list;
};

TAILQ_HEAD(job_list, job);
