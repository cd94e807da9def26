#include "daemon/master/descriptors.h"

#include "daemon/master/renewal.h"
#include "daemon/runtimes/build.h"
#include "daemon/util/log.h"
#include "daemon/util/open_files.h"
#include "daemon/util/process.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <netdb.h>
#include <stdio.h>
#include <stdio_ext.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/un.h>
#include <unistd.h>

struct descriptor {
    struct renewal_slot slot;
    struct stat file;
    char *target;                      /* a path, or a word such as "anon_inode:[eventfd]" */
    const struct descriptor *original; /* an earlier one that this is a copy of, or NULL */
    bool is_renewed;
};

struct survey {
    struct descriptor *first, *end;
    pid_t builder;
};

struct address {
    struct sockaddr_storage name;
    socklen_t size; /* 0 when the socket has none */
};

struct proc_path {
    char text[40];
};

static struct proc_path proc_path(const char *folder, int fd)
{
    struct proc_path path;
    snprintf(path.text, sizeof path.text, "/proc/self/%s/%d", folder, fd);
    return path;
}

static int access_mode(const struct descriptor *descriptor)
{
    return descriptor->slot.status_flags & O_ACCMODE;
}

static bool have_one_inode(const struct descriptor *one, const struct descriptor *other)
{
    return one->file.st_ino == other->file.st_ino && one->file.st_dev == other->file.st_dev;
}

/* Copies have their status flags in common. Those of a pipe or a socket must not be changed even
 * for a moment, since another process may be using it. */
static bool are_copies(const struct descriptor *one, const struct descriptor *other)
{
    int flags = one->slot.status_flags;
    if (!have_one_inode(one, other) || flags != other->slot.status_flags)
        return false;
    if (S_ISFIFO(one->file.st_mode) || S_ISSOCK(one->file.st_mode))
        return true;
    fcntl(one->slot.fd, F_SETFL, flags ^ O_NONBLOCK);
    bool has_followed = fcntl(other->slot.fd, F_GETFL) != flags;
    fcntl(one->slot.fd, F_SETFL, flags);
    return has_followed;
}

static void plan(struct descriptor *descriptor, struct renewal step)
{
    step.slot = descriptor->slot;
    descriptor->is_renewed = true;
    renewal_plan(step);
}

static void log_shared(const struct descriptor *descriptor, const char *what)
{
    log_print(LOG_WARNING, "the build left %s open as descriptor %d, and all workers share it",
              what, descriptor->slot.fd);
}

/* ---- Files ---- */

static bool plan_file(struct descriptor *file)
{
    static const int needs[O_ACCMODE + 1] = {
        [O_RDONLY] = R_OK, [O_WRONLY] = W_OK, [O_RDWR] = R_OK | W_OK};
    bool appends = file->slot.status_flags & O_APPEND;
    if (access_mode(file) != O_RDONLY && !appends)
        log_print(LOG_WARNING,
                  "the build left %s open for writing but not for appending, so workers %s",
                  file->target,
                  access_mode(file) == O_WRONLY ? "share one position in it"
                                                : "may overwrite what others write to it");
    if (access_mode(file) == O_WRONLY && !appends)
        return true;
    /* Opening it here as a trial would release the build's POSIX locks on it. */
    if (eaccess(proc_path("fd", file->slot.fd).text, needs[access_mode(file)]) < 0)
        return build_fail("the build left %s open, and workers cannot open it again: %s; close it "
                          "before the build ends",
                          file->target, strerror(errno));
    plan(file, (struct renewal){RENEW_FILE, .position = lseek(file->slot.fd, 0, SEEK_CUR)});
    return true;
}

static bool is_random_device(const struct stat *file)
{
    return S_ISCHR(file->st_mode) &&
           (file->st_rdev == makedev(1, 8) || file->st_rdev == makedev(1, 9));
}

