/* gearman_worker PORT KEYS: serves the function "lookup". It asks for its next job in the write
 * that answers the last, which saves a system call over libgearman. */
#include "tests/bench/dial.h"
#include "tests/bench/gearman.h"
#include "tests/bench/keys.h"

#include <unistd.h>

enum { VALUE_SIZE = 32, READ_SIZE = 4096 };

static const char *const no_arguments[] = {NULL};
static char (*values)[VALUE_SIZE];
static size_t value_count;

/* The packet holds a handle, the function's name and the key. */
static void answer(struct buffer *out, const struct gearman_packet *job)
{
    char key[KEY_DIGITS + 1] = "";
    memcpy(key, job->data + job->size - KEY_DIGITS, KEY_DIGITS);
    size_t index = strtoul(key, NULL, 10) - FIRST_KEY;
    const char *arguments[] = {job->data, index < value_count ? values[index] : "", NULL};
    gearman_write(out, GEARMAN_WORK_COMPLETE, arguments);
}

int main(int argc, char **argv)
{
    if (argc != 3)
        errx(2, "usage: gearman_worker PORT KEYS");
    value_count = strtoul(argv[2], NULL, 10);
    values = buffer_must(calloc(value_count, VALUE_SIZE));
    for (size_t i = 0; i < value_count; i++)
        snprintf(values[i], VALUE_SIZE, "value-%zu", FIRST_KEY + i);

    int fd = dial(argv[1]);
    struct buffer in = {0}, out = {0};
    gearman_write(&out, GEARMAN_CAN_DO, (const char *[]){"lookup", NULL});
    gearman_write(&out, GEARMAN_GRAB_JOB, no_arguments);
    for (;;) {
        if (buffer_size(&out) && write(fd, out.data, out.end) != (ssize_t)out.end)
            err(1, "write");
        buffer_truncate(&out, 0);
        ssize_t got = read(fd, buffer_reserve(&in, READ_SIZE), READ_SIZE);
        if (got <= 0)
            return 0;
        buffer_commit(&in, (size_t)got);

        struct gearman_packet packet;
        for (size_t length; (length = gearman_read(buffer_bytes(&in), buffer_size(&in), &packet));
             buffer_consume(&in, length)) {
            if (packet.type == GEARMAN_JOB_ASSIGN)
                answer(&out, &packet);
            bool idle = packet.type == GEARMAN_NO_JOB;
            gearman_write(&out, idle ? GEARMAN_PRE_SLEEP : GEARMAN_GRAB_JOB, no_arguments);
        }
    }
}
