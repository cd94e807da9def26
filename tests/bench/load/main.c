/* Puts a server under load, checks every reply, and prints the rate and latencies as JSON.
 *
 * Each connection sends a batch of requests, reads all their replies, and starts again. */
#include "daemon/util/clock.h"
#include "tests/bench/dial.h"
#include "tests/bench/keys.h"
#include "tests/bench/load/latency.h"
#include "tests/bench/load/protocol.h"
#include "tests/bench/random.h"

#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <math.h>
#include <sys/epoll.h>
#include <unistd.h>

static const char usage[] =
    "usage: load [OPTION...] SOCKET|PORT WORD...\n"
    "  --protocol NAME   resp2 (default), resp3, http, fastcgi or gearman\n"
    "  --connections N   1 by default\n"
    "  --pipeline N      requests in a batch; 1 by default\n"
    "  --seconds S       how long to send, after a tenth as long to warm up; 1 by default\n"
    "  --jobs N          send this many, with no warm-up, in place of --seconds\n"
    "  --keys N          each {} in a word is one of N random keys from 10000000 up\n"
    "  --seed N          for the keys\n"
    "  --payload BYTES   the size of what stands for {payload}\n"
    "  --expect TEXT     how every reply must end; {} is the last key of its request\n"
    "  --pause MS        how long the client sleeps before each batch\n"
    "  --reconnect 1     a new connection for each batch\n"
    "A word @PATH stands for the text of that file.";

enum { MAX_KEYS = 64 };
enum { READ_SIZE = 16384, MAX_EVENTS = 256, PATIENCE_MS = 30000 };
static const char key_mark[] = "########";

static struct {
    const char *address, *expect;
    const struct protocol *protocol;
    uint64_t connections, pipeline, jobs, keys, seed, payload, pause_ms;
    double seconds;
    bool reconnect;
} options = {.expect = "", .connections = 1, .pipeline = 1, .keys = 1, .seconds = 1};

/* Keys have one width, so a request keeps its size and is patched in place. */
struct pattern {
    struct buffer text;
    size_t key_offsets[MAX_KEYS], key_count;
};

struct connection {
    int fd;
    bool awaits_room;
    struct buffer batch, in;
    struct protocol_reply partial;
    size_t sent, answered; /* bytes and requests of the batch */
    uint64_t started_ns;
};

static struct pattern request, expected;
static struct latency latency;
static int poller;

static char *expand(const char *word)
{
    struct buffer out = {0};
    uint64_t seed = 0;
    while (*word) {
        if (strncmp(word, "{}", 2) == 0) {
            buffer_append(&out, key_mark, KEY_DIGITS);
            word += 2;
        } else if (strncmp(word, "{payload}", 9) == 0) {
            for (size_t i = 0; i < options.payload; i++)
                buffer_append(&out, &(char){(char)('a' + random_below(&seed, 26))}, 1);
            word += 9;
        } else {
            buffer_append(&out, word++, 1);
        }
    }
    buffer_append(&out, "", 1);
    return out.data;
}

static char *read_text(const char *path)
{
    FILE *file = fopen(path, "r");
    char *text = NULL;
    if (!file || getdelim(&text, &(size_t){0}, '\0', file) < 0)
        err(2, "%s", path);
    fclose(file);
    return text;
}

static void find_keys(struct pattern *pattern)
{
    const char *start = pattern->text.data, *end = start + pattern->text.end;
    for (const char *at = start; (at = memmem(at, (size_t)(end - at), key_mark, KEY_DIGITS));) {
        if (pattern->key_count == MAX_KEYS)
            errx(2, "more than %d keys in a request", MAX_KEYS);
        pattern->key_offsets[pattern->key_count++] = (size_t)(at - start);
        at += KEY_DIGITS;
    }
}

static void make_patterns(char **words)
{
    const struct protocol *protocol = options.protocol;
    for (char **word = words; *word; word++)
        *word = **word == '@' ? read_text(*word + 1) : expand(*word);
    protocol->encode(&request.text, words);
    find_keys(&request);
    char *text = expand(options.expect);
    expected.text = (struct buffer){.data = text, .end = strlen(text)};
    find_keys(&expected);
    if (expected.key_count && !request.key_count)
        errx(2, "--expect has a key, and the request has none");
}