/* Every worker would take what stdio has read ahead for random bytes of its own. */
static void drop_read_ahead(int fd)
{
    extern FILE *open_streams __asm__("_IO_list_all"); /* glibc's */
    for (FILE *stream = open_streams; stream; stream = stream->_chain)
        if (fileno(stream) == fd)
            __fpurge(stream);
}

/* ---- Pipes and sockets ---- */

/* The master has no more use for what is waiting at `reader`, so it is simply read out. */
static void plan_content(const struct descriptor *reader, struct descriptor *writer)
{
    for (int size; ioctl(reader->slot.fd, FIONREAD, &size) == 0 && size > 0;) {
        struct buffer content = {0};
        ssize_t got = read(reader->slot.fd, buffer_reserve(&content, (size_t)size), (size_t)size);
        buffer_commit(&content, got > 0 ? (size_t)got : 0);
        plan(writer, (struct renewal){RENEW_CONTENT, .content = content});
        if (got <= 0)
            return;
    }
}

/* A pipe with both ends here that does not block is how an event loop wakes itself. Any other pipe
 * is there to reach another process. */
static void plan_pipe(const struct survey *survey, struct descriptor *pipe)
{
    struct descriptor *reader = NULL, *writer = NULL;
    for (struct descriptor *end = survey->first; end < survey->end; end++)
        if (have_one_inode(end, pipe) && !end->original)
            *(access_mode(end) == O_RDONLY ? &reader : &writer) = end;
    if (reader && writer && *pipe->target != '/' && (reader->slot.status_flags & O_NONBLOCK)) {
        plan(reader, (struct renewal){RENEW_PIPE, .other = writer->slot});
        writer->is_renewed = true;
        plan_content(reader, writer);
    } else if (pipe == (writer ? writer : reader)) {
        log_shared(pipe, *pipe->target == '/' ? pipe->target : "a pipe");
    }
}

static int socket_option(int fd, int name)
{
    int value = 0;
    getsockopt(fd, SOL_SOCKET, name, &value, &(socklen_t){sizeof value});
    return value;
}

static struct renewal_socket socket_kind(int fd)
{
    return (struct renewal_socket){socket_option(fd, SO_DOMAIN), socket_option(fd, SO_TYPE),
                                   socket_option(fd, SO_PROTOCOL)};
}

static struct address address_of(int fd, typeof(getsockname) *get)
{
    struct address address = {.size = sizeof address.name};
    if (get(fd, (struct sockaddr *)&address.name, &address.size) < 0)
        address.size = 0;
    return address;
}

static bool is_connected_to(int fd, int other)
{
    struct address peer = address_of(fd, getpeername), name = address_of(other, getsockname);
    return peer.size == name.size && memcmp(&peer.name, &name.name, peer.size) == 0;
}

/* Whether the build made both ends of a Unix socket. It may since have given one to a child. */
static bool was_made_as_pair(const struct survey *survey, int fd)
{
    struct ucred maker = {0};
    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &maker, &(socklen_t){sizeof maker});
    return maker.pid == survey->builder;
}

/* The ends of a pair have no names. Binding one lets the kernel give it a name, which its peer
 * then reports. */
static struct descriptor *find_peer(const struct survey *survey, const struct descriptor *socket)
{
    int fd = socket->slot.fd;
    if (!was_made_as_pair(survey, fd) ||
        (address_of(fd, getsockname).size == sizeof(sa_family_t) &&
         bind(fd, &(struct sockaddr){.sa_family = AF_UNIX}, sizeof(sa_family_t)) < 0))
        return NULL;
    for (struct descriptor *peer = survey->first; peer < survey->end; peer++)
        if (peer != socket && !peer->original && S_ISSOCK(peer->file.st_mode) &&
            is_connected_to(peer->slot.fd, fd) && is_connected_to(fd, peer->slot.fd))
            return peer;
    return NULL;
}

