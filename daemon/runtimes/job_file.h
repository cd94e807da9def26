/* A job whose client has sent a file by its descriptor. The file's content takes the place of the
 * first argument that is "{}", so every job can use it. A large file is mapped, and costs nothing
 * until it is read, which lets a runtime offer the descriptor in its place. */
#pragma once

#include "daemon/runtimes/job.h"

struct job_file {
    int fd;       /* at the file's start; it is closed when the job ends */
    size_t index; /* of its argument */
    struct buffer copy;
    char *mapping;
    size_t mapped;
};

/* Fetches the file, puts it into `args`, which are the job's, and sets job->file. False after
 * job_fail. Either way, job_file_close must follow. */
bool job_file_open(struct job_file *file, struct job *job, struct resp_string *args);
void job_file_close(struct job_file *file);

/* The descriptor behind an argument, or -1 for one that came as bytes. */
static inline int job_file_descriptor(const struct job *job, size_t index)
{
    return job->file && job->file->index == index ? job->file->fd : -1;
}