static void watch(struct connection *connection, int operation, bool awaits_room)
{
    struct epoll_event event = {EPOLLIN | (awaits_room ? EPOLLOUT : 0), {.ptr = connection}};
    if (epoll_ctl(poller, operation, connection->fd, &event))
        err(1, "epoll_ctl");
    connection->awaits_room = awaits_room;
}

static void receive(struct connection *connection, int flags)
{
    struct buffer *in = &connection->in;
    char *room = buffer_reserve(in, READ_SIZE);
    ssize_t got = recv(connection->fd, room, in->capacity - in->end, flags);
    if (got == 0)
        errx(1, "the server closed a connection");
    if (got < 0 && errno != EAGAIN)
        err(1, "recv");
    if (got > 0)
        buffer_commit(in, (size_t)got);
}

/* The reply stays valid until the next receive. */
static bool take_reply(struct connection *connection, struct protocol_reply *reply)
{
    struct buffer *in = &connection->in;
    if (!buffer_size(in))
        return false;
    *reply = connection->partial;
    size_t length = options.protocol->parse(buffer_bytes(in), buffer_size(in), reply);
    connection->partial = length ? (struct protocol_reply){0} : *reply;
    if (length && reply->failed)
        errx(1, "the server refused a request: %.*s", length < 300 ? (int)length : 300,
             buffer_bytes(in));
    buffer_consume(in, length);
    return length;
}

static void open_connection(struct connection *connection)
{
    const char *greeting = options.protocol->greeting;
    connection->fd = dial(options.address);
    if (greeting) {
        struct protocol_reply reply;
        if (send(connection->fd, greeting, strlen(greeting), MSG_NOSIGNAL) < 0)
            err(1, "send");
        while (!take_reply(connection, &reply))
            receive(connection, 0);
    }
    watch(connection, EPOLL_CTL_ADD, false);
}

static void send_more(struct connection *connection)
{
    size_t left = connection->batch.end - connection->sent;
    ssize_t sent = send(connection->fd, connection->batch.data + connection->sent, left,
                        MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent < 0 && errno != EAGAIN)
        err(1, "send");
    if (sent > 0)
        connection->sent += (size_t)sent;
    if (connection->awaits_room != (sent != (ssize_t)left))
        watch(connection, EPOLL_CTL_MOD, !connection->awaits_room);
}

static void start_batch(struct connection *connection)
{
    for (size_t i = 0; i < options.pipeline; i++)
        for (size_t k = 0; k < request.key_count; k++) {
            char *digits = connection->batch.data + i * request.text.end + request.key_offsets[k];
            uint32_t key = FIRST_KEY + (uint32_t)random_below(&options.seed, options.keys);
            for (int d = KEY_DIGITS - 1; d >= 0; d--, key /= 10)
                digits[d] = (char)('0' + key % 10);
        }
    connection->sent = connection->answered = 0;
    if (options.pause_ms)
        usleep(1000 * options.pause_ms);
    connection->started_ns = clock_ns();
    if (options.reconnect)
        open_connection(connection);
    send_more(connection);
}

static void check_reply(const struct connection *connection, const struct protocol_reply *reply)
{
    if (connection->answered == options.pipeline)
        errx(1, "a reply that nothing asked for");
    const char *asked = connection->batch.data + connection->answered * request.text.end;
    for (size_t k = 0; k < expected.key_count; k++)
        memcpy(expected.text.data + expected.key_offsets[k],
               asked + request.key_offsets[request.key_count - 1], KEY_DIGITS);
    size_t size = expected.text.end;
    if (reply->size < size ||
        memcmp(reply->body + reply->size - size, expected.text.data, size) != 0)
        errx(1, "the reply \"%.*s\" does not end with \"%.100s\"",
             reply->size < 300 ? (int)reply->size : 300, reply->body, expected.text.data);
}

/* Returns whether the batch is done. */
static bool serve_event(struct connection *connection, uint32_t events)
{
    if (events & EPOLLOUT)
        send_more(connection);
    if (events == EPOLLOUT)
        return false;
    receive(connection, MSG_DONTWAIT);
    size_t before = connection->answered;
    for (struct protocol_reply reply; take_reply(connection, &reply); connection->answered++)
        check_reply(connection, &reply);
    if (connection->answered == before)
        return false;
    latency_add(&latency, clock_ns() - connection->started_ns, connection->answered - before);
    if (connection->answered < options.pipeline)
        return false;
    if (options.reconnect)
        close(connection->fd);
    return true;
}

