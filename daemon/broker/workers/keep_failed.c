#include "daemon/broker/workers/keep_failed.h"

#include "daemon/broker/events.h"
#include "daemon/broker/policy.h"
#include "daemon/util/log.h"
#include "daemon/util/thread.h"
#include "ipc/saved_request.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define SUFFIX ".request"
#define MAX_FOLDER_BYTES (4ULL << 30)
#define FULL "the folder has reached its limit of 100 requests or 4 GiB; remove some"

enum { MAX_FILES = 100, MAX_WAITING_BYTES = 256 << 20 };

struct entry {
    STAILQ_ENTRY(entry) in_queue;
    struct saved_request request;
    char folder[PATH_MAX], name[96];
    bool is_full; /* the thread sets this, or `error` */
    int error;
};

/* The thread runs exactly while the queue has entries, and it alone touches the first. */
static STAILQ_HEAD(, entry) queue = STAILQ_HEAD_INITIALIZER(queue);
static size_t waiting, waiting_bytes;
static pthread_t thread;
static ev_async written;

static bool has_room(DIR *folder, uint64_t bytes)
{
    size_t files = 0;
    struct stat file;
    for (const struct dirent *each; (each = readdir(folder));) {
        if (fnmatch("*" SUFFIX, each->d_name, 0) == 0 &&
            fstatat(dirfd(folder), each->d_name, &file, 0) == 0) {
            files++;
            bytes += (uint64_t)file.st_size;
        }
    }
    return files < MAX_FILES && bytes <= MAX_FOLDER_BYTES;
}

/* The file gets its name when it is whole. Returns 0, or an errno. */
static int write_file(int folder, const struct entry *entry)
{
    char partial[sizeof entry->name + 16];
    snprintf(partial, sizeof partial, ".%s.partial", entry->name);
    int fd = openat(folder, partial, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return errno;
    int error = saved_request_write(fd, &entry->request) ? 0 : errno;
    if (close(fd) < 0 || (!error && renameat(folder, partial, folder, entry->name) < 0))
        error = errno;
    if (error)
        unlinkat(folder, partial, 0);
    return error;
}

static void *write_entry(void *context)
{
    struct entry *entry = context;
    DIR *folder =
        mkdir(entry->folder, 0700) == 0 || errno == EEXIST ? opendir(entry->folder) : NULL;
    if (folder) {
        entry->is_full = !has_room(folder, entry->request.size + entry->request.body_size);
        entry->error = entry->is_full ? 0 : write_file(dirfd(folder), entry);
        closedir(folder);
    } else {
        entry->error = errno;
    }
    ev_async_send(EV_DEFAULT_UC, &written);
    return NULL;
}

static void log_loss(const char *pool, const char *folder, const char *cause)
{
    static uint64_t count;
    if (policy_worth_logging(++count))
        log_print(LOG_WARNING,
                  "[pool:%s] cannot keep a failed request in %s: %s (%" PRIu64 " so far)", pool,
                  folder, cause, count);
}

static void remove_first(void)
{
    struct entry *entry = STAILQ_FIRST(&queue);
    if (entry->is_full || entry->error)
        log_loss(entry->request.pool, entry->folder,
                 entry->is_full ? FULL : strerror(entry->error));
    else
        log_print(LOG_INFO, "[pool:%s] kept the failed request as %s/%s", entry->request.pool,
                  entry->folder, entry->name);
    STAILQ_REMOVE_HEAD(&queue, in_queue);
    waiting--;
    waiting_bytes -= entry->request.size;
    saved_request_free(&entry->request);
    free(entry);
}

static void start_first(void)
{
    for (struct entry *entry; (entry = STAILQ_FIRST(&queue)); remove_first()) {
        int error = thread_start(&thread, write_entry, entry, 0);
        if (!error)
            return;
        entry->error = error;
    }
}

static void go_on(void)
{
    pthread_join(thread, NULL);
    remove_first();
    start_first();
}

static void on_written(struct ev_loop *loop, ev_async *watcher, int events)
{
    (void)loop, (void)watcher, (void)events;
    go_on();
}

/* False with errno set. */
static bool copy_request(struct saved_request *request, const char *pool, struct job *job)
{
    *request = (struct saved_request){
        .kind = job->kind, .pool = strdup(pool), .payload = malloc(job->size), .size = job->size};
    if (!request->pool || !request->payload)
        return false;
    memcpy(request->payload, job->bytes, job->size);
    int body = job->handler->lend_file ? job->handler->lend_file(job) : -1;
    struct stat file;
    if (body < 0)
        return true;
    if (fstat(body, &file) < 0 ||
        (file.st_size && (request->body = fcntl(body, F_DUPFD_CLOEXEC, 0)) < 0))
        return false;
    request->body_size = (uint64_t)file.st_size;
    return true;
}

/* Names sort by time, and hold nothing that a client has chosen. */
static void name_entry(struct entry *entry, enum outcome outcome)
{
    static uint64_t count;
    time_t now = time(NULL);
    size_t size = strftime(entry->name, sizeof entry->name, "%Y%m%dT%H%M%SZ",
                           gmtime_r(&now, &(struct tm){0}));
    snprintf(entry->name + size, sizeof entry->name - size, "-%d-%" PRIu64 "-%s" SUFFIX, getpid(),
             ++count, outcome == OUTCOME_TIMEOUT ? "timeout" : "crashed");
}

void keep_failed_add(const struct conf_pool *pool, struct job *job, enum outcome outcome)
{
    if (!pool || !pool->keep_failed)
        return;
    if (waiting >= MAX_FILES || (waiting && waiting_bytes + job->size > MAX_WAITING_BYTES)) {
        log_loss(pool->name, pool->keep_failed, "requests fail faster than they can be written");
        return;
    }
    struct entry *entry = calloc(1, sizeof *entry);
    if (!entry || !copy_request(&entry->request, pool->name, job)) {
        log_loss(pool->name, pool->keep_failed, strerror(errno));
        if (entry)
            saved_request_free(&entry->request);
        free(entry);
        return;
    }
    snprintf(entry->folder, sizeof entry->folder, "%s", pool->keep_failed);
    name_entry(entry, outcome);
    if (!ev_is_active(&written)) {
        ev_async_init(&written, on_written);
        ev_async_start(EV_DEFAULT_UC, &written);
    }
    STAILQ_INSERT_TAIL(&queue, entry, in_queue);
    waiting_bytes += job->size;
    if (!waiting++)
        start_first();
}

void keep_failed_finish(void)
{
    while (waiting)
        go_on();
}
