#include "daemon/broker/front/http_request.h"

#include "daemon/broker/front/spares.h"
#include "daemon/broker/in_force.h"
#include "daemon/util/percent.h"
#include "ipc/frame.h"

#include <stdio.h>
#include <sys/param.h>

static const struct http_fault none, no_memory = {503, "the broker is out of memory"},
                                     too_large = {413, "the body is larger than max_request"};

static char *put(char *at, struct resp_string text)
{
    at = mempcpy(at, text.bytes, text.size);
    *at = '\0';
    return at + 1;
}

static char *put_address(char *at, const struct http_address *address)
{
    return stpcpy(stpcpy(at, address->host) + 1, address->port) + 1;
}

static bool is_passed_on(struct resp_string name, const struct http_visitor *visitor)
{
    return !resp_is(name, "Host") &&
           (visitor->is_forwarded ||
            (!resp_is(name, "X-Forwarded-For") && !resp_is(name, "X-Forwarded-Proto")));
}

/* Paths that differ only in their numbers mostly lead to the same code. */
static uint16_t hash_route(const struct http_head *head)
{
    uint32_t hash = (uint32_t)head->method.size;
    for (size_t i = 0; i < head->target.size && head->target.bytes[i] != '?'; i++)
        if (head->target.bytes[i] < '0' || head->target.bytes[i] > '9')
            hash = (hash ^ (unsigned char)head->target.bytes[i]) * 16777619;
    return (uint16_t)(hash >> 16);
}

static void commit(struct http_request *request, size_t size)
{
    buffer_commit(&request->payload, size);
    account_add(request->account, ACCOUNT_REQUESTS, size);
}

static void truncate_payload(struct http_request *request, size_t size)
{
    account_subtract(request->account, ACCOUNT_REQUESTS, buffer_size(&request->payload) - size);
    buffer_truncate(&request->payload, size);
}

struct http_fault http_request_begin(struct http_request *request, struct account *account,
                                     const struct http_head *head, const struct http_peer *peer,
                                     const struct http_visitor *visitor)
{
    if (head->length > in_force->max_request)
        return too_large;
    size_t most = sizeof request->frame + head->line.size + head->host.size + sizeof "/Host" + 1 +
                  2 * sizeof(struct http_address);
    for (size_t i = 0; i < head->header_count; i++)
        most += head->headers[i].name.size + head->headers[i].value.size + 2;
    char *start = buffer_try_reserve(&request->payload, most);
    if (!start)
        return no_memory;

    char *at = put(start + sizeof request->frame, head->method);
    if (!head->target.size || *head->target.bytes == '?')
        *at++ = '/';
    at = put_address(put_address(put(at, head->target), &visitor->address), &peer->server);
    if (head->host.bytes)
        at = put(stpcpy(at, "Host") + 1, head->host);
    for (size_t i = 0; i < head->header_count; i++)
        if (is_passed_on(head->headers[i].name, visitor))
            at = put(put(at, head->headers[i].name), head->headers[i].value);

    request->account = account;
    request->length = head->length;
    request->route = hash_route(head);
    request->frame = (struct http_frame_request){
        .text_size = (uint32_t)((size_t)(at - start) - sizeof request->frame),
        .minor_version = (uint8_t)head->minor_version,
        .is_https = visitor->is_https,
        .has_body = head->has_body,
    };
    commit(request, (size_t)(at - start));
    return none;
}

static size_t head_size(const struct http_request *request)
{
    return sizeof request->frame + request->frame.text_size;
}

static size_t body_in_memory(const struct http_request *request)
{
    return buffer_size(&request->payload) - head_size(request);
}

/* Once a fair part has come, the stated length is believed, so that the body moves no more. */
static uint64_t expected_size(const struct http_request *request)
{
    uint64_t size = request->frame.body_size;
    return request->length > size && size > request->length / 8 ? request->length : size;
}

static bool belongs_in_file(const struct http_request *request)
{
    return request->frame.body_is_file ||
           (expected_size(request) > spill_threshold() &&
            !(request->length && spill_can_be_spared(request->length)));
}

/* Moves the first `size` bytes of what is in memory. Where no file can be begun, a body stays in
 * memory, within the limits on that. */
