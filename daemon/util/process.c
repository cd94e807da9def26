#include "daemon/util/process.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/sysinfo.h>
#include <sys/wait.h>
#include <unistd.h>

bool process_read_all(int fd, struct buffer *text)
{
    enum { READ_SIZE = 4000 };
    buffer_truncate(text, 0);
    for (ssize_t size = 1; size; buffer_commit(text, (size_t)size)) {
        char *space = buffer_try_reserve(text, READ_SIZE);
        if (!space)
            return false;
        size_t room = text->capacity - text->end - 1;
        if ((size = TEMP_FAILURE_RETRY(pread(fd, space, room, (off_t)buffer_size(text)))) < 0)
            return false;
        space[size] = '\0';
    }
    return true;
}

const char *process_read_file(const char *path)
{
    static struct buffer text;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return NULL;
    bool is_read = process_read_all(fd, &text);
    close(fd);
    return is_read ? text.data : NULL;
}

const char *process_read_text(const char *path)
{
    return process_read_file(path) ?: "";
}

uint64_t process_find_number(const char *text, const char *field)
{
    /* A process chooses the name on the first line of its status, so only line starts count. */
    for (const char *line = text; *line; line += *line == '\n') {
        if (strncmp(line, field, strlen(field)) == 0)
            return strtoull(line + strlen(field), NULL, 10);
        line = strchrnul(line, '\n');
    }
    return 0;
}

uint64_t process_read_sizes(const char *path, const char *const *fields)
{
    uint64_t kibibytes = 0;
    for (const char *text = process_read_file(path); text && *fields; fields++)
        kibibytes += process_find_number(text, *fields);
    return kibibytes << 10;
}

uint64_t process_private_bytes(pid_t pid)
{
    char path[32];
    struct sysinfo machine;
    if (sysinfo(&machine) < 0 || machine.freeswap < machine.totalswap) {
        snprintf(path, sizeof path, "/proc/%d/status", pid);
        return process_read_sizes(path, (const char *const[]){"RssAnon:", "VmSwap:", NULL});
    }
    /* statm lacks only the swap, and costs the kernel far less. It begins with the numbers of pages
     * that are mapped, resident and shared. */
    snprintf(path, sizeof path, "/proc/%d/statm", pid);
    char *at = strchrnul(process_read_text(path), ' ');
    uint64_t resident = strtoull(at, &at, 10), shared = strtoull(at, NULL, 10);
    return (resident - shared) * (uint64_t)getpagesize();
}

void process_each_thread(pid_t pid, void (*visit)(pid_t thread, void *context), void *context)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/task", pid);
    DIR *threads = opendir(path);
    if (!threads)
        return;
    for (const struct dirent *entry; (entry = readdir(threads));)
        if (entry->d_name[0] != '.')
            visit((pid_t)strtol(entry->d_name, NULL, 10), context);
    closedir(threads);
}

struct children {
    pid_t parent;
    struct buffer pids; /* as text, each followed by a space, and with a NUL behind the content */
};

/* The kernel lists each child under the thread that has started it. */
static void add_children_of(pid_t thread, void *context)
{
    struct children *children = context;
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task/%d/children", children->parent, thread);
    const char *list = process_read_file(path);
    if (list && buffer_try_append(&children->pids, list, strlen(list) + 1))
        buffer_truncate(&children->pids, buffer_size(&children->pids) - 1);
}

void process_each_child(pid_t pid, void (*visit)(pid_t child, void *context), void *context)
{
    struct children children = {.parent = pid};
    process_each_thread(pid, add_children_of, &children);
    char *at = children.pids.data;
    for (long child; at && (child = strtol(at, &at, 10)) > 0;)
        visit((pid_t)child, context);
    buffer_free(&children.pids);
}

void process_kill(pid_t pid)
{
    kill(-pid, SIGKILL);
    kill(pid, SIGKILL);
}

static void kill_child(pid_t child, void *count)
{
    process_kill(child);
    ++*(size_t *)count;
}

void process_end_children(void)
{
    size_t count;
    do {
        count = 0;
        process_each_child(getpid(), kill_child, &count);
    } while (count && wait(NULL) > 0);
}
