#include "daemon/broker/front/resp_job.h"

#include "daemon/broker/container.h"
#include "daemon/broker/front/request.h"
#include "daemon/broker/in_force.h"
#include "daemon/util/job_name.h"
#include "daemon/util/log.h"
#include "ipc/frame.h"
#include "ipc/resp_reply.h"
#include "ipc/resp_write.h"

#include <stdio.h>

static struct request *request_of(struct job *job)
{
    return CONTAINER_OF(job, struct request, job);
}

static void refuse(struct job *job, enum outcome outcome, const char *cause)
{
    /* It has room for the longest error, so that writing one allocates nothing. */
    char text[LOG_LINE_MAX + 32];
    struct buffer reply = {.data = text, .capacity = sizeof text};
    if (outcome != OUTCOME_DROPPED)
        resp_write_error(&(struct resp_writer){.out = &reply}, "%s %.*s", job_outcome_word(outcome),
                         LOG_LINE_MAX, cause);
    request_complete_with(request_of(job), text, buffer_size(&reply));
}

static inline void finish(struct job *job, enum outcome outcome, uint32_t cost)
{
    if (job->kind >= FRAME_JOB_FILE_RESP2)
        passed_files_release(request_of(job)->connection->inbox.files, job);
    source_finish(job, outcome, cost);
}

static void fail(struct job *job, enum outcome outcome, const char *cause)
{
    finish(job, outcome, 0);
    refuse(job, outcome, cause);
}

/* One frame has been held to the max_reply of the generation that ran the job. */
static enum job_room make_room(struct job *job, size_t size, bool may_wait, char **room)
{
    struct request *request = request_of(job);
    size_t most = size && buffer_size(&request->reply) ? in_force->max_reply : SIZE_MAX;
    return request_make_room(request, size, most, may_wait, room);
}

static bool is_one_value(const char *reply, size_t size)
{
    struct resp_progress progress = {0};
    return resp_measure_reply(&progress, reply, size) == RESP_COMPLETE && progress.size == size;
}

static bool take_reply(struct job *job, const struct job_reply *reply)
{
    struct request *request = request_of(job);
    if (reply->bytes) {
        if (!is_one_value(reply->bytes, reply->size))
            return false;
        finish(job, reply->outcome, reply->cost);
        request_complete_with(request, reply->bytes, reply->size);
        return true;
    }
    request_add_arrived(request, reply->is_last && reply->outcome == OUTCOME_ERROR);
    if (!reply->is_last)
        return true;
    bool is_wanted = connection_wants_replies(request->connection);
    if (is_wanted && request->state == REQUEST_DOOMED) {
        fail(job, OUTCOME_ERROR,
             "the job ran, but its reply is larger than max_reply or than the broker has memory "
             "for");
        return true;
    }
    if (is_wanted && !is_one_value(buffer_bytes(&request->reply), buffer_size(&request->reply)))
        return false;
    finish(job, reply->outcome, reply->cost);
    request_complete(request);
    return true;
}

static void describe(const struct job *job, char *name, size_t size)
{
    struct resp_string word = resp_name(job->bytes, job->size);
    snprintf(name, size, "%.*s", (int)(word.size < size ? word.size : size), word.bytes);
}

static int lend_file(struct job *job)
{
    const struct passed_files *files = request_of(job)->connection->inbox.files;
    return files ? passed_files_find(files, job) : -1;
}

/* False if that has ended the job. */
static bool attach_file(struct job *job, struct passed_files *files, bool resp3)
{
    const char *cause;
    enum outcome outcome = passed_files_claim(files, job, &cause);
    job->kind = resp3 ? FRAME_JOB_FILE_RESP3 : FRAME_JOB_FILE_RESP2;
    if (outcome != OUTCOME_OK)
        refuse(job, outcome, cause);
    return outcome == OUTCOME_OK;
}

static struct resp_string name_of(const struct job *job, char room[JOB_NAME_ROOM])
{
    (void)room;
    return resp_name(job->bytes, job->size);
}

static const struct job_handler handler = {.make_room = make_room,
                                           .take_reply = take_reply,
                                           .fail = fail,
                                           .describe = describe,
                                           .lend_file = lend_file,
                                           .name = name_of};

void resp_job_submit(struct connection *connection, size_t size, struct resp_string name,
                     bool resp3)
{
    uint16_t name_hash = (uint16_t)job_name_hash(name);
    uint8_t row = by_job_find(&connection->source.backlog.queue->by_job, name, name_hash);
    bool takes_file = connection->inbox.files && !job_name_reserved(name);
    bool is_too_late = connection_is_too_late(connection);
    struct request *request = request_new_job(connection, size);
    if (!request)
        return;
    struct job *job = &request->job;
    job->handler = &handler;
    job->name_hash = name_hash;
    job->row = row;
    job->kind = resp3 ? FRAME_JOB_RESP3 : FRAME_JOB_RESP2;
    if (takes_file && !attach_file(job, connection->inbox.files, resp3))
        return;
    request_submit(request, is_too_late);
}
