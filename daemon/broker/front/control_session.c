#include "daemon/broker/front/control_session.h"

#include "daemon/broker/front/pressure.h"
#include "daemon/broker/front/request.h"
#include "daemon/broker/front/resp_input.h"
#include "daemon/util/log.h"
#include "ipc/resp_write.h"

#include <stdio.h>
#include <stdlib.h>

struct session {
    struct connection connection;
    struct resp_progress progress;
};

struct caller {
    STAILQ_ENTRY(caller) in_order;
    struct request *request;
    uint64_t attempt;
};

static const struct control_actions *actions;
static STAILQ_HEAD(, caller) callers = STAILQ_HEAD_INITIALIZER(callers);

/* With `text` NULL the reply is the number. */
static struct buffer make_reply(struct connection *connection, const char *text, unsigned number)
{
    enum { HEADER_ROOM = 32 };
    struct buffer reply = {0};
    struct resp_writer writer = {.out = &reply};
    if (!buffer_try_reserve(&reply, strlen(text ?: "") + HEADER_ROOM))
        connection_break(connection);
    else if (text)
        resp_write_text(&writer, text);
    else
        resp_write_int(&writer, number);
    return reply;
}

static void say(struct connection *connection, const char *reply)
{
    request_answer_now(connection, reply, strlen(reply));
}

static void show_status(struct connection *connection)
{
    char *json = actions->status();
    if (!json) {
        say(connection, "-OVERLOADED the broker is out of memory\r\n");
        return;
    }
    struct buffer reply = make_reply(connection, json, 0);
    request_answer_now_with(connection, &reply);
    free(json);
}

static void show_health(struct connection *connection)
{
    const char *fault = actions->find_fault(), *cause = fault ? actions->explain_fault() : NULL;
    char text[LOG_LINE_MAX];
    snprintf(text, sizeof text, "%s%s%s", fault ?: "ok", cause ? ": " : "", cause ?: "");
    struct buffer reply = make_reply(connection, text, 0);
    request_answer_now_with(connection, &reply);
}

static void await_reload(struct connection *connection)
{
    struct caller *caller = malloc(sizeof *caller);
    if (!caller || !(caller->request = request_new(connection))) {
        free(caller);
        connection_break(connection);
        return;
    }
    caller->attempt = actions->reload();
    STAILQ_INSERT_TAIL(&callers, caller, in_order);
}

static void run(struct connection *connection, struct resp_string command)
{
    if (resp_is(command, "reload")) {
        await_reload(connection);
    } else if (resp_is(command, "status")) {
        show_status(connection);
    } else if (resp_is(command, "health")) {
        show_health(connection);
    } else if (resp_is(command, "stop")) {
        actions->stop();
        say(connection, "+OK\r\n");
    } else {
        say(connection, "-ERR this is brood's control socket, which knows STATUS, HEALTH, RELOAD "
                        "and STOP; jobs go to a pool's socket\r\n");
    }
}

void control_session_answer_reloads(uint64_t attempt, unsigned generation, const char *failure)
{
    for (struct caller *caller; (caller = STAILQ_FIRST(&callers)) && caller->attempt <= attempt;) {
        STAILQ_REMOVE_HEAD(&callers, in_order);
        struct buffer reply = make_reply(caller->request->connection, failure, generation);
        request_complete_with(caller->request, reply.data, buffer_size(&reply));
        buffer_free(&reply);
        free(caller);
    }
}

static enum input_state admit(struct connection *connection)
{
    struct session *session = (struct session *)connection;
    const struct resp_limits limits = resp_input_limits();
    for (int count = 0; count < CONNECTION_WINDOW && pressure_admits_request(connection); count++) {
        size_t size = resp_input_measure(connection, &session->progress, 0, &limits);
        if (!size)
            return INPUT_EXHAUSTED;
        struct resp_string command = resp_name(buffer_bytes(&connection->inbox.buffer), size);
        if (command.bytes)
            run(connection, command);
        inbox_consume(&connection->inbox, size);
    }
    return INPUT_LEFT;
}

static size_t give_up_input(struct connection *connection)
{
    (void)connection;
    return 0;
}

struct endpoint *control_session_init(const struct control_actions *to_take)
{
    static const struct protocol protocol = {.session_size = sizeof(struct session),
                                             .admit = admit,
                                             .give_up_input = give_up_input,
                                             .write_refusal = resp_input_write_refusal};
    static struct endpoint endpoint;
    actions = to_take;
    connection_init_endpoint(&endpoint, &protocol, NULL);
    return &endpoint;
}
