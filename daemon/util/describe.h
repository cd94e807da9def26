/* Puts facts about processes into words, so that the log, errors and `brood status` say them alike.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct description {
    char text[96];
};

/* A wait status in words: "exited with status 3", "was killed by SIGSEGV (Segmentation fault)". */
struct description describe_end(int status);

/* Makes one trimmed line, in place, of the `size` bytes that end a program's standard error. It
 * begins with a whole character, and gets a NUL, for which there must be room. */
void describe_errors(char *text, size_t size);

/* A size in words, such as "1.5 GiB". */
struct description describe_bytes(uint64_t bytes);
