#include "daemon/broker/front/passed_files.h"

#include "ipc/unix_socket.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

/* One read can bring the end of a request and the start of the next, so two may wait. */
enum { MOST_WAITING = 2, MOST_HELD = 128 };

/* Of the broker's limit on open files. Past the first share, a connection gets one file at a time.
 * Past the second, files are refused. */
enum { EASY_SHARE = 8, HARD_SHARE = 4 };

/* waiting_count + held_count <= MOST_HELD + MOST_WAITING */
struct passed_files {
    int waiting[MOST_WAITING]; /* -1 for one that there was no room for */
    struct held_file {
        const struct job *job;
        int fd;
    } held[MOST_HELD + MOST_WAITING];
    size_t waiting_count, held_count;
};

static size_t total;
static struct rlimit limit;

static void close_file(int fd)
{
    if (fd < 0)
        return;
    close(fd);
    total--;
}

struct passed_files *passed_files_new(void)
{
    getrlimit(RLIMIT_NOFILE, &limit);
    return calloc(1, sizeof(struct passed_files));
}

void passed_files_free(struct passed_files *files)
{
    while (files && files->waiting_count)
        close_file(files->waiting[--files->waiting_count]);
    while (files && files->held_count)
        close_file(files->held[--files->held_count].fd);
    free(files);
}

ssize_t passed_files_receive(struct passed_files *files, int socket, char *space, size_t size)
{
    int fd;
    ssize_t received = unix_socket_receive_file(socket, space, size, &fd);
    if (fd == UNIX_SOCKET_NO_FILE)
        return received;
    total += fd >= 0;
    if (files->waiting_count == MOST_WAITING ||
        files->waiting_count + files->held_count == MOST_HELD + MOST_WAITING) {
        close_file(fd);
        errno = EPROTO;
        return -1;
    }
    if (fd < 0 || total > limit.rlim_cur / HARD_SHARE) {
        close_file(fd);
        fd = -1;
    }
    files->waiting[files->waiting_count++] = fd;
    return received;
}

bool passed_files_are_full(const struct passed_files *files, bool has_requests_left)
{
    return has_requests_left || files->held_count >= MOST_HELD ||
           (files->held_count && total >= limit.rlim_cur / EASY_SHARE);
}

/* A sandboxed job must get nothing that it could write to, or talk through. */
static bool is_plain(int fd)
{
    struct stat status;
    return (fcntl(fd, F_GETFL) & (O_ACCMODE | O_PATH)) == O_RDONLY && fstat(fd, &status) == 0 &&
           S_ISREG(status.st_mode);
}

enum outcome passed_files_claim(struct passed_files *files, const struct job *job,
                                const char **cause)
{
    if (!files->waiting_count) {
        *cause = "after CLIENT FILES, each job must come with a descriptor";
        return OUTCOME_ERROR;
    }
    int fd = files->waiting[0];
    files->waiting[0] = files->waiting[1];
    files->waiting_count--;
    if (fd < 0) {
        *cause = "clients have sent too many files for the daemon's limit on open files";
        return OUTCOME_OVERLOADED;
    }
    if (!is_plain(fd)) {
        close_file(fd);
        *cause = "a job's descriptor must be of a regular file, opened only for reading";
        return OUTCOME_ERROR;
    }
    files->held[files->held_count++] = (struct held_file){job, fd};
    return OUTCOME_OK;
}

static size_t place_of(const struct passed_files *files, const struct job *job)
{
    size_t place = 0;
    while (place < files->held_count && files->held[place].job != job)
        place++;
    return place;
}

int passed_files_find(const struct passed_files *files, const struct job *job)
{
    size_t place = place_of(files, job);
    return place < files->held_count ? files->held[place].fd : -1;
}

void passed_files_release(struct passed_files *files, const struct job *job)
{
    size_t place = place_of(files, job);
    if (place == files->held_count)
        return;
    close_file(files->held[place].fd);
    files->held[place] = files->held[--files->held_count];
}
