/* Any bytes as a request and as a reply. A request must measure the same however it arrives, and
 * its words must survive being written and read again. */
#include "daemon/util/job_name.h"
#include "daemon/util/render.h"
#include "ipc/resp_reply.h"
#include "ipc/resp_write.h"

#include <assert.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const struct resp_limits limits = {.max_request = 1 << 20, .max_arguments = 1000};

static void check_round_trip(const struct resp_words *words)
{
    struct buffer text = {0};
    struct resp_writer writer = {.out = &text};
    resp_write_array(&writer, words->count);
    for (size_t i = 0; i < words->count; i++)
        resp_write_string(&writer, words->words[i].bytes, words->words[i].size);
    struct resp_progress progress = {0};
    enum resp_result result = resp_measure(&progress, text.data, buffer_size(&text), &limits);
    assert(result == RESP_COMPLETE && progress.size == buffer_size(&text));

    struct resp_words again = {0};
    resp_split(text.data, progress.size, &again);
    assert(again.count == words->count);
    for (size_t i = 0; i < words->count; i++)
        assert(again.words[i].size == words->words[i].size &&
               memcmp(again.words[i].bytes, words->words[i].bytes, again.words[i].size + 1) == 0);
    free(again.words);
    buffer_free(&text);
}

static void check_request(const char *bytes, size_t size)
{
    struct resp_progress whole = {0}, pieces = {0};
    enum resp_result result = resp_measure(&whole, bytes, size, &limits), piecewise = RESP_PARTIAL;
    for (size_t arrived = 0; arrived <= size && piecewise == RESP_PARTIAL; arrived++)
        piecewise = resp_measure(&pieces, bytes, arrived, &limits);
    assert(piecewise == result);
    if (result != RESP_COMPLETE)
        return;
    assert(pieces.size == whole.size);

    char *copy = memcpy(buffer_must(malloc(whole.size)), bytes, whole.size);
    struct resp_string name = resp_name(copy, whole.size);
    job_name_reserved(name);
    struct resp_words words = {0};
    resp_split(copy, whole.size, &words);
    assert(!name.bytes == !words.count);
    check_round_trip(&words);
    free(words.words);
    free(copy);
}

static void check_reply(const char *bytes, size_t size)
{
    struct resp_progress progress = {0};
    if (resp_measure_reply(&progress, bytes, size) != RESP_COMPLETE)
        return;
    for (enum render_style style = RENDER_PLAIN; style <= RENDER_JSON; style++) {
        struct buffer out = {0};
        render_reply(&out, (struct resp_string){bytes, progress.size}, style);
        if (style == RENDER_LINE || style == RENDER_JSON)
            assert(memchr(out.data, '\n', out.end) == out.data + out.end - 1);
        buffer_free(&out);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    check_request((const char *)data, size);
    check_reply((const char *)data, size);
    return 0;
}
