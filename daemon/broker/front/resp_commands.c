#include "daemon/broker/front/resp_commands.h"

#include "daemon/broker/front/request.h"
#include "daemon/broker/front/spares.h"
#include "ipc/resp_write.h"

#include <stdlib.h>

#define NO_PASSWORDS "ERR brood has no passwords: the socket's permissions decide who may connect"

enum { LONGEST_FIXED_REPLY = 4200 };

struct call {
    struct connection *connection;
    const struct resp_string *args;
    size_t count;
    struct resp_writer reply;
};

static void auth(struct call *call)
{
    resp_write_error(&call->reply, NO_PASSWORDS);
}

static void client(struct call *call)
{
    bool is_files = resp_is(call->args[0], "files");
    if (!is_files && !resp_is(call->args[0], "setinfo") && !resp_is(call->args[0], "setname"))
        resp_write_error(&call->reply, "ERR unknown subcommand '%.64s'", call->args[0].bytes);
    else if (is_files && !inbox_accept_files(&call->connection->inbox))
        resp_write_error(&call->reply, "OVERLOADED the broker is out of memory");
    else
        resp_write_status(&call->reply, "OK");
}

static void command(struct call *call)
{
    resp_write_error(&call->reply, "ERR unknown command 'COMMAND'; BROOD.JOBS lists the jobs");
}

/* redis-benchmark asks for these two, and warns without them. */
static void config(struct call *call)
{
    if (!resp_is(call->args[0], "get")) {
        resp_write_error(&call->reply, "ERR brood is configured by its ini file");
        return;
    }
    bool is_save = resp_is(call->args[1], "save");
    bool is_known = is_save || resp_is(call->args[1], "appendonly");
    resp_write_map(&call->reply, is_known);
    if (is_known) {
        resp_write_text(&call->reply, is_save ? "save" : "appendonly");
        resp_write_text(&call->reply, is_save ? "" : "no");
    }
}

static void outside_group(struct call *call)
{
    resp_write_error(&call->reply, "ERR %s without MULTI",
                     resp_is(call->args[-1], "exec") ? "EXEC" : "DISCARD");
}

static void echo(struct call *call)
{
    resp_write_string(&call->reply, call->args[0].bytes, call->args[0].size);
}

static void ping(struct call *call)
{
    resp_write_pong(&call->reply, call->args, call->count);
}

static void hello(struct call *call)
{
    static const char *const facts[] = {"server", "brood",      "version", BROOD_VERSION,
                                        "mode",   "standalone", "role",    "master"};
    enum { FACTS = sizeof facts / sizeof *facts };
    if (call->count && !resp_is(call->args[0], "2") && !resp_is(call->args[0], "3")) {
        resp_write_error(&call->reply, "NOPROTO unsupported protocol version");
        return;
    }
    if (call->count > 1 && (call->count != 3 || !resp_is(call->args[1], "setname"))) {
        auth(call);
        return;
    }
    if (call->count)
        call->reply.resp3 = resp_is(call->args[0], "3");
    resp_write_map(&call->reply, FACTS / 2 + 3);
    for (size_t i = 0; i < FACTS; i++)
        resp_write_text(&call->reply, facts[i]);
    resp_write_text(&call->reply, "proto");
    resp_write_int(&call->reply, call->reply.resp3 ? 3 : 2);
    resp_write_text(&call->reply, "id");
    resp_write_int(&call->reply, call->connection->reader.fd);
    resp_write_text(&call->reply, "modules");
    resp_write_array(&call->reply, 0);
}

/* Jobs wait for a build, so a client that holds back while `loading` is set has no need to. */
static void info(struct call *call)
{
    resp_write_text(&call->reply, "# Server\r\nbrood_version:" BROOD_VERSION
                                  "\r\nredis_mode:standalone\r\nrole:master\r\nloading:0\r\n");
}

static void quit(struct call *call)
{
    resp_write_status(&call->reply, "OK");
}

static void select_database(struct call *call)
{
    if (resp_is(call->args[0], "0"))
        resp_write_status(&call->reply, "OK");
    else
        resp_write_error(&call->reply, "ERR brood has only database 0");
}

static const struct {
    void (*run)(struct call *call);
    size_t min_args, max_args;
} commands[RESERVED_COUNT] = {
    [RESERVED_AUTH] = {auth, 0, SIZE_MAX},       [RESERVED_CLIENT] = {client, 1, SIZE_MAX},
    [RESERVED_COMMAND] = {command, 0, SIZE_MAX}, [RESERVED_CONFIG] = {config, 2, SIZE_MAX},
    [RESERVED_DISCARD] = {outside_group, 0, 0},  [RESERVED_ECHO] = {echo, 1, 1},
    [RESERVED_EXEC] = {outside_group, 0, 0},     [RESERVED_HELLO] = {hello, 0, SIZE_MAX},
    [RESERVED_INFO] = {info, 0, SIZE_MAX},       [RESERVED_PING] = {ping, 0, SIZE_MAX},
    [RESERVED_QUIT] = {quit, 0, SIZE_MAX},       [RESERVED_SELECT] = {select_database, 1, 1},
};

/* With room for all the words and for the reply, nothing below has to allocate. */
static bool make_room(const char *bytes, size_t size, struct resp_words *words,
                      struct buffer *reply)
{
    words->capacity = *bytes == '*' ? strtoul(bytes + 1, NULL, 10) : size / 2 + 1;
    words->words = reallocarray(NULL, words->capacity, sizeof *words->words);
    return words->words && spares_reserve(reply, size + LONGEST_FIXED_REPLY);
}

void resp_commands_run(struct connection *connection, bool *resp3, enum reserved name, char *bytes,
                       size_t size)
{
    struct buffer reply = {0};
    struct resp_words words = {0};
    if (!make_room(bytes, size, &words, &reply)) {
        free(words.words);
        connection_break(connection);
        return;
    }
    resp_split(bytes, size, &words);
    struct call call = {connection, words.words + 1, words.count - 1, {&reply, .resp3 = *resp3}};
    if (call.count < commands[name].min_args || call.count > commands[name].max_args)
        resp_write_error(&call.reply, "ERR wrong number of arguments for '%s' command",
                         words.words[0].bytes);
    else
        commands[name].run(&call);
    *resp3 = call.reply.resp3;
    free(words.words);
    request_answer_now_with(connection, &reply);
}