static void log_cut(const struct address *peer)
{
    char host[sizeof(struct sockaddr_un)] = "another process", port[8] = "";
    const char *path = ((const struct sockaddr_un *)&peer->name)->sun_path;
    if (peer->name.ss_family != AF_UNIX)
        getnameinfo((const struct sockaddr *)&peer->name, peer->size, host, sizeof host, port,
                    sizeof port, NI_NUMERICHOST | NI_NUMERICSERV);
    else if (*path)
        snprintf(host, sizeof host, "%s", path);
    log_print(LOG_WARNING,
              "the build left a connection to %s%s%s open, which workers will find closed; each "
              "has to make its own, for example in on_worker_start",
              host, *port ? " port " : "", port);
}

static void plan_socket(const struct survey *survey, struct descriptor *socket)
{
    int fd = socket->slot.fd;
    struct renewal step = {.socket = socket_kind(fd)};
    if (socket_option(fd, SO_ACCEPTCONN))
        return;
    struct descriptor *peer = find_peer(survey, socket);
    if (peer) {
        step.kind = RENEW_SOCKET_PAIR;
        step.other = peer->slot;
        plan(socket, step);
        peer->is_renewed = true;
        plan_content(socket, peer);
        plan_content(peer, socket);
        return;
    }
    if (step.socket.type != SOCK_STREAM && step.socket.type != SOCK_SEQPACKET) {
        log_shared(socket, "a datagram socket");
        return;
    }
    struct address address = address_of(fd, getpeername);
    step.kind = address.size ? RENEW_CLOSED_SOCKET : RENEW_SOCKET;
    plan(socket, step);
    if (address.size)
        log_cut(&address);
}

/* A server would keep a connection's locks and its transaction for as long as the master kept it
 * open. A child of the build, however, might end if its socket were closed. */
static void hang_up(const struct survey *survey, const struct descriptor *socket)
{
    int fd = socket->slot.fd;
    if (S_ISSOCK(socket->file.st_mode) && socket->is_renewed && !was_made_as_pair(survey, fd))
        renewal_apply(
            &(struct renewal){RENEW_CLOSED_SOCKET, socket->slot, .socket = socket_kind(fd)});
}

/* ---- Event loops ---- */

static const char *read_details(const struct descriptor *descriptor)
{
    return process_read_text(proc_path("fdinfo", descriptor->slot.fd).text);
}

static uint64_t detail(const char *details, const char *field, int base)
{
    const char *found = strstr(details, field);
    return found ? strtoull(found + strlen(field), NULL, base) : 0;
}

static void plan_eventfd(struct descriptor *counter)
{
    eventfd_t count = detail(read_details(counter), "eventfd-count:", 16), taken = 0;
    /* Older kernels do not say whether it is a semaphore, which gives out one at a time. */
    if (count >= 2 || eventfd_write(counter->slot.fd, 2) == 0)
        eventfd_read(counter->slot.fd, &taken);
    plan(counter, (struct renewal){RENEW_EVENTFD, .is_semaphore = taken == 1});
    if (count) {
        struct buffer content = {0};
        buffer_append(&content, &count, sizeof count);
        plan(counter, (struct renewal){RENEW_CONTENT, .content = content});
    }
}

static void plan_timerfd(struct descriptor *timer)
{
    struct renewal step = {.kind = RENEW_TIMERFD};
    timerfd_gettime(timer->slot.fd, &step.timer.setting);
    const char *details = read_details(timer);
    step.timer.clock = (clockid_t)detail(details, "clockid:", 10);
    if (detail(details, "ticks:", 10))
        step.timer.setting.it_value = (struct timespec){.tv_nsec = 1};
    plan(timer, step);
}

/* A set can hold a file whose descriptor has been closed, and whose number means another now. */
static void plan_watches(struct descriptor *set)
{
    for (const char *line = read_details(set); (line = strstr(line, "tfd:")); line++) {
        int fd = (int)detail(line, "tfd:", 10);
        struct stat file;
        struct epoll_event watch = {(uint32_t)detail(line, "events:", 16),
                                    {.u64 = detail(line, "data:", 16)}};
        if (fstat(fd, &file) == 0 && file.st_ino == detail(line, " ino:", 16))
            plan(set, (struct renewal){RENEW_WATCH, .other.fd = fd, .watch = watch});
    }
}

