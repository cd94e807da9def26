#include "daemon/broker/workers/family.h"

#include "daemon/broker/events.h"
#include "daemon/broker/policy.h"
#include "daemon/broker/workers/mappings.h"
#include "daemon/util/lineage.h"
#include "daemon/util/process.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#define ORPHANS_SECONDS 0.05 /* how long a list of them is used */

enum {
    MAX_DEPTH = 32,
    FORKED_WITHOUT_EXEC = 0x40, /* among the flags in /proc/PID/stat */
    MOST_FOR_A_FAULT = 2 << 20,
};

struct orphan {
    pid_t pid;
    struct lineage lineage;
};

struct usage {
    uint64_t anonymous, shared, faults;
};

/* A fork is a copy of the worker that has not run another program. Only the worker can show the
 * broker what it shares with those. */
struct survey {
    struct inheritance *inheritance;
    bool weighs;
    int depth;
    bool parent_is_a_copy;
    int error;

    struct usage worker, forks, programs;
    unsigned threads, fork_count, program_count;
    uint64_t programs_weight;
};

static bool has_gone(int error)
{
    return error == ENOENT || error == ESRCH;
}

static const char *read_file(struct survey *survey, pid_t pid, const char *name)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    const char *text = process_read_file(path);
    if (!text && !has_gone(errno) && errno != EACCES && errno != EPERM)
        survey->error = errno;
    return text;
}

static uint64_t bytes_in(const char *text, const char *field)
{
    return process_find_number(text, field) << 10;
}

static struct usage read_status(struct survey *survey, pid_t pid)
{
    const char *text = read_file(survey, pid, "status") ?: "";
    if (!survey->depth)
        survey->threads = (unsigned)process_find_number(text, "Threads:");
    return (struct usage){bytes_in(text, "RssAnon:") + bytes_in(text, "VmSwap:"),
                          bytes_in(text, "RssShmem:"), 0};
}

/* Returns the process's flags. */
static unsigned read_stat(struct survey *survey, pid_t pid, uint64_t *faults)
{
    unsigned flags = 0;
    const char *after_name = strrchr(read_file(survey, pid, "stat") ?: "", ')');
    if (after_name)
        sscanf(after_name, ") %*c %*d %*d %*d %*d %*d %u %" SCNu64, &flags, faults);
    return flags;
}

/* A program shares nothing with the worker, so its proportional size counts each page once. One
 * that hides that, as a setuid program does, counts in full. */
static uint64_t weigh_program(struct survey *survey, pid_t pid, const struct usage *usage)
{
    const char *text = read_file(survey, pid, "smaps_rollup");
    if (!text)
        return has_gone(errno) ? 0 : usage->anonymous + usage->shared;
    return bytes_in(text, "Pss_Anon:") + bytes_in(text, "Pss_Shmem:") + bytes_in(text, "SwapPss:");
}

static void add(struct usage *sum, const struct usage *usage)
{
    sum->anonymous += usage->anonymous;
    sum->shared += usage->shared;
    sum->faults += usage->faults;
}

static void visit(pid_t pid, void *context)
{
    struct survey *survey = context;
    struct usage usage = read_status(survey, pid);
    unsigned flags = read_stat(survey, pid, &usage.faults);
    bool parent_is_a_copy = survey->parent_is_a_copy;
    bool is_a_copy = !survey->depth || (parent_is_a_copy && (flags & FORKED_WITHOUT_EXEC));
    if (!survey->depth) {
        survey->worker = usage;
    } else if (is_a_copy) {
        add(&survey->forks, &usage);
        survey->fork_count += usage.anonymous != 0;
    } else {
        add(&survey->programs, &usage);
        survey->program_count += usage.anonymous != 0;
        if (survey->weighs)
            survey->programs_weight += weigh_program(survey, pid, &usage);
    }
    survey->parent_is_a_copy = is_a_copy;
    if (survey->depth++ < MAX_DEPTH)
        process_each_child(pid, visit, survey);
    survey->depth--;
    survey->parent_is_a_copy = parent_is_a_copy;
}

static void visit_orphans(struct survey *survey, pid_t worker)
{
    const struct buffer *list = &survey->inheritance->orphans;
    survey->depth = 1;
    for (size_t at = 0; at < buffer_size(list); at += sizeof(struct orphan)) {
        struct orphan orphan;
        memcpy(&orphan, buffer_bytes(list) + at, sizeof orphan);
        survey->parent_is_a_copy = orphan.lineage.role == LINEAGE_WORKER;
        if (orphan.lineage.founder == worker)
            visit(orphan.pid, survey);
    }
}

