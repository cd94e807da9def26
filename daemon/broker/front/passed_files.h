/* The descriptors that a client sends with its jobs, once it has said CLIENT FILES. Each comes with
 * the first byte of its request, and is held until that job ends. The broker never reads one.
 *
 * A connection that holds its share is not read, so the rest wait in the client's socket. */
#pragma once

#include "daemon/broker/job.h"

#include <sys/types.h>

struct passed_files;

/* NULL when memory has run out. Freeing takes NULL too, and closes what is left. */
struct passed_files *passed_files_new(void);
void passed_files_free(struct passed_files *files);

/* As recv, and keeps a descriptor that comes along. EPROTO means that they outrun the requests. */
ssize_t passed_files_receive(struct passed_files *files, int socket, char *space, size_t size);

/* Whether reading must wait. `has_requests_left` says that whole requests wait in the input. */
bool passed_files_are_full(const struct passed_files *files, bool has_requests_left);

/* Gives the oldest descriptor to the job. If there is none that it can use, returns how the job
 * must end and sets `cause`. */
enum outcome passed_files_claim(struct passed_files *files, const struct job *job,
                                const char **cause);

/* The job's descriptor, or -1. */
int passed_files_find(const struct passed_files *files, const struct job *job);

/* Closes it, if the job has one. */
void passed_files_release(struct passed_files *files, const struct job *job);
