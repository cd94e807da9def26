/* The steps that give a new worker descriptors of its own in place of those that the build left
 * open. descriptors.c plans them once, in the master, and each worker carries them out. */
#pragma once

#include "ipc/buffer.h"

#include <stdbool.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <sys/types.h>

/* A descriptor's number, and the flags that its replacement must have too. */
struct renewal_slot {
    int fd, status_flags;
    bool closes_on_exec;
};

enum renewal_kind {
    RENEW_FILE,          /* opens the same file again, at `position` */
    RENEW_DUPLICATE,     /* copies `other`, which has been renewed already */
    RENEW_SOCKET,        /* makes a socket that is not connected */
    RENEW_CLOSED_SOCKET, /* makes a socket that looks closed by its peer */
    RENEW_SOCKET_PAIR,   /* makes a pair, of which `other` is the second end */
    RENEW_PIPE,          /* makes a pipe, of which `other` is the writing end */
    RENEW_EVENTFD,
    RENEW_TIMERFD,
    RENEW_EPOLL,
    RENEW_WATCH,   /* registers `other` with an epoll set that has been renewed already */
    RENEW_CONTENT, /* writes what was waiting to be read at the far end */
};

struct renewal {
    enum renewal_kind kind;
    struct renewal_slot slot, other;
    union {
        off_t position;
        struct renewal_socket {
            int domain, type, protocol;
        } socket;
        bool is_semaphore;
        struct {
            clockid_t clock;
            struct itimerspec setting;
        } timer;
        struct epoll_event watch;
        struct buffer content;
    };
};

/* Adds a step to the end of the plan. */
void renewal_plan(struct renewal step);

/* Carries out one step in this process. False with errno set. */
bool renewal_apply(const struct renewal *step);

/* Carries out the plan. False after build_fail. */
bool renewal_apply_all(void);
