#include "ipc/saved_request.h"

#include "ipc/http_frame.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#define MARK "brood request 1: "
#define DAMAGED "it is damaged or cut short"

_Static_assert(FRAME_JOB_RESP3 == 1 && FRAME_JOB_FILE_RESP2 == 2 && FRAME_JOB_HTTP == 4,
               "users have files that hold these numbers");

static bool copy(int to, int from, off_t offset, uint64_t size)
{
    for (ssize_t sent; size; size -= (uint64_t)sent) {
        errno = EIO;
        if ((sent = sendfile(to, from, &offset, size)) <= 0)
            return false;
    }
    return true;
}

bool saved_request_write(int fd, const struct saved_request *request)
{
    if (dprintf(fd, MARK "%d %zu %" PRIu64 " %s\n", request->kind, request->size,
                request->body_size, request->pool) < 0)
        return false;
    for (size_t done = 0; done < request->size;) {
        ssize_t written = write(fd, request->payload + done, request->size - done);
        if (written < 0)
            return false;
        done += (size_t)written;
    }
    return copy(fd, request->body, 0, request->body_size);
}

/* A worker trusts the broker to have checked a request, and a request from a file has not been
 * through the broker. These two functions check it in its place. */

static bool is_sound_resp(const struct saved_request *request)
{
    static const struct resp_limits limits = {FRAME_MAX_SIZE, FRAME_MAX_SIZE};
    struct resp_progress progress = {0};
    return resp_measure(&progress, request->payload, request->size, &limits) == RESP_COMPLETE &&
           progress.size == request->size && resp_name(request->payload, request->size).bytes;
}

static bool is_sound_http(const struct saved_request *request)
{
    struct http_frame_request frame;
    if (request->size < sizeof frame)
        return false;
    memcpy(&frame, request->payload, sizeof frame);
    size_t rest = request->size - sizeof frame, strings = 0;
    if (frame.text_size > rest ||
        request->body_size != (frame.body_is_file ? frame.body_size : 0) ||
        rest - frame.text_size != frame.body_size - request->body_size)
        return false;
    const char *text = request->payload + sizeof frame;
    for (size_t i = 0; i < frame.text_size; i++)
        strings += !text[i];
    return strings >= HTTP_FRAME_FIELDS && (strings - HTTP_FRAME_FIELDS) % 2 == 0 &&
           !text[frame.text_size - 1];
}

const char *saved_request_read(int fd, struct saved_request *request)
{
    *request = (struct saved_request){0};
    char line[1024] = "";
    struct stat file;
    if (fstat(fd, &file) < 0 || pread(fd, line, sizeof line - 1, 0) < 0)
        return strerror(errno);
    char *at = line + strlen(MARK), *end = strchr(line, '\n');
    if (strncmp(line, MARK, strlen(MARK)) != 0 || !end)
        return "it is not a request that keep_failed has written";
    *end = '\0';
    uint64_t kind = strtoull(at, &at, 10), size = strtoull(at, &at, 10);
    uint64_t body_size = strtoull(at, &at, 10);
    off_t start = end + 1 - line;
    uint64_t rest = (uint64_t)(file.st_size - start);
    if (*at != ' ' || kind > FRAME_JOB_HTTP || size > rest || body_size != rest - size)
        return DAMAGED;

    *request = (struct saved_request){
        .kind = (enum frame_kind)kind,
        .pool = buffer_must(strdup(at + 1)),
        .payload = buffer_must(calloc(size + 1, 1)),
        .size = size,
        .body = body_size ? memfd_create("brood-body", MFD_CLOEXEC) : -1,
        .body_size = body_size,
    };
    if (pread(fd, request->payload, size, start) < 0 ||
        !copy(request->body, fd, start + (off_t)size, body_size))
        return strerror(errno);
    return (kind == FRAME_JOB_HTTP ? is_sound_http : is_sound_resp)(request) ? NULL : DAMAGED;
}

void saved_request_free(struct saved_request *request)
{
    free(request->pool);
    free(request->payload);
    if (request->body_size)
        close(request->body);
    *request = (struct saved_request){0};
}
