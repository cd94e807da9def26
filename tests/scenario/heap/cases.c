#include "tests/scenario/heap/cases.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

void fail_check(const char *file, int line, const char *text)
{
    fprintf(stderr, "%s:%d: not true: %s\n", file, line, text);
    _exit(1);
}

void (*find_case(const struct test_case *cases, size_t count, const char *name))(void)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(cases[i].name, name) == 0)
            return cases[i].run;
    fail_check(__FILE__, __LINE__, "there is such a case");
}

static int status_of(pid_t pid)
{
    int status;
    CHECK(pid > 0 && waitpid(pid, &status, 0) == pid);
    return status;
}

void continue_in_child(pid_t pid)
{
    if (pid == 0)
        return;
    int status = status_of(pid);
    if (WIFSIGNALED(status))
        raise(WTERMSIG(status));
    _exit(WEXITSTATUS(status));
}

void check_child_succeeds(pid_t pid)
{
    CHECK(status_of(pid) == 0);
}

void in_thread(void *(*work)(void *argument), void *argument)
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, work, argument) == 0 && pthread_join(thread, NULL) == 0);
}

void *hidden(void *pointer)
{
    return pointer;
}

void *filled(size_t size, int byte)
{
    void *block = malloc(size);
    CHECK(block);
    return memset(block, byte, size);
}

bool is_filled(const void *block, size_t size, int byte)
{
    const unsigned char *bytes = block;
    return size == 0 || (bytes[0] == (unsigned char)byte && !memcmp(bytes, bytes + 1, size - 1));
}

void **many_filled(size_t count, size_t size)
{
    void **blocks = calloc(count, sizeof *blocks);
    CHECK(blocks);
    for (size_t i = 0; i < count; i++)
        blocks[i] = filled(size, 1);
    return blocks;
}

/* Without stdio, which would allocate. */
static const char *read_text(const char *path)
{
    static char text[256 * KIB];
    int file = open(path, O_RDONLY);
    CHECK(file >= 0);
    size_t length = 0;
    for (ssize_t got; (got = read(file, text + length, sizeof text - 1 - length)) > 0;)
        length += (size_t)got;
    close(file);
    text[length] = '\0';
    return text;
}

static size_t size_in(const char *path, const char *field)
{
    const char *line = strstr(read_text(path), field);
    CHECK(line);
    return strtoul(line + strlen(field) + 1, NULL, 10) * KIB;
}

size_t memory_of(const char *field)
{
    return size_in("/proc/self/status", field);
}

size_t huge_memory(void)
{
    return size_in("/proc/self/smaps_rollup", "AnonHugePages");
}

size_t private_memory(void)
{
    return size_in("/proc/self/smaps_rollup", "Pss_Anon") * 2 -
           size_in("/proc/self/smaps_rollup", "Anonymous");
}

bool has_flag(const void *address, const char *flag)
{
    char *end;
    const char *at = read_text("/proc/self/smaps");
    for (;;) {
        (void)strtoul(at, &end, 16);
        CHECK((at = strstr(at, "VmFlags:")));
        size_t length = strcspn(at, "\n");
        if ((uintptr_t)address < strtoul(end + 1, NULL, 16))
            return memmem(at, length, flag, strlen(flag)) != NULL;
        at += length + 1;
    }
}

size_t count_mappings(const char *text)
{
    size_t count = 0;
    for (const char *at = read_text("/proc/self/maps"); (at = strstr(at, text)); at++)
        count++;
    return count;
}