static void note_if_orphan(pid_t pid, void *context)
{
    struct inheritance *inheritance = context;
    struct orphan orphan = {pid, lineage_of(pid)};
    if (orphan.lineage.role >= LINEAGE_WORKER && orphan.lineage.founder != pid)
        buffer_try_append(&inheritance->orphans, &orphan, sizeof orphan);
}

static bool take_survey(struct survey *survey, pid_t worker)
{
    struct inheritance *inheritance = survey->inheritance;
    /* A process that has just been adopted would otherwise be missed by the weighing. */
    if (survey->weighs || events_now - inheritance->orphans_listed_at >= ORPHANS_SECONDS) {
        buffer_truncate(&inheritance->orphans, 0);
        process_each_child(inheritance->master, note_if_orphan, inheritance);
        inheritance->orphans_listed_at = events_now;
    }
    visit(worker, survey);
    visit_orphans(survey, worker);
    errno = survey->error;
    return !survey->error;
}

static struct family_glance summarize(const struct survey *survey)
{
    struct usage all = survey->worker;
    add(&all, &survey->forks);
    add(&all, &survey->programs);
    return (struct family_glance){
        .anonymous = survey->worker.anonymous,
        .resident = all.anonymous + all.shared,
        .faults = all.faults,
        .is_alone = survey->threads <= 1 && !survey->fork_count && !survey->program_count,
    };
}

bool family_glance_at_worker(pid_t worker, struct family_glance *glance)
{
    struct survey survey = {0};
    survey.worker = read_status(&survey, worker);
    *glance = summarize(&survey);
    errno = survey.error;
    return !survey.error;
}

bool family_glance(struct inheritance *inheritance, pid_t worker, struct family_glance *glance)
{
    struct survey survey = {.inheritance = inheritance};
    bool is_taken = take_survey(&survey, worker);
    *glance = summarize(&survey);
    return is_taken;
}

static uint64_t smaller(uint64_t one, uint64_t other)
{
    return one < other ? one : other;
}

bool family_weigh(struct inheritance *inheritance, pid_t worker, int smaps, uint64_t baseline,
                  uint64_t *growth)
{
    struct survey before = {.inheritance = inheritance, .weighs = true},
                  after = {.inheritance = inheritance};
    struct mappings mappings;
    if (!take_survey(&before, worker) ||
        !mappings_add_up(smaps, &inheritance->inodes, before.fork_count, &mappings) ||
        (before.fork_count && !take_survey(&after, worker)))
        return false;

    /* Writing to a page of the master's leaves the worker's size as it was. */
    uint64_t copied =
        policy_excess(smaller(inheritance->anonymous, baseline), mappings.anonymous_shared);
    /* A fork that has ended meanwhile is missing from the mappings, and must be from the sum. One
     * that is about to exec has the worker's own page tables, and has taken no faults. */
    uint64_t in_forks = smaller(before.forks.anonymous, after.forks.anonymous);
    in_forks = smaller(policy_excess(in_forks, mappings.repeated_in_forks),
                       after.forks.faults * MOST_FOR_A_FAULT);
    uint64_t shared =
        smaller(mappings.shared_memory_size, mappings.shared_memory + after.forks.shared);
    *growth = policy_excess(mappings.anonymous + copied, baseline) + in_forks + shared +
              before.programs_weight;
    return true;
}

bool family_is_visible(pid_t master)
{
    char name[32];
    struct survey survey = {0};
    snprintf(name, sizeof name, "task/%d/children", master);
    return (read_file(&survey, master, "status") && read_file(&survey, master, name)) ||
           survey.error;
}

bool family_learn_inheritance(struct inheritance *inheritance, pid_t master, int maps)
{
    struct family_glance glance;
    if (!family_glance_at_worker(master, &glance))
        return false;
    inheritance->master = master;
    inheritance->anonymous = glance.anonymous;
    return mappings_list_shared_memory(maps, &inheritance->inodes);
}

void family_forget_inheritance(struct inheritance *inheritance)
{
    buffer_free(&inheritance->inodes);
    buffer_free(&inheritance->orphans);
}