/* ---- All of them ---- */

static bool is_kind(const struct descriptor *descriptor, const char *kind)
{
    return strncmp(descriptor->target, "anon_inode:", strlen("anon_inode:")) == 0 &&
           strstr(descriptor->target, kind);
}

static bool plan_one(const struct survey *survey, struct descriptor *descriptor)
{
    mode_t mode = descriptor->file.st_mode;
    if (is_kind(descriptor, "[eventfd]"))
        plan_eventfd(descriptor);
    else if (is_kind(descriptor, "[timerfd]"))
        plan_timerfd(descriptor);
    else if (is_kind(descriptor, "[eventpoll]"))
        plan(descriptor, (struct renewal){.kind = RENEW_EPOLL});
    else if (is_kind(descriptor, "[signalfd]") || is_kind(descriptor, "[pidfd]"))
        return true; /* reading these takes nothing from another worker */
    else if (is_kind(descriptor, ""))
        log_shared(descriptor, descriptor->target);
    else if (S_ISSOCK(mode))
        plan_socket(survey, descriptor);
    else if (S_ISFIFO(mode))
        plan_pipe(survey, descriptor);
    else if (S_ISREG(mode) || S_ISDIR(mode) || S_ISBLK(mode))
        return plan_file(descriptor);
    return true;
}

static void add_descriptor(struct buffer *list, int fd)
{
    char target[PATH_MAX] = "";
    struct descriptor descriptor = {
        .slot = {fd, fcntl(fd, F_GETFL), fcntl(fd, F_GETFD) & FD_CLOEXEC}};
    if (fstat(fd, &descriptor.file) < 0 || (descriptor.slot.status_flags & O_PATH) ||
        readlink(proc_path("fd", fd).text, target, sizeof target - 1) < 0)
        return;
    descriptor.target = buffer_must(strdup(target));
    buffer_append(list, &descriptor, sizeof descriptor);
}

static bool add_if_left_by_build(int fd, void *list)
{
    /* valgrind keeps its own descriptors above the limit that it reports. */
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    if (fd > PROCESS_SOCKET_FD && (rlim_t)fd < limit.rlim_max)
        add_descriptor(list, fd);
    return true;
}

static bool list_descriptors(struct survey *survey)
{
    struct buffer list = {0};
    if (!open_files_each(add_if_left_by_build, &list))
        return build_fail("cannot list what the build left open: %s", strerror(errno));
    survey->first = (struct descriptor *)list.data;
    survey->end = survey->first + buffer_size(&list) / sizeof *survey->first;
    for (struct descriptor *later = survey->first; later < survey->end; later++)
        for (const struct descriptor *one = survey->first; one < later && !later->original; one++)
            later->original = are_copies(one, later) ? one : NULL;
    return true;
}

bool descriptors_survey(pid_t builder)
{
    struct survey survey = {.builder = builder};
    struct descriptor *each;
    bool is_sound = list_descriptors(&survey);
    for (each = survey.first; is_sound && each < survey.end; each++)
        is_sound = each->original || each->is_renewed || plan_one(&survey, each);
    for (each = survey.first; each < survey.end; each++)
        if (each->original && each->original->is_renewed)
            plan(each, (struct renewal){RENEW_DUPLICATE, .other = each->original->slot});
    for (each = survey.first; each < survey.end; each++)
        if (!each->original && is_kind(each, "[eventpoll]"))
            plan_watches(each);

    for (each = survey.first; each < survey.end; each++) {
        if (is_random_device(&each->file))
            drop_read_ahead(each->slot.fd);
        hang_up(&survey, each);
        free(each->target);
    }
    free(survey.first);
    return is_sound;
}
