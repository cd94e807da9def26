#include "daemon/util/process.h"

#include "ipc/buffer.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

struct process_text process_describe_end(int status)
{
    struct process_text words;
    int number = WTERMSIG(status);
    if (WIFEXITED(status))
        snprintf(words.text, sizeof words.text, "exited with status %d", WEXITSTATUS(status));
    else if (sigabbrev_np(number))
        snprintf(words.text, sizeof words.text, "was killed by SIG%s (%s)", sigabbrev_np(number),
                 number == SIGKILL ? "signal 9, which the kernel also sends when memory runs out"
                                   : sigdescr_np(number));
    else
        snprintf(words.text, sizeof words.text, "was killed by signal %d", number);
    return words;
}

struct process_text process_describe_bytes(uint64_t bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB"};
    struct process_text words;
    double amount = (double)bytes;
    size_t unit = 0;
    for (; amount >= 1024 && unit < 4; unit++)
        amount /= 1024;
    snprintf(words.text, sizeof words.text, "%.*f %s", unit > 1, amount, units[unit]);
    return words;
}

const char *process_read_text(const char *path)
{
    static struct buffer text;
    buffer_truncate(&text, 0);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return "";
    for (ssize_t size; (size = read(fd, buffer_reserve(&text, 4000), 4000)) > 0;)
        buffer_commit(&text, (size_t)size);
    close(fd);
    buffer_append(&text, "", 1);
    return text.data;
}

uint64_t process_read_sizes(const char *path, const char *const *fields)
{
    uint64_t kibibytes = 0;
    /* A process chooses the name on the first line of its status, so only line starts count. */
    for (const char *line = process_read_text(path); *line; line += *line == '\n') {
        for (const char *const *field = fields; *field; field++)
            if (strncmp(line, *field, strlen(*field)) == 0)
                kibibytes += strtoull(line + strlen(*field), NULL, 10);
        line = strchrnul(line, '\n');
    }
    return kibibytes << 10;
}

uint64_t process_private_bytes(pid_t pid)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/status", pid);
    return process_read_sizes(path, (const char *const[]){"RssAnon:", "VmSwap:", NULL});
}

void process_each_child(pid_t pid, void (*visit)(pid_t child, void *context), void *context)
{
    char path[64];
    struct buffer children = {0};
    snprintf(path, sizeof path, "/proc/%d/task", pid);
    DIR *threads = opendir(path);
    if (!threads)
        return;
    for (const struct dirent *thread; (thread = readdir(threads));) {
        snprintf(path, sizeof path, "/proc/%d/task/%.16s/children", pid, thread->d_name);
        buffer_printf(&children, "%s ", thread->d_name[0] == '.' ? "" : process_read_text(path));
    }
    closedir(threads);
    char *at = children.data;
    for (long child; at && (child = strtol(at, &at, 10)) > 0;)
        visit((pid_t)child, context);
    buffer_free(&children);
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

size_t process_count_descriptors(void)
{
    DIR *folder = opendir("/proc/self/fd");
    size_t count = 0;
    if (!folder)
        return 0;
    for (const struct dirent *entry; (entry = readdir(folder));)
        count += entry->d_name[0] != '.';
    closedir(folder);
    return count - 1; /* the folder's own */
}
