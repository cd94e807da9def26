#include "daemon/runtimes/job.h"

#include "conf/conf.h"
#include "daemon/runtimes/build.h"
#include "daemon/runtimes/error_log.h"
#include "daemon/util/job_name.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum { BUCKETS = 256 };

struct entry {
    struct job_type type;
    struct entry *next_in_bucket, *next;
    char name[];
};

static struct entry *buckets[BUCKETS];
static struct entry *first, **last = &first;
static char *const *allowed;
static bool is_sandboxed;

static void list_jobs(struct job *job, void *context);

static bool is_allowed(const struct entry *entry)
{
    if (is_sandboxed && entry->type.spawns)
        return false;
    return !allowed || entry->type.run == list_jobs || conf_patterns_match(allowed, entry->name);
}

static struct entry *find(struct resp_string name)
{
    struct entry *entry = buckets[job_name_hash(name) % BUCKETS];
    while (entry && !resp_is(name, entry->name))
        entry = entry->next_in_bucket;
    return entry;
}

static bool add(const struct job_type *type, struct resp_string name)
{
    struct entry *entry = buffer_must(malloc(sizeof *entry + name.size + 1));
    struct entry **bucket = &buckets[job_name_hash(name) % BUCKETS];
    *entry = (struct entry){.type = *type, .next_in_bucket = *bucket};
    entry->type.name = memcpy(entry->name, name.bytes, name.size + 1);
    *bucket = *last = entry;
    last = &entry->next;
    return true;
}

bool job_register(const struct job_type *type)
{
    struct resp_string name = {type->name, strlen(type->name)};
    bool is_word = name.size > 0 && name.size <= JOB_NAME_MAX;
    for (size_t i = 0; i < name.size; i++)
        is_word &= (unsigned char)name.bytes[i] > ' ' && name.bytes[i] != 0x7f;
    if (!is_word)
        return build_fail("\"%s\" cannot name a job: use 1 to %d characters, and no space",
                          type->name, JOB_NAME_MAX);
    if (job_name_reserved(name))
        return build_fail("\"%s\" cannot name a job: brood answers that command itself",
                          type->name);
    if (find(name))
        return build_fail("two jobs are named \"%s\"; letter case does not tell them apart",
                          type->name);
    return add(type, name);
}

void job_fail(struct job *job, const char *format, ...)
{
    char text[4096];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    buffer_truncate(job->reply.out, job->reply_start);
    size_t limit = job->reply.limit;
    job->reply.limit = 0;
    job->reply.overflowed = false;
    job->has_failed = true;
    resp_write_error(&job->reply, "ERR %s", text);
    job->reply.limit = limit;
}

struct resp_string job_failure(const struct job *job)
{
    size_t start = job->reply_start + strlen("-ERR ");
    return (struct resp_string){buffer_bytes(job->reply.out) + start,
                                buffer_size(job->reply.out) - start - strlen("\r\n")};
}

void job_run(const struct job_type *type, struct job *job)
{
    error_log_enter(type->name);
    type->run(job, type->context);
    if (job->reply.overflowed)
        job_fail(job, "the reply is larger than max_reply (%zu bytes)", job->reply.limit);
    if (!job->has_failed) {
        error_log_leave(NULL, 0);
        return;
    }
    struct resp_string failure = job_failure(job);
    error_log_leave(failure.bytes, failure.size);
}

void job_allow(char *const *patterns, bool has_sandbox)
{
    allowed = patterns;
    is_sandboxed = has_sandbox;
}

bool job_pattern_matches(const char *pattern)
{
    for (const struct entry *entry = first; entry; entry = entry->next)
        if (conf_patterns_match((char *[]){(char *)pattern, NULL}, entry->name))
            return true;
    return false;
}

void job_each_name(void (*visit)(const char *name, const void *context), const void *context)
{
    for (const struct entry *entry = first; entry; entry = entry->next)
        visit(entry->name, context);
}

const struct job_type *job_find(struct resp_string name)
{
    /* Jobs come in runs of one name. */
    static const struct entry *previous;
    if (previous && resp_is(name, previous->name))
        return &previous->type;
    const struct entry *entry = find(name);
    if (!entry || !is_allowed(entry))
        return NULL;
    previous = entry;
    return &entry->type;
}

static void list_jobs(struct job *job, void *context)
{
    (void)context;
    size_t count = 0;
    for (const struct entry *entry = first; entry; entry = entry->next)
        count += is_allowed(entry) && entry->type.run != list_jobs;
    resp_write_array(&job->reply, count);
    for (const struct entry *entry = first; entry; entry = entry->next)
        if (is_allowed(entry) && entry->type.run != list_jobs)
            resp_write_text(&job->reply, entry->name);
}

bool job_register_builtins(void)
{
    return job_register(&(struct job_type){.name = "brood.jobs", .run = list_jobs});
}
