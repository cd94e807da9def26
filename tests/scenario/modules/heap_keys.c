/* `keys` replies with the key identifiers of the build, the worker and a child of the worker.
 * `where` replies with the mapping of a block that a thread of the build made, and its text. */
#include <brood/module.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "allocator/heap.h"

static uint64_t build_key;

static uint64_t key_of_a_child(void)
{
    int ends[2];
    uint64_t key = 0;
    if (pipe(ends) != 0)
        return 0;
    pid_t pid = fork();
    if (pid == 0) {
        key = brood_heap_key_id();
        _exit(write(ends[1], &key, sizeof key) < 0);
    }
    close(ends[1]);
    bool has_key = read(ends[0], &key, sizeof key) == sizeof key;
    close(ends[0]);
    waitpid(pid, NULL, 0);
    return has_key ? key : 0;
}

static void keys(brood_job *job, void *unused)
{
    (void)unused;
    brood_reply_array(job, 3);
    brood_reply_int(job, (int64_t)build_key);
    brood_reply_int(job, (int64_t)brood_heap_key_id());
    brood_reply_int(job, (int64_t)key_of_a_child());
}

static void where(brood_job *job, void *text)
{
    char line[512], *rest;
    bool found = false;
    FILE *maps = fopen("/proc/self/maps", "r");
    while (maps && !found && fgets(line, sizeof line, maps))
        found = strtoul(line, &rest, 16) <= (uintptr_t)text &&
                (uintptr_t)text < strtoul(rest + 1, NULL, 16);
    if (maps)
        fclose(maps);
    brood_reply_array(job, 2);
    brood_reply_text(job, found ? line : "none");
    brood_reply_text(job, text);
}

static void *copy_text(void *text)
{
    return strdup(text);
}

int brood_module_build(brood_module *module)
{
    pthread_t thread;
    void *text;
    if (pthread_create(&thread, NULL, copy_text, "built") != 0 || pthread_join(thread, &text) != 0)
        return brood_fail(module, "cannot run a thread");
    build_key = brood_heap_key_id();
    brood_register(module, "keys", keys, NULL);
    brood_register(module, "where", where, text);
    return 0;
}