/* Sends until either bound is reached, and returns the seconds until the last reply. */
static double run(struct connection *connections, double seconds, uint64_t jobs)
{
    double start = clock_seconds();
    uint64_t active = 0, sent = 0;
    memset(&latency, 0, sizeof latency);
    for (; active < options.connections && sent < jobs; active++, sent += options.pipeline)
        start_batch(&connections[active]);
    while (active) {
        struct epoll_event events[MAX_EVENTS];
        int count = epoll_wait(poller, events, MAX_EVENTS, PATIENCE_MS);
        if (count == 0)
            errx(1, "no reply in %d ms", PATIENCE_MS);
        bool in_time = clock_seconds() - start < seconds;
        for (int i = 0; i < count; i++) {
            if (!serve_event(events[i].data.ptr, events[i].events))
                continue;
            if (in_time && sent < jobs) {
                start_batch(events[i].data.ptr);
                sent += options.pipeline;
            } else {
                active--;
            }
        }
    }
    return clock_seconds() - start;
}

/* Returns the words of the request. */
static char **read_options(int argc, char **argv)
{
    static const struct option names[] = {
        {"protocol", 1, NULL, 'P'}, {"connections", 1, NULL, 'c'}, {"pipeline", 1, NULL, 'p'},
        {"seconds", 1, NULL, 't'},  {"jobs", 1, NULL, 'j'},        {"keys", 1, NULL, 'k'},
        {"seed", 1, NULL, 's'},     {"payload", 1, NULL, 'b'},     {"reconnect", 1, NULL, 'r'},
        {"expect", 1, NULL, 'e'},   {"pause", 1, NULL, 'w'},       {NULL, 0, NULL, 0}};
    uint64_t *const numbers[128] = {
        ['c'] = &options.connections, ['p'] = &options.pipeline, ['j'] = &options.jobs,
        ['k'] = &options.keys,        ['s'] = &options.seed,     ['b'] = &options.payload,
        ['w'] = &options.pause_ms};
    options.protocol = protocol_find("resp2");
    for (int option; (option = getopt_long(argc, argv, "+", names, NULL)) != -1;) {
        if (numbers[option])
            *numbers[option] = strtoull(optarg, NULL, 10);
        else if (option == 'P')
            options.protocol = protocol_find(optarg);
        else if (option == 't')
            options.seconds = strtod(optarg, NULL);
        else if (option == 'e')
            options.expect = optarg;
        else if (option == 'r')
            options.reconnect = strcmp(optarg, "0") != 0;
        else
            errx(2, "%s", usage);
    }
    if (argc - optind < 2 || !options.protocol || !options.connections || !options.pipeline ||
        options.keys > 9 * FIRST_KEY)
        errx(2, "%s", usage);
    options.address = argv[optind];
    return argv + optind + 1;
}

int main(int argc, char **argv)
{
    static struct connection *connections;
    make_patterns(read_options(argc, argv));
    poller = epoll_create1(0);
    connections = buffer_must(calloc(options.connections, sizeof *connections));
    for (size_t c = 0; c < options.connections; c++) {
        for (size_t i = 0; i < options.pipeline; i++)
            buffer_append(&connections[c].batch, request.text.data, request.text.end);
        if (!options.reconnect)
            open_connection(&connections[c]);
    }

    if (!options.jobs)
        run(connections, options.seconds / 10, UINT64_MAX);
    clock_t cpu = clock();
    double seconds = options.jobs ? run(connections, INFINITY, options.jobs)
                                  : run(connections, options.seconds, UINT64_MAX);
    printf("{\"jobs\": %" PRIu64 ", \"seconds\": %f, \"rate\": %f, \"cpu_seconds\": %f, "
           "\"p50_us\": %.1f, \"p99_us\": %.1f, \"max_us\": %.1f}\n",
           latency.count, seconds, (double)latency.count / seconds,
           (double)(clock() - cpu) / CLOCKS_PER_SEC, (double)latency_quantile(&latency, 0.5) / 1e3,
           (double)latency_quantile(&latency, 0.99) / 1e3, (double)latency.longest / 1e3);
    return 0;
}
