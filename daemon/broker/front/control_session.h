/* The protocol of the control socket, which speaks RESP: STATUS, HEALTH, RELOAD and STOP. What they
 * do is up to the layer above. */
#pragma once

#include "daemon/broker/front/connection.h"

struct control_actions {
    char *(*status)(void);              /* to be freed; NULL when memory has run out */
    const char *(*find_fault)(void);    /* NULL when every pool can serve */
    const char *(*explain_fault)(void); /* may be NULL */
    uint64_t (*reload)(void); /* returns the number of the attempt whose outcome answers it */
    void (*stop)(void);
};

/* Returns the endpoint for all control sockets. The actions must last. */
struct endpoint *control_session_init(const struct control_actions *to_take);

/* Answers those who wait for this attempt or an earlier one: with the generation's number, or with
 * the cause of the failure unless that is NULL. */
void control_session_answer_reloads(uint64_t attempt, unsigned generation, const char *failure);