static struct http_fault move_to_file(struct http_request *request, size_t size)
{
    char *start = buffer_bytes(&request->payload) + head_size(request);
    size_t rest = body_in_memory(request) - size;
    spill_expect(&request->body, request->length);
    if (!spill_fits(&request->body, size) || !spill_append(&request->body, start, size)) {
        if (request->frame.body_is_file)
            return (struct http_fault){503, "there is no room for the body on disk"};
        spill_close(&request->body);
        return none;
    }
    memmove(start, start + size, rest);
    truncate_payload(request, head_size(request) + rest);
    request->frame.body_is_file = true;
    return none;
}

/* A payload's head is often a few bytes longer than the request's. On AMD's Zen 3, glibc makes a
 * copy of over 2 KiB at a tenth of its speed if the target is just so much further into its page.
 */
static void copy_body(char *to, const char *from, size_t size)
{
    enum { STEP = 2048 };
    for (size_t done = 0; done < size; done += STEP)
        memmove(to + done, from + done, MIN(size - done, STEP));
}

/* A file takes whole, aligned blocks much faster than it takes pieces of any size. */
struct http_fault http_request_add_body(void *context, const char *bytes, size_t size)
{
    struct http_request *request = context;
    struct buffer *payload = &request->payload;
    uint64_t before = request->frame.body_size, total = before + size;
    if (total > in_force->max_request)
        return too_large;
    request->frame.body_size = total;
    bool is_for_file = belongs_in_file(request);
    if (bytes != payload->data + payload->end) {
        size_t more = is_for_file ? size : expected_size(request) - before;
        char *room =
            buffer_size(payload) + size < FRAME_MAX_SIZE / 2 ? spares_reserve(payload, more) : NULL;
        if (!room)
            return no_memory;
        copy_body(room, bytes, size);
    }
    commit(request, size);
    size_t past_block = total % spill_threshold();
    return is_for_file && body_in_memory(request) > past_block
               ? move_to_file(request, body_in_memory(request) - past_block)
               : none;
}

struct iovec http_request_room(struct http_request *request)
{
    struct buffer *payload = &request->payload;
    uint64_t size = request->frame.body_size, wanted = request->length ? request->length - size : 0;
    size_t block = spill_threshold(), room = payload->capacity - payload->end - 1;
    if (request->frame.body_is_file && block > BUFFER_LARGE && wanted > block - size % block)
        wanted = block - size % block;
    return (struct iovec){payload->data + payload->end, wanted <= room ? wanted : 0};
}

bool http_request_has_unwritten(const struct http_request *request)
{
    return body_in_memory(request) && belongs_in_file(request);
}

struct http_fault http_request_flush(struct http_request *request)
{
    return http_request_has_unwritten(request) ? move_to_file(request, body_in_memory(request))
                                               : none;
}

struct buffer *http_request_finish(struct http_request *request)
{
    memcpy(buffer_bytes(&request->payload), &request->frame, sizeof request->frame);
    account_subtract(request->account, ACCOUNT_REQUESTS, buffer_size(&request->payload));
    return &request->payload;
}

void http_request_clear(struct http_request *request, bool frees)
{
    if (buffer_size(&request->payload))
        truncate_payload(request, 0);
    if (frees || buffer_is_large(&request->payload))
        spares_release(&request->payload);
    spill_close(&request->body);
}

void http_request_describe(const char *payload, char *name, size_t size)
{
    const char *method = payload + sizeof(struct http_frame_request);
    const char *target = method + strlen(method) + 1;
    snprintf(name, size, "%s %.*s", method, (int)strcspn(target, "?"), target);
}

struct resp_string http_request_job_name(const char *payload, char *room, size_t size)
{
    static const char prefix[] = "/jobs/";
    const char *target = strchr(payload + sizeof(struct http_frame_request), '\0') + 1;
    const char *end = strchrnul(target, '?');
    if (strncmp(target, prefix, strlen(prefix)) != 0 ||
        (size_t)(end - target) > strlen(prefix) + size)
        return (struct resp_string){room, 0};
    end = percent_decode(room, target + strlen(prefix), end);
    return (struct resp_string){room, (size_t)(end - room)};
}
