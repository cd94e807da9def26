#include "daemon/broker/front/resp_session.h"

#include "daemon/broker/front/pressure.h"
#include "daemon/broker/front/request.h"
#include "daemon/broker/front/resp_commands.h"
#include "daemon/broker/front/resp_input.h"
#include "daemon/broker/front/resp_job.h"

#include <stdio.h>

/* A MULTI group is read twice: to count it, and from EXEC on to run it. */
enum group_state { GROUP_NONE, GROUP_COUNTING, GROUP_RUNNING };

/* While a group is counted or run, it is the first group.size bytes of the input. Its EXEC is the
 * last of them once it runs. */
struct session {
    struct connection connection;
    struct resp_progress progress;
    bool resp3;
    struct {
        enum group_state state;
        size_t size, count;
    } group;
};

static void say(struct session *session, const char *reply)
{
    request_answer_now(&session->connection, reply, strlen(reply));
}

static void skip(struct session *session, size_t size)
{
    inbox_consume(&session->connection.inbox, size);
}

static void count_into_group(struct session *session, enum reserved command)
{
    char header[32];
    switch (command) {
    case RESERVED_EXEC:
        snprintf(header, sizeof header, "*%zu\r\n", session->group.count);
        say(session, header);
        session->group.state = GROUP_RUNNING;
        source_begin_group(&session->connection.source);
        break;
    case RESERVED_DISCARD:
        say(session, "+OK\r\n");
        session->group.state = GROUP_NONE;
        skip(session, session->group.size);
        break;
    case RESERVED_MULTI:
        say(session, "-ERR MULTI calls can not be nested\r\n");
        break;
    default:
        say(session, "+QUEUED\r\n");
        session->group.count++;
    }
}

/* Of a request that is no job. */
static void run_command(struct session *session, enum reserved command, char *bytes, size_t size)
{
    struct connection *connection = &session->connection;
    if (command == RESERVED_EXEC && session->group.state == GROUP_RUNNING) {
        session->group.state = GROUP_NONE;
        source_end_group(&connection->source);
    } else if (command != RESERVED_MULTI) {
        resp_commands_run(connection, &session->resp3, command, bytes, size);
    } else if (connection->inbox.files) {
        say(session, "-ERR MULTI does not go with CLIENT FILES\r\n");
    } else if (session->group.state == GROUP_NONE) {
        say(session, "+OK\r\n");
        session->group = (typeof(session->group)){.state = GROUP_COUNTING};
    }
}

static void route(struct session *session, char *bytes, size_t size)
{
    struct connection *connection = &session->connection;
    struct resp_string name = resp_name(bytes, size);
    enum reserved command = job_name_reserved(name);
    if (session->group.state == GROUP_COUNTING && command != RESERVED_QUIT) {
        session->group.size += size;
        if (name.bytes)
            count_into_group(session, command);
        return;
    }
    if (session->group.state == GROUP_RUNNING)
        session->group.size -= size;

    /* While the pool cannot serve, PING waits as a job does. */
    const struct endpoint *endpoint = connection->endpoint;
    if (name.bytes && (!command || (command == RESERVED_PING && !endpoint->can_serve(endpoint)))) {
        resp_job_submit(connection, size, name, session->resp3);
        return;
    }
    if (name.bytes)
        run_command(session, command, bytes, size);
    if (command == RESERVED_QUIT)
        connection_refuse(connection, REFUSAL_NONE, NULL);
    else
        skip(session, size);
}

static enum input_state admit(struct connection *connection)
{
    struct session *session = (struct session *)connection;
    /* A running group has been measured before, and a reload may have lowered the limits since. */
    const struct resp_limits limits = resp_input_limits(), none = {UINT32_MAX, UINT32_MAX};
    for (int count = 0; count < CONNECTION_WINDOW; count++) {
        enum group_state group = session->group.state;
        size_t offset = group == GROUP_COUNTING ? session->group.size : 0, size = 0;
        if (buffer_size(&connection->inbox.buffer) > offset) {
            if (!pressure_admits_request(connection))
                break;
            size = resp_input_measure(connection, &session->progress, offset,
                                      group == GROUP_RUNNING ? &none : &limits);
        }
        if (!size)
            return session->group.state ? INPUT_UNFINISHED : INPUT_EXHAUSTED;
        route(session, buffer_bytes(&connection->inbox.buffer) + offset, size);
    }
    return INPUT_LEFT;
}

/* The reply to EXEC has begun, and the error must not land inside it. */
static size_t give_up_input(struct connection *connection)
{
    struct session *session = (struct session *)connection;
    if (session->group.state == GROUP_RUNNING)
        return session->group.size;
    session->group.state = GROUP_NONE;
    return 0;
}

const struct protocol resp_session_protocol = {
    .session_size = sizeof(struct session),
    .admit = admit,
    .give_up_input = give_up_input,
    .write_refusal = resp_input_write_refusal,
};
