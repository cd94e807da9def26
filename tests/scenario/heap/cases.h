/* What the heap's test programs share. Each is a table of cases, and runs the one that its last
 * argument names. They are built without builtins, so that every call stays as written. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define LENGTH(array) (sizeof(array) / sizeof *(array))
#define CHECK(condition) ((condition) ? (void)0 : fail_check(__FILE__, __LINE__, #condition))
#define CASE(function) #function, function

struct test_case {
    const char *name;
    void (*run)(void);
};

__attribute__((noreturn)) void fail_check(const char *file, int line, const char *text);
void (*find_case(const struct test_case *cases, size_t count, const char *name))(void);

/* Returns in a child. Its parent ends as the child does, by the same status or signal. */
void continue_in_child(pid_t pid);
void check_child_succeeds(pid_t pid);
void in_thread(void *(*work)(void *argument), void *argument);

/* The same pointer, of which neither compiler nor analyzer knows anything. */
void *hidden(void *pointer);
/* A block that is all `byte`. */
void *filled(size_t size, int byte);
bool is_filled(const void *block, size_t size, int byte);
/* `count` blocks that are all 1s, in an array for the caller to free. */
void **many_filled(size_t count, size_t size);

/* A field of /proc/self/status, in bytes. */
size_t memory_of(const char *field);
size_t huge_memory(void);
/* The anonymous memory that a process does not share, if it has only its parent to share with. */
size_t private_memory(void);
/* Whether the mapping that holds the address has a flag of /proc/self/smaps. */
bool has_flag(const void *address, const char *flag);
/* The lines of /proc/self/maps that have `text`. */
size_t count_mappings(const char *text);
