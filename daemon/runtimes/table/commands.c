/* The jobs that look rows up, with the names and replies of their Redis namesakes. */
#include "daemon/runtimes/job.h"
#include "daemon/runtimes/table/load.h"
#include "daemon/runtimes/table/lookup.h"
#include "daemon/runtimes/table/render.h"

/* How many keys ahead a job with many of them fetches rows, and twice as far their slots. */
enum { LOOKAHEAD = 8 };

struct command {
    const char *name, *usage;
    size_t least, most; /* arguments */
    void (*run)(struct job *job);
};

struct target {
    const struct table *table;
    struct resp_string key;
    const struct table_row *row;
};

/* Takes TABLE:KEY apart. */
static bool aim(struct resp_string word, struct target *target)
{
    const char *colon = memchr(word.bytes, ':', word.size);
    if (!colon)
        return false;
    target->table = table_named(text_between(word.bytes, colon));
    target->key = text_between(colon + 1, word.bytes + word.size);
    return target->table != NULL;
}

static void fail_table(struct job *job, struct resp_string word)
{
    struct buffer names = {0};
    for (size_t i = 0; i < table_count(); i++)
        buffer_printf(&names, "%s%s", i ? ", " : "", table_at(i)->conf->name);
    const char *colon = memchr(word.bytes, ':', word.size);
    if (colon)
        job_fail(job, "unknown table \"%.*s\"; the tables are %s",
                 TEXT_SHOWN(text_between(word.bytes, colon)), names.data);
    else
        job_fail(job, "\"%.*s\" names no table; write TABLE:KEY, with one of %s", TEXT_SHOWN(word),
                 names.data);
    buffer_free(&names);
}

static bool fail_key(struct job *job, const struct target *target, const char *error)
{
    job_fail(job, "bad key \"%.*s\" for table %s: %s", TEXT_SHOWN(target->key),
             target->table->conf->name, error);
    return false;
}

static void prefetch(const struct job *job, size_t argument, bool row)
{
    struct target target;
    if (argument >= job->arg_count || !aim(job->args[argument], &target) ||
        target.table->conf->range)
        return;
    TEXT_SCRATCH(scratch);
    if (!keys_read(&target.table->keys, &target.key, &scratch))
        keys_prefetch(&target.table->keys, target.key, row);
}

/* Like find_column, fails the job when it returns false. A missing row is no failure. */
static bool find_row(struct job *job, size_t argument, struct target *target)
{
    const char *error;
    if (!aim(job->args[argument], target)) {
        fail_table(job, job->args[argument]);
        return false;
    }
    target->row = table_lookup(target->table, target->key, &error);
    return !error || fail_key(job, target, error);
}

/* For a job whose arguments are all keys, taken in order. */
static bool find_next_row(struct job *job, size_t argument, struct target *target)
{
    for (size_t i = 1; argument == 0 && i < 2 * LOOKAHEAD; i++)
        prefetch(job, i, false);
    prefetch(job, argument + 2 * LOOKAHEAD, false);
    prefetch(job, argument + LOOKAHEAD, true);
    return find_row(job, argument, target);
}

static bool find_column(struct job *job, const struct table *table, struct resp_string name,
                        size_t *column)
{
    if (table_find_column(table, name, column))
        return true;
    struct buffer names = {0};
    columns_describe(&table->columns, &names);
    job_fail(job, "unknown column \"%.*s\" in table %s; the columns are %s", TEXT_SHOWN(name),
             table->conf->name, names.data);
    buffer_free(&names);
    return false;
}

static void reply_text(struct job *job, struct resp_string text)
{
    if (text.bytes)
        resp_write_string(&job->reply, text.bytes, text.size);
    else
        resp_write_null(&job->reply);
}

static void reply_row(struct job *job, const struct table *table, const struct table_row *row)
{
    static struct buffer json;
    buffer_truncate(&json, 0);
    if (row)
        render_row(&json, &table->columns, row);
    reply_text(job, (struct resp_string){row ? json.data : NULL, json.end});
}

static void run_get(struct job *job)
{
    struct target target;
    if (find_row(job, 0, &target))
        reply_row(job, target.table, target.row);
}

static void run_mget(struct job *job)
{
    struct target target;
    resp_write_array(&job->reply, job->arg_count);
    for (size_t i = 0;
         i < job->arg_count && !job->reply.overflowed && find_next_row(job, i, &target); i++)
        reply_row(job, target.table, target.row);
}

static void run_exists(struct job *job)
{
    struct target target;
    int64_t count = 0;
    for (size_t i = 0; i < job->arg_count; i++) {
        if (!find_next_row(job, i, &target))
            return;
        count += target.row != NULL;
    }
    resp_write_int(&job->reply, count);
}

static void run_hget(struct job *job)
{
    struct target target;
    if (!find_row(job, 0, &target))
        return;
    for (size_t i = 1, column;
         i < job->arg_count && find_column(job, target.table, job->args[i], &column); i++)
        reply_text(job, target.row ? table_cell(target.table, target.row, column)
                                   : (struct resp_string){0});
}

static void run_hmget(struct job *job)
{
    resp_write_array(&job->reply, job->arg_count - 1);
    run_hget(job);
}

static void run_hgetall(struct job *job)
{
    struct target target;
    if (!find_row(job, 0, &target))
        return;
    const struct columns *columns = &target.table->columns;
    size_t count = target.row ? render_member_count(columns, target.row) : 0;
    resp_write_map(&job->reply, count);
    for (size_t i = 0; i < count; i++) {
        struct member member = render_member(columns, target.row, i);
        reply_text(job, member.column->name);
        reply_text(job, member.kind == ROW_NULL ? (struct resp_string){0} : member.value);
    }
}

static void run_rows(struct job *job)
{
    struct target target;
    if (!find_row(job, 0, &target))
        return;
    struct buffer found = {0};
    const char *error;
    table_lookup_all(target.table, target.key, &found, &error);
    const struct table_row **rows = (const struct table_row **)buffer_bytes(&found);
    size_t count = buffer_size(&found) / sizeof(void *);
    resp_write_array(&job->reply, count);
    for (size_t i = 0; i < count && !job->reply.overflowed; i++)
        reply_row(job, target.table, rows[i]);
    buffer_free(&found);
}

static const struct command COMMANDS[] = {
    {"GET", "TABLE:KEY", 1, 1, run_get},
    {"MGET", "TABLE:KEY...", 1, SIZE_MAX, run_mget},
    {"HGET", "TABLE:KEY COLUMN", 2, 2, run_hget},
    {"HMGET", "TABLE:KEY COLUMN...", 2, SIZE_MAX, run_hmget},
    {"HGETALL", "TABLE:KEY", 1, 1, run_hgetall},
    {"EXISTS", "TABLE:KEY...", 1, SIZE_MAX, run_exists},
    {"ROWS", "TABLE:KEY", 1, 1, run_rows},
};

static void run(struct job *job, void *context)
{
    const struct command *command = context;
    if (job->arg_count < command->least || job->arg_count > command->most)
        job_fail(job, "wrong number of arguments; usage: %s %s", command->name, command->usage);
    else
        command->run(job);
}

bool table_register_jobs(void)
{
    for (size_t i = 0; i < sizeof COMMANDS / sizeof *COMMANDS; i++)
        if (!job_register(&(struct job_type){.name = COMMANDS[i].name,
                                             .run = run,
                                             .context = (void *)&COMMANDS[i],
                                             .instant = true}))
            return false;
    return true;
}
