/* Prints what hiredis makes of the daemon at the socket that it is given. */
#include <hiredis/hiredis.h>
#include <stdio.h>
#include <stdlib.h>

static redisReply *next_reply(redisContext *client)
{
    void *reply;
    if (redisGetReply(client, &reply) != REDIS_OK) {
        fprintf(stderr, "%s\n", client->errstr);
        exit(1);
    }
    return reply;
}

int main(int argc, char **argv)
{
    enum { PIPELINE = 20000 };
    redisContext *client = argc == 2 ? redisConnectUnix(argv[1]) : NULL;
    if (!client || client->err)
        return 1;

    redisAppendCommand(client, "HGET parts:1 name");
    redisAppendCommand(client, "HGET parts:9 name");
    redisAppendCommand(client, "fail");
    for (int i = 0; i < PIPELINE; i++)
        redisAppendCommand(client, "double %d", i);

    redisReply *name = next_reply(client), *missing = next_reply(client);
    redisReply *error = next_reply(client);
    int doubled = 0;
    for (int i = 0; i < PIPELINE; i++) {
        redisReply *reply = next_reply(client);
        doubled += reply->integer == 2 * i;
        freeReplyObject(reply);
    }
    printf("{\"name\": \"%s\", \"missing\": %s, \"error\": \"%s\", \"doubled\": %d}\n", name->str,
           missing->type == REDIS_REPLY_NIL ? "null" : "true",
           error->type == REDIS_REPLY_ERROR ? error->str : "", doubled);
    freeReplyObject(name);
    freeReplyObject(missing);
    freeReplyObject(error);
    redisFree(client);
    return 0;
}
