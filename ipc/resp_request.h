/* Reads requests: RESP arrays of strings, and inline commands as a person types them.
 *
 * resp_measure finds where a request ends and allocates nothing; resp_split then takes it apart. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <strings.h>

enum { RESP_MAX_INLINE = 1 << 20 };

enum resp_result { RESP_COMPLETE, RESP_PARTIAL, RESP_INVALID };

struct resp_string {
    const char *bytes;
    size_t size;
};

struct resp_limits {
    uint64_t max_request, max_arguments;
};

/* How far a request has been measured, so that each byte is looked at once however it trickles in.
 * All zeros before each request. */
struct resp_progress {
    size_t size;       /* when complete, of the whole request */
    size_t words_left; /* of an array whose header has been read */
    const char *error; /* when invalid, the cause */
};

/* The words of a request, each followed by a NUL. A blank line has none. The array is reused from
 * one split to the next; its owner frees it. */
struct resp_words {
    struct resp_string *words;
    size_t count, capacity;
};

/* `bytes` is the start of a request, and `size` how much has arrived. */
enum resp_result resp_measure(struct resp_progress *progress, const char *bytes, size_t size,
                              const struct resp_limits *limits);

/* Takes a complete request apart in place, overwriting it. */
void resp_split(char *bytes, size_t size, struct resp_words *words);

/* The first word of a complete request, escapes left as they are. A blank one has NULL `bytes`. */
struct resp_string resp_name(const char *bytes, size_t size);

/* Whether `word` is `name`, in any letter case. */
static inline bool resp_is(struct resp_string word, const char *name)
{
    /* This runs for every job, and names are mostly spelt alike. */
    size_t same = 0;
    while (same < word.size && name[same] && word.bytes[same] == name[same])
        same++;
    if (same == word.size)
        return !name[same];
    return word.size == strlen(name) && strncasecmp(word.bytes, name, word.size) == 0;
}
