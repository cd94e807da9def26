/* The forms in which keys and column names are compared. */
#pragma once

#include "ipc/buffer.h"
#include "ipc/resp_request.h"

#include <stdlib.h>

/* For "%.*s" in a message: long text is cut short. */
#define TEXT_SHOWN(text) text_shown_size(text), (text).bytes
int text_shown_size(struct resp_string text);

static inline struct resp_string text_of(const char *string)
{
    return (struct resp_string){string, strlen(string)};
}

static inline struct resp_string text_between(const char *start, const char *end)
{
    return (struct resp_string){start, (size_t)(end - start)};
}

static inline bool text_equal(struct resp_string a, struct resp_string b)
{
    return a.size == b.size && memcmp(a.bytes, b.bytes, a.size) == 0;
}

/* Room for one result at a time, until the end of the block that declares it. It lies on the stack
 * because a buffer left over from the build would be part of the dataset. */
struct text_scratch {
    char *large;
    char small[256];
};

#define TEXT_SCRATCH(name)                                           \
    __attribute__((cleanup(text_release))) struct text_scratch name; \
    (name).large = NULL

static inline void text_release(struct text_scratch *scratch)
{
    if (scratch->large)
        free(scratch->large);
}

/* Without the white space around it, no-break spaces included. */
struct resp_string text_trim_slowly(struct resp_string text);
static inline struct resp_string text_trim(struct resp_string text)
{
    /* A byte beyond ASCII is negative. */
    bool is_bare = text.size && (signed char)text.bytes[0] > ' ' &&
                   (signed char)text.bytes[text.size - 1] > ' ';
    return is_bare ? text : text_trim_slowly(text);
}

/* Trimmed and in one letter case. Beyond ASCII it
 * needs text_learn_cases, which a build calls only when it has such text, since the locale is one
 * more mapping in every fork. That returns false if the locale is missing. */
struct resp_string text_fold(struct resp_string text, struct text_scratch *scratch);
bool text_learn_cases(struct resp_string sample);

/* The hex digits alone, in lower case; `bytes` is NULL if there is any other letter. */
struct resp_string text_hex(struct resp_string text, struct text_scratch *scratch);

/* Under a secret that text_seed_hash draws once, so that nobody can choose keys that collide. */
uint64_t text_hash(struct resp_string text);
void text_seed_hash(void);
