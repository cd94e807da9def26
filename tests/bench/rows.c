/* rows FORMAT COUNT: prints the same seeded rows as a table's file, or as the commands that load
 * them into Redis. Keys come in a scattered order, and the name of each row is "value-KEY". */
#include "ipc/resp_write.h"
#include "tests/bench/keys.h"
#include "tests/bench/random.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>

struct row {
    char id[24], city[24], score[24], name[32];
};

static struct buffer out;

static void command(const char *const *words, size_t count)
{
    struct resp_writer writer = {.out = &out};
    resp_write_array(&writer, count);
    for (size_t i = 0; i < count; i++)
        resp_write_text(&writer, words[i]);
}

static void csv(const struct row *row)
{
    buffer_printf(&out, "%s,%s,%s,%s\n", row->id, row->city, row->score, row->name);
}

static void quoted_csv(const struct row *row)
{
    buffer_printf(&out, "\"%s\",\"%s\",\"%s\",\"%s\"\r\n", row->id, row->city, row->score,
                  row->name);
}

static void tsv(const struct row *row)
{
    buffer_printf(&out, "%s\t%s\t%s\t%s\n", row->id, row->city, row->score, row->name);
}

static void json(struct buffer *to, const struct row *row)
{
    buffer_printf(to, "{\"id\":\"%s\",\"city\":\"%s\",\"score\":\"%s\",\"name\":\"%s\"}", row->id,
                  row->city, row->score, row->name);
}

static void jsonl(const struct row *row)
{
    json(&out, row);
    buffer_append(&out, "\n", 1);
}

/* The key K stands for the range from 100 K to 100 K + 99. */
static void ranges(const struct row *row)
{
    buffer_printf(&out, "%s00,%s99,%s\n", row->id, row->id, row->name);
}

static void keys(const struct row *row)
{
    buffer_printf(&out, "%s\n", row->id);
}

static void redis_hashes(const struct row *row)
{
    char key[32];
    snprintf(key, sizeof key, "t:%s", row->id);
    command(
        (const char *[]){"HSET", key, "city", row->city, "score", row->score, "name", row->name},
        8);
}

static void redis_strings(const struct row *row)
{
    static struct buffer value;
    char key[32];
    snprintf(key, sizeof key, "t:%s", row->id);
    buffer_truncate(&value, 0);
    json(&value, row);
    buffer_append(&value, "", 1);
    command((const char *[]){"SET", key, value.data}, 3);
}

static void redis_ranges(const struct row *row)
{
    char last[32];
    snprintf(last, sizeof last, "%s99", row->id);
    command((const char *[]){"ZADD", "r", last, row->name}, 4);
}

static const struct format {
    const char *name, *header;
    void (*write)(const struct row *row);
} formats[] = {
    {"csv", "id,city,score,name\n", csv},
    {"quoted.csv", "id,city,score,name\r\n", quoted_csv},
    {"tsv", "id\tcity\tscore\tname\n", tsv},
    {"jsonl", "", jsonl},
    {"ranges.csv", "first,last,name\n", ranges},
    {"keys", "", keys},
    {"hashes.resp", "", redis_hashes},
    {"strings.resp", "", redis_strings},
    {"ranges.resp", "", redis_ranges},
};

static void write_rows(const struct format *format, size_t count)
{
    const size_t stride = 2654435761; /* a prime above any count, so each key comes once */
    uint64_t seed = 1;
    fputs(format->header, stdout);
    for (size_t i = 0; i < count; i++) {
        struct row row = {0};
        size_t key = FIRST_KEY + i * stride % count;
        snprintf(row.id, sizeof row.id, "%zu", key);
        for (size_t letters = 8 + random_below(&seed, 13); letters--;)
            row.city[letters] = (char)('a' + random_below(&seed, 26));
        snprintf(row.score, sizeof row.score, "%u", (unsigned)random_below(&seed, 10000000));
        snprintf(row.name, sizeof row.name, "value-%zu", key);
        format->write(&row);
        fwrite(out.data, 1, out.end, stdout);
        buffer_truncate(&out, 0);
    }
}

int main(int argc, char **argv)
{
    for (size_t i = 0; argc == 3 && i < sizeof formats / sizeof *formats; i++)
        if (strcmp(formats[i].name, argv[1]) == 0) {
            write_rows(&formats[i], strtoul(argv[2], NULL, 10));
            return fflush(stdout) || ferror(stdout);
        }
    errx(2, "usage: rows FORMAT COUNT");
}
