#include "daemon/runtimes/http/variables.h"

#include "daemon/util/job_name.h"
#include "daemon/util/percent.h"
#include "ipc/buffer.h"

#include <inttypes.h>
#include <stdio.h>

#define WORD(text) ((brood_str){text, sizeof(text) - 1})

/* Both are reserved in full before they are filled, so nothing that points into them moves. */
static struct buffer list, scratch;

static brood_str text_of(const char *text)
{
    return (brood_str){text, strlen(text)};
}

static bool are_equal(brood_str one, brood_str other)
{
    return one.len == other.len && memcmp(one.ptr, other.ptr, one.len) == 0;
}

static void add(brood_str name, brood_str value)
{
    buffer_append(&list, &(struct brood_variable){name, value}, sizeof(struct brood_variable));
}

/* Makes a string of what has been written into the scratch buffer up to `end`. */
static brood_str keep(char *end)
{
    brood_str text = {scratch.data + scratch.end, (size_t)(end - scratch.data) - scratch.end};
    *end = '\0';
    buffer_commit(&scratch, text.len + 1);
    return text;
}

static char *spare(void)
{
    return scratch.data + scratch.end;
}

static bool add_target(const char *target, brood_str prefix)
{
    const char *query = strchrnul(target, '?');
    brood_str path = keep(percent_decode(spare(), target, query));
    if (prefix.len && (path.len < prefix.len || memcmp(path.ptr, prefix.ptr, prefix.len) != 0 ||
                       (path.len > prefix.len && path.ptr[prefix.len] != '/')))
        return false;
    add(WORD("REQUEST_URI"), text_of(target));
    add(WORD("SCRIPT_NAME"), prefix);
    add(WORD("PATH_INFO"), (brood_str){path.ptr + prefix.len, path.len - prefix.len});
    add(WORD("QUERY_STRING"), text_of(query + (*query == '?')));
    return true;
}

/* A name with an underscore or a dot could pose as one with a hyphen that a proxy has set, and
 * HTTP_PROXY would be taken for the variable that says where to send requests. The body has been
 * framed. */
static bool is_passed_on(struct resp_string name)
{
    return !strpbrk(name.bytes, "_.") && !resp_is(name, "Proxy") &&
           !resp_is(name, "Content-Length") && !resp_is(name, "Transfer-Encoding");
}

static brood_str variable_name(struct resp_string header)
{
    if (resp_is(header, "Content-Type"))
        return WORD("CONTENT_TYPE");
    char *out = stpcpy(spare(), "HTTP_");
    for (size_t i = 0; i < header.size; i++) {
        char byte = header.bytes[i];
        *out++ = (char)(byte == '-' ? '_' : byte >= 'a' && byte <= 'z' ? byte - ' ' : byte);
    }
    return keep(out);
}

static bool is_listed(brood_str name, size_t first)
{
    const struct brood_variable *variables = (const struct brood_variable *)list.data;
    for (size_t i = first; i < buffer_size(&list) / sizeof *variables; i++)
        if (are_equal(variables[i].name, name))
            return true;
    return false;
}

/* Has a bit for the hash of each name so far, which spares nearly every search of the list. */
struct name_filter {
    uint64_t words[64];
};

static bool may_have_seen(struct name_filter *filter, struct resp_string header)
{
    unsigned hash = job_name_hash(header);
    uint64_t *word = &filter->words[hash / 64 % 64], bit = UINT64_C(1) << hash % 64;
    bool is_set = *word & bit;
    *word |= bit;
    return is_set;
}

static const char *next_string(const char *string)
{
    return string + strlen(string) + 1;
}

/* The values of all headers with the name of the one at `first`, as one. */
static brood_str join_values(const char *first, const char *end)
{
    char *out = spare();
    struct resp_string name = {first, strlen(first)};
    const char *separator = resp_is(name, "Cookie") ? "; " : ",";
    for (const char *at = first; at < end; at = next_string(next_string(at)))
        if (resp_is(name, at))
            out = stpcpy(stpcpy(out, at == first ? "" : separator), next_string(at));
    return keep(out);
}

