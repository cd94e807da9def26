#include "daemon/runtimes/job_file.h"

#include "daemon/util/process.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

/* Reading a smaller file is quicker than mapping it. */
enum { LEAST_MAPPED = 64 << 10 };

static bool copy_file(struct job_file *file, struct resp_string *content)
{
    if (!buffer_try_reserve(&file->copy, LEAST_MAPPED) || !process_read_all(file->fd, &file->copy))
        return false;
    *content = (struct resp_string){buffer_bytes(&file->copy), buffer_size(&file->copy)};
    return true;
}

/* The last page is a copy, so that a NUL follows the content even if the file grows. */
static bool map_file(struct job_file *file, size_t size, struct resp_string *content)
{
    size_t page = (size_t)getpagesize(), whole = size - size % page;
    char *start = mmap(NULL, whole + page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED)
        return false;
    file->mapping = start;
    file->mapped = whole + page;
    if (mmap(start, whole, PROT_READ, MAP_PRIVATE | MAP_FIXED, file->fd, 0) == MAP_FAILED)
        return errno == ENODEV && copy_file(file, content);
    if (mprotect(start + whole, page, PROT_READ | PROT_WRITE) < 0)
        return false;
    ssize_t rest = TEMP_FAILURE_RETRY(pread(file->fd, start + whole, size - whole, (off_t)whole));
    *content = (struct resp_string){start, whole + (size_t)rest};
    return rest >= 0;
}

bool job_file_open(struct job_file *file, struct job *job, struct resp_string *args)
{
    *file = (struct job_file){.fd = -1};
    while (file->index < job->arg_count && !resp_is(args[file->index], "{}"))
        file->index++;
    if (file->index == job->arg_count) {
        job_fail(job, "a job that comes with a file needs the argument {} in its place");
        return false;
    }
    file->fd = job->courier->fetch_file();
    off_t size = file->fd < 0 ? 0 : lseek(file->fd, 0, SEEK_END);
    struct resp_string *content = &args[file->index];
    if (file->fd < 0 ||
        !(size < LEAST_MAPPED ? copy_file(file, content) : map_file(file, (size_t)size, content))) {
        job_fail(job, "cannot read the job's file: %s", strerror(errno));
        return false;
    }
    lseek(file->fd, 0, SEEK_SET);
    job->file = file;
    return true;
}

void job_file_close(struct job_file *file)
{
    if (file->mapping)
        munmap(file->mapping, file->mapped);
    if (file->fd >= 0)
        close(file->fd);
    buffer_free(&file->copy);
}
