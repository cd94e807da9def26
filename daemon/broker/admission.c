#include "daemon/broker/admission.h"

#include "daemon/broker/allowance.h"
#include "daemon/broker/commands.h"
#include "daemon/broker/control.h"
#include "daemon/broker/crew.h"
#include "daemon/broker/pool.h"
#include "daemon/util/job_name.h"

#include <stdio.h>

/* Requests of one client that are admitted and not yet answered, and that one turn looks at. */
enum { WINDOW = 2048 };

static void say(struct client *client, const char *reply)
{
    request_reply(request_new(client), reply, strlen(reply));
}

static void admit_job(struct client *client, size_t size, struct resp_string name)
{
    struct request *request = request_new(client);
    request->size = (uint32_t)size;
    request->until = client->group.state ? client->group.end : request->offset + size;
    request->name_hash = (uint16_t)job_name_hash(name);
    if (request->offset >= client->accept_until)
        request_fail(request, OUTCOME_OVERLOADED, POOL_CLOSING_CAUSE);
    else if (request->offset < client->lost_until)
        request_fail(request, OUTCOME_OVERLOADED, CREW_LOST_CAUSE);
    else if (client->pinned)
        crew_keep(client->pinned, request);
    else
        request_wait(request);
}

/* Each of these returns where the next request starts. */

static uint64_t count_into_group(struct client *client, enum reserved command, uint64_t end)
{
    char header[32];
    switch (command) {
    case RESERVED_EXEC:
        snprintf(header, sizeof header, "*%zu\r\n", client->group.count);
        say(client, header);
        client->group.state = GROUP_RUNNING;
        client->group.end = client->parsed;
        client->group.after = end;
        return client->group.start;
    case RESERVED_DISCARD:
        say(client, "+OK\r\n");
        client->group.state = GROUP_NONE;
        return end;
    case RESERVED_MULTI:
        say(client, "-ERR MULTI calls can not be nested\r\n");
        return end;
    default:
        say(client, "+QUEUED\r\n");
        client->group.count++;
        return end;
    }
}

static uint64_t route(struct client *client, const char *bytes, size_t size)
{
    uint64_t end = client->parsed + size;
    struct resp_string name = resp_name(bytes, size);
    if (!name.bytes)
        return end;
    if (!client->pool) {
        control_run(request_new(client), name);
        return end;
    }

    enum reserved command = job_name_reserved(name);
    if (client->group.state == GROUP_COUNTING && command != RESERVED_QUIT)
        return count_into_group(client, command, end);
    if (!command || (command == RESERVED_PING && !pool_can_serve(client->pool))) {
        admit_job(client, size, name);
    } else if (client->group.state == GROUP_RUNNING && command == RESERVED_EXEC) {
        client->group.state = GROUP_NONE;
        crew_unpin(client);
        if (client->is_ignored)
            client_refuse(client, client->refusal);
    } else if (command == RESERVED_MULTI && !client->group.state) {
        say(client, "+OK\r\n");
        client->group.state = GROUP_COUNTING;
        client->group.start = end;
        client->group.count = 0;
    } else if (command != RESERVED_MULTI) {
        commands_run(client, command, bytes, size);
    }
    return end;
}

static void refuse(struct client *client, const char *cause)
{
    char error[128];
    snprintf(error, sizeof error, "ERR Protocol error: %s", cause);
    client_refuse(client, error);
}

/* A pinned group goes on whether or not the client reads, since a generation waits for it. */
static bool has_room(const struct client *client)
{
    return !client->refused && client->admitted < WINDOW &&
           (client->pinned || !allowance_is_choked(client, client->held));
}

bool admission_can_go_on(const struct client *client)
{
    return !client->starved && has_room(client);
}

void admission_run(struct client *client)
{
    const struct resp_limits limits = {broker.conf->max_request, broker.conf->max_arguments};
    /* A running group has been measured before, and a reload may have lowered the limits since. */
    const struct resp_limits none = {UINT32_MAX, UINT32_MAX};
    bool was_idle = !client->admitted && client->starved;
    client->served &= !was_idle;
    client->starved = false;
    for (int count = 0; count < WINDOW && has_room(client); count++) {
        size_t available = client_received(client) - client->parsed;
        const char *bytes = available ? client_input_at(client, client->parsed) : NULL;
        enum resp_result result =
            resp_measure(&client->progress, bytes, available,
                         client->group.state == GROUP_RUNNING ? &none : &limits);
        if (result == RESP_INVALID) {
            refuse(client, client->progress.error);
        } else if (result == RESP_PARTIAL) {
            client->starved = true;
            if (client->ended && available)
                refuse(client, "the input ends in the middle of a request");
            return;
        } else {
            size_t size = client->progress.size;
            client->progress = (struct resp_progress){0};
            uint64_t next = route(client, bytes, size);
            if (!client->refused)
                client->parsed = next;
        }
    }
}