/* Returns the value of Host. */
static brood_str add_headers(const char *first, const char *end)
{
    brood_str host = WORD("");
    size_t listed = buffer_size(&list) / sizeof(struct brood_variable);
    struct brood_variable *variables = (struct brood_variable *)list.data;
    struct name_filter filter = {0};
    bool has_repeats = false;
    for (const char *at = first; at < end;) {
        struct resp_string header = {at, strlen(at)};
        brood_str value = text_of(at + header.size + 1);
        at = value.ptr + value.len + 1;
        if (!is_passed_on(header))
            continue;
        brood_str name = variable_name(header);
        if (may_have_seen(&filter, header) && is_listed(name, listed))
            has_repeats = true;
        else
            add(name, value);
        if (are_equal(name, WORD("HTTP_HOST")))
            host = value;
    }
    /* Each value lies right behind the first header of its name. */
    for (size_t i = listed; has_repeats && i < buffer_size(&list) / sizeof *variables; i++) {
        const char *name = variables[i].value.ptr - 1;
        while (name > first && name[-1])
            name--;
        variables[i].value = join_values(name, end);
    }
    return host;
}

/* A Unix socket has no address, so the one that the visitor asked for stands in. */
static void add_server(const char *const *fields, brood_str host, bool is_https)
{
    brood_str name = text_of(fields[HTTP_FRAME_SERVER_ADDRESS]);
    brood_str port = text_of(fields[HTTP_FRAME_SERVER_PORT]);
    if (!name.len) {
        const char *colon = memrchr(host.ptr, ':', host.len);
        colon = colon && !strchr(colon, ']') ? colon : host.ptr + host.len;
        name = colon > host.ptr ? keep(mempcpy(spare(), host.ptr, (size_t)(colon - host.ptr)))
                                : WORD("localhost");
        port = *colon && colon[1] ? text_of(colon + 1) : is_https ? WORD("443") : WORD("80");
    }
    add(WORD("SERVER_NAME"), name);
    add(WORD("SERVER_PORT"), port);
}

bool variables_read(struct variables *variables, struct resp_string payload,
                    const char *script_name)
{
    enum { FIXED_VARIABLES = 16, SHORTEST_HEADER = 3 };
    struct http_frame_request *frame = memcpy(&variables->frame, payload.bytes, sizeof *frame);
    const char *at = payload.bytes + sizeof *frame, *end = at + frame->text_size;
    const char *fields[HTTP_FRAME_FIELDS];
    for (size_t i = 0; i < HTTP_FRAME_FIELDS; i++, at = next_string(at))
        fields[i] = at;
    variables->method = fields[HTTP_FRAME_METHOD];
    variables->target = fields[HTTP_FRAME_TARGET];

    /* The shortest header grows the most: its name by "HTTP_", and its value is copied twice. */
    size_t most_headers = (size_t)(end - at) / SHORTEST_HEADER;
    buffer_truncate(&list, 0);
    buffer_truncate(&scratch, 0);
    buffer_reserve(&list, (FIXED_VARIABLES + most_headers) * sizeof(struct brood_variable));
    buffer_reserve(&scratch, 4 * (size_t)frame->text_size + 64);

    if (!add_target(variables->target, text_of(script_name ?: "")))
        return false;
    add(WORD("REQUEST_METHOD"), text_of(variables->method));
    add(WORD("SERVER_PROTOCOL"), frame->minor_version ? WORD("HTTP/1.1") : WORD("HTTP/1.0"));
    add(WORD("REMOTE_ADDR"), text_of(fields[HTTP_FRAME_CLIENT_ADDRESS]));
    if (*fields[HTTP_FRAME_CLIENT_PORT])
        add(WORD("REMOTE_PORT"), text_of(fields[HTTP_FRAME_CLIENT_PORT]));
    if (frame->has_body)
        add(WORD("CONTENT_LENGTH"), keep(spare() + sprintf(spare(), "%" PRIu64, frame->body_size)));
    add_server(fields, add_headers(at, end), frame->is_https);

    variables->request = (struct brood_request){
        .variables = (const struct brood_variable *)list.data,
        .variable_count = buffer_size(&list) / sizeof(struct brood_variable),
        .is_https = frame->is_https,
        .body_size = frame->body_size,
        .body = frame->body_is_file ? NULL : end,
    };
    return true;
}
