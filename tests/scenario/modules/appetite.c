/* Jobs that take memory in the ways that max_memory has to tell apart. Amounts are in MiB.
 *
 * Settings: `dataset` and `shared_dataset`, what the build puts on the heap and into a shared
 * mapping; `lifetime`, the milliseconds after which a thread of each worker ends it. */
#include <brood/module.h>

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MIB = 1 << 20, PAGE = 4096, HOLD_US = 300000 };

static char *dataset, *shared_dataset, *volatile kept;
static size_t dataset_size, shared_size;

static size_t amount(brood_job *job, size_t index)
{
    return strtoul(brood_arg(job, index).ptr, NULL, 10);
}

static char *take(size_t mebibytes)
{
    return kept = memset(malloc(mebibytes * MIB + 1), 1, mebibytes * MIB);
}

static char *take_shared(size_t mebibytes)
{
    void *bytes =
        mmap(NULL, mebibytes * MIB + 1, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    return memset(bytes, 1, mebibytes * MIB);
}

/* For long enough to be seen several times. */
static void hold_and_reply(brood_job *job)
{
    usleep(HOLD_US);
    brood_reply_int(job, getpid());
}

static void stay(void)
{
    for (;;)
        pause();
}

/* AMOUNT CHILDREN WRITTEN: each child overwrites so much of what the job has taken. One that does
 * so stays until it is killed. */
static void job_fork(brood_job *job, void *context)
{
    (void)context;
    char *bytes = take(amount(job, 0));
    for (size_t i = 0; i < amount(job, 1); i++)
        if (fork() == 0) {
            memset(bytes, 2, amount(job, 2) * MIB);
            if (amount(job, 2))
                stay();
            usleep(HOLD_US);
            _exit(0);
        }
    while (wait(NULL) > 0)
        continue;
    free(bytes);
    brood_reply_int(job, getpid());
}

static void job_orphan(brood_job *job, void *context)
{
    (void)context;
    if (fork() == 0) {
        if (setsid() < 0 || fork() != 0)
            _exit(0);
        take(amount(job, 0));
    }
    stay();
}

static void job_shared(brood_job *job, void *context)
{
    (void)context;
    take_shared(amount(job, 0));
    stay();
}

static void *take_later(void *mebibytes)
{
    usleep(HOLD_US);
    return take((size_t)mebibytes);
}

static void job_background(brood_job *job, void *context)
{
    (void)context;
    pthread_create(&(pthread_t){0}, NULL, take_later, (void *)amount(job, 0));
    brood_reply_int(job, getpid());
}

static void job_read(brood_job *job, void *context)
{
    (void)context;
    for (size_t at = 0; at < dataset_size; at += PAGE)
        (void)((volatile char *)dataset)[at];
    for (size_t at = 0; at < shared_size; at += PAGE)
        (void)((volatile char *)shared_dataset)[at];
    hold_and_reply(job);
}

static void job_write(brood_job *job, void *context)
{
    (void)job, (void)context;
    memset(dataset, 2, dataset_size);
    stay();
}

/* SIZE [fail | crash]: replies with a long string, and may then think better of it. */
static void job_long(brood_job *job, void *context)
{
    (void)context;
    brood_reply_string(job, take(amount(job, 0) / MIB + 1), amount(job, 0));
    free(kept);
    if (brood_argc(job) > 1 && strcmp(brood_arg(job, 1).ptr, "crash") == 0)
        abort();
    if (brood_argc(job) > 1)
        brood_reply_error(job, "second thoughts");
}

static void *end_worker(void *milliseconds)
{
    usleep((useconds_t)(size_t)milliseconds * 1000);
    _exit(4);
}

static int on_start(brood_module *module, void *lifetime)
{
    (void)module;
    return lifetime ? pthread_create(&(pthread_t){0}, NULL, end_worker, lifetime) : 0;
}

static size_t setting(brood_module *module, const char *name)
{
    return strtoul(brood_setting(module, name) ?: "0", NULL, 10);
}

int brood_module_build(brood_module *module)
{
    static const struct {
        const char *name;
        brood_job_fn *run;
    } jobs[] = {
        {"fork", job_fork},     {"orphan", job_orphan},
        {"shared", job_shared}, {"background", job_background},
        {"read", job_read},     {"write", job_write},
        {"long", job_long},
    };
    for (size_t i = 0; i < sizeof jobs / sizeof *jobs; i++)
        brood_register(module, jobs[i].name, jobs[i].run, NULL);
    dataset = take(setting(module, "dataset"));
    dataset_size = setting(module, "dataset") * MIB;
    shared_dataset = take_shared(setting(module, "shared_dataset"));
    shared_size = setting(module, "shared_dataset") * MIB;
    brood_on_worker_start(module, on_start, (void *)setting(module, "lifetime"));
    return 0;
}
