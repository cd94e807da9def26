/* Messages on the socketpairs between the broker and each master and worker. The sockets are
 * SOCK_SEQPACKET, so a message arrives whole or not at all. Jobs travel by ipc/channel.h. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { MESSAGE_TEXT_MAX = 2048, MESSAGE_FDS = 2 };

enum message_type {
    MESSAGE_BELL = 1,  /* broker and worker, both ways: look at the channel */
    MESSAGE_SPAWN,     /* to a master, with the worker's socket and channel */
    MESSAGE_PROGRESS,  /* from a master; the text is the step */
    MESSAGE_TABLE,     /* from a master */
    MESSAGE_JOB,       /* from a master; the text is the name of a job or an application */
    MESSAGE_TEMPORARY, /* from a master; the text is a path to remove when it has gone */
    MESSAGE_BUILT,     /* from a master, with its /proc/self/maps */
    MESSAGE_FORKED,    /* from a master, with the worker's pidfd */
    MESSAGE_EXITED,    /* from a master */
    MESSAGE_MEMORY,    /* from a worker that has a max_memory, with its /proc/self/smaps */
    MESSAGE_READY,     /* from a worker */
    MESSAGE_WANT_FILE, /* from a worker, for the file of its running job; MESSAGE_FILE answers */
    MESSAGE_FILE,   /* from a worker, with a file for its reply; or the broker's answer to either */
    MESSAGE_RETIRE, /* from a worker whose running job is to be its last; the broker repeats it */
    MESSAGE_LOG,    /* from either, with text */
    MESSAGE_FAILED, /* from either, which is about to end; the text is the cause */
    MESSAGE_TYPES,
};

/* Whether a line of the log is part of the report of a job's error. */
enum message_log_part { MESSAGE_LOG_PLAIN, MESSAGE_LOG_ERROR_BEGINS, MESSAGE_LOG_ERROR_GOES_ON };

struct message {
    uint64_t type;
    union {
        struct {
            uint64_t worker, pool;
        } spawn;
        struct {
            int64_t permille; /* negative when unknown */
        } progress;
        struct {
            uint64_t index, rows, file_time;
        } table;
        struct message_built {
            uint64_t shared_bytes, huge_bytes, build_ns, freeze_ns;
            uint64_t pid; /* of the process that forks the workers, which a keeper is not */
            uint32_t reading_copies;  /* a worker copies the pages of the dataset that it reads */
            uint32_t logs_last_stack; /* workers heed PROCESS_LAST_STACK_SIGNAL */
        } built;
        struct {
            uint64_t worker, pid, error; /* pid is 0 when error, an errno, is not */
        } forked;
        struct {
            uint64_t worker, status;
        } exited;
        struct message_ready {
            uint64_t start_ns, fork_ns, rekey_ns, faults;
            uint64_t resident_bytes; /* 0 when it does not know */
        } ready;
        struct {
            uint64_t job;      /* the number of its frame */
            uint64_t is_taken; /* in the answer to a worker's file */
        } file;
        struct {
            uint64_t priority, part;
        } log;
        struct {
            uint64_t heap_is_corrupt;
        } failed;
    };
};

struct message_received {
    struct message message;
    char text[MESSAGE_TEXT_MAX + 1]; /* with a NUL */
};

enum message_result { MESSAGE_OK, MESSAGE_NONE, MESSAGE_CLOSED, MESSAGE_GARBAGE };

/* `text` (cut to fit) and `fds` (MESSAGE_FDS of them, sent up to the first -1) may be NULL. It is
 * safe in a signal handler. False with errno set. */
bool message_send(int socket, struct message message, const char *text, const int *fds);

/* With `fds` NULL, descriptors that came along are dropped. Otherwise they are stored there, and
 * are -1 where none came. MESSAGE_NONE is for a socket that does not block. */
enum message_result message_receive(int socket, struct message_received *received, int *fds);

/* Closes those of the MESSAGE_FDS that are not -1. */
void message_close_fds(const int *fds);
