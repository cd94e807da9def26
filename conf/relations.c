#include "conf/relations.h"

#include "conf/cpus.h"
#include "conf/settings.h"

#include <fnmatch.h>
#include <string.h>
#include <sys/stat.h>

static unsigned later(unsigned a, unsigned b)
{
    return a > b ? a : b;
}

static void check_buffer(struct conf *conf, const char *key, uint64_t size)
{
    if (conf->max_client_buffer >= size)
        return;
    unsigned line = 0;
    for (size_t i = 0; i < conf->store->section_count && !line; i++)
        if (strcmp(conf->store->sections[i].title, "[daemon]") == 0)
            line = store_line_of(conf, conf->store->sections[i].line, "max_client_buffer");
    store_error(conf, line, "\"max_client_buffer\" is below \"%s\"; raise it, or lower \"%s\"", key,
                key);
}

/* Splits the key at its commas. Text that cannot be a list of columns, because an item is empty or
 * there are too many, is taken as the name of a single column. */
static char **split_key(struct conf *conf, char *key)
{
    char **names = store_alloc(conf, (CONF_MAX_KEY_COLUMNS + 1) * sizeof *names);
    char *rest = store_printf(conf, "%s", key);
    size_t count = 0;
    while (rest && count < CONF_MAX_KEY_COLUMNS && rest[strspn(rest, " \t")] != ',' &&
           rest[strspn(rest, " \t")])
        names[count++] = strsep(&rest, ",");
    for (size_t i = 1; i < count; i++)
        names[i] += strspn(names[i], " \t");
    if (rest) {
        names[0] = key;
        names[1] = NULL;
    }
    return names;
}

static void check_one_of(struct conf *conf, const struct conf_table *table, const char *one,
                         const char *other)
{
    unsigned first = store_line_of(conf, table->line, one);
    unsigned second = store_line_of(conf, table->line, other);
    if (!first && !second)
        store_error(conf, table->line, "[table:%s] needs \"%s\" or \"%s\"", table->name, one,
                    other);
    if (first && second)
        store_error(conf, later(first, second), "[table:%s] has both \"%s\" and \"%s\"; keep one",
                    table->name, one, other);
}

static void settle_table(struct conf *conf, struct conf_table *table)
{
    check_one_of(conf, table, "file", "command");
    check_one_of(conf, table, "key", "range");
    if (table->command)
        table->file = store_printf(conf, "the output of %s", table->command[0]);
    if (table->key)
        table->key_columns = split_key(conf, table->key);
    table->may_become_empty = !table->min_rows && store_line_of(conf, table->line, "min_rows");
    unsigned range = store_line_of(conf, table->line, "range");
    if (table->range && table->range[1] && table->range[2])
        store_error(conf, range, "\"range\" takes two columns, or one that holds both ends");
    if (range && table->key_format == CONF_KEY_NOCASE)
        store_error(conf, store_line_of(conf, table->line, "key_format"),
                    "\"key_format\" cannot be nocase in a table of ranges");
}

static bool are_one_command(char *const *one, char *const *other)
{
    while (*one && *other && strcmp(*one, *other) == 0)
        one++, other++;
    return !*one && !*other;
}

/* A daemon runs one interpreter, so the section that names it does so for all. */
static void settle_interpreter(struct conf *conf, struct conf_plugin *sections, size_t count,
                               char **usual)
{
    char **interpreter = NULL, *ini = NULL;
    for (const struct conf_plugin *section = sections; section < sections + count; section++) {
        if (interpreter && section->interpreter &&
            !are_one_command(interpreter, section->interpreter))
            store_error(conf, store_line_of(conf, section->line, "interpreter"),
                        "an earlier section names another interpreter, and a daemon has only one");
        if (ini && section->ini && strcmp(ini, section->ini) != 0)
            store_error(conf, store_line_of(conf, section->line, "ini"),
                        "an earlier section names another php.ini, and a daemon has only one");
        interpreter = interpreter ?: section->interpreter;
        ini = ini ?: section->ini;
    }
    for (size_t i = 0; i < count; i++) {
        sections[i].interpreter = interpreter ?: usual;
        sections[i].ini = ini;
    }
}

static void settle_interpreters(struct conf *conf)
{
    static char *python[] = {"python3", NULL}, *php[] = {"php", NULL};
    settle_interpreter(conf, conf->pythons, conf->python_count, python);
    settle_interpreter(conf, conf->phps, conf->php_count, php);
    if (conf->python_count && conf->php_count)
        store_error(conf, later(conf->pythons->line, conf->phps->line),
                    "a daemon has only one interpreter; move [python:%s] or [php:%s] to another",
                    conf->pythons->name, conf->phps->name);
}

static const char *source_hint(struct conf *conf, const struct conf_plugin *section)
{
    static const char *const keys[] = {"script", "module", "wsgi"};
    const char *hint = NULL;
    for (size_t i = 0; !hint && i < sizeof keys / sizeof *keys; i++)
        hint = store_misspelling_hint(conf, section, keys[i]);
    return hint ?: "";
}

static void check_pythons(struct conf *conf)
{
    for (size_t i = 0; i < conf->python_count; i++) {
        const struct conf_plugin *section = &conf->pythons[i];
        unsigned script = store_line_of(conf, section->line, "script");
        unsigned module = store_line_of(conf, section->line, "module");
        unsigned wsgi = store_line_of(conf, section->line, "wsgi");
        if (!!script + !!module + !!wsgi != 1)
            store_error(conf, later(later(section->line, wsgi), later(script, module)),
                        "[python:%s] needs one of \"script\", \"module\" and \"wsgi\"%s",
                        section->name, script || module || wsgi ? "" : source_hint(conf, section));
        if (section->warm_up && !wsgi)
            store_error(conf, store_line_of(conf, section->line, "warm_up"),
                        "\"warm_up\" is for an application, which \"wsgi\" names");
        if (section->module &&
            (strchr(section->module, '/') || !fnmatch("*.py", section->module, 0)))
            store_error(
                conf, module,
                "\"module\" takes a name such as package.jobs; a file is named by \"script\"");
    }
}

static bool is_php(const struct conf *conf, const char *name)
{
    for (size_t i = 0; i < conf->php_count; i++)
        if (strcasecmp(conf->phps[i].name, name) == 0)
            return true;
    return false;
}

/* Any PHP section counts here, since only the build can tell whether its script is an application.
 */
static bool has_application(const struct conf *conf, const char *name)
{
    for (size_t i = 0; i < conf->python_count; i++)
        if (conf->pythons[i].wsgi && strcasecmp(conf->pythons[i].name, name) == 0)
            return true;
    return is_php(conf, name);
}

static void settle_application(struct conf *conf, struct conf_pool *pool)
{
    /* PHP code expects that nothing outlives a request. */
    if (pool->application && is_php(conf, pool->application) &&
        !store_line_of(conf, pool->line, "max_jobs"))
        pool->max_jobs = 1;
    if (pool->application && !has_application(conf, pool->application))
        store_error(conf, store_line_of(conf, pool->line, "application"),
                    "there is no application \"%s\"; that is the name of a section with \"wsgi\", "
                    "or of a [php:NAME]",
                    pool->application);
    if (pool->script_name && !pool->application)
        store_error(conf, store_line_of(conf, pool->line, "script_name"),
                    "\"script_name\" is for a pool with an \"application\"");
}

static void settle_protocol(struct conf *conf, struct conf_pool *pool)
{
    static const char *const for_http[] = {"application", "token_file",     "trusted_proxies",
                                           "access_log",  "client_timeout", "keep_alive"};
    if (pool->application && !store_line_of(conf, pool->line, "protocol"))
        pool->protocol = CONF_PROTOCOL_HTTP;
    bool is_http = pool->protocol == CONF_PROTOCOL_HTTP;
    for (size_t i = 0; i < sizeof for_http / sizeof *for_http && !is_http; i++)
        if (store_line_of(conf, pool->line, for_http[i]))
            store_error(conf, store_line_of(conf, pool->line, for_http[i]),
                        "\"%s\" is for a pool with \"protocol = http\"", for_http[i]);
    if (!pool->listen || !conf_is_tcp(pool->listen))
        return;
    unsigned line = store_line_of(conf, pool->line, "listen");
    if (!is_http)
        store_error(conf, line,
                    "\"listen\" must be the path of a Unix socket, not \"%s\"; only a pool with "
                    "\"application\" or \"protocol = http\" can have a port",
                    pool->listen);
    else if (!pool->application && !store_line_of(conf, pool->line, "token_file"))
        store_error(conf, line, "[pool:%s] serves jobs on TCP, and so needs a \"token_file\"",
                    pool->name);
}

static void settle_workers(struct conf *conf, struct conf_pool *pool, unsigned cpus)
{
    unsigned fixed = store_line_of(conf, pool->line, "workers");
    unsigned min = store_line_of(conf, pool->line, "min_workers");
    unsigned max = store_line_of(conf, pool->line, "max_workers");
    if (!fixed && !max)
        pool->max_workers = pool->min_workers > cpus ? pool->min_workers : cpus;
    if (!min)
        pool->min_workers = max ? 1 : pool->max_workers;

    if (fixed && (min || max))
        store_error(conf, later(fixed, later(min, max)),
                    "[pool:%s] has both \"workers\" and \"%s\"; keep one", pool->name,
                    min ? "min_workers" : "max_workers");
    else if (pool->max_workers && pool->min_workers > pool->max_workers)
        store_error(conf, later(min, max), "\"min_workers\" (%u) is above \"max_workers\" (%u)",
                    pool->min_workers, pool->max_workers);
}

/* Returns a text that is the same for every spelling of a socket's path: the device and inode of
 * the last part of it that exists, and then the part that is yet to be made. */
static char *socket_identity(struct conf *conf, const char *path)
{
    if (conf_is_tcp(path))
        return store_printf(conf, "%s", path);
    char *known = store_alloc(conf, strlen(path) + 2), *end = known;
    char *rest = store_copy(conf, path, strlen(path));
    struct stat folder = {0}, status;
    char *missing = NULL; /* where in `known` the part that does not exist begins */
    stat("/", &folder);
    for (char *name; (name = strsep(&rest, "/"));) {
        if (!*name || strcmp(name, ".") == 0)
            continue;
        if (missing && strcmp(name, "..") == 0) {
            *(end = strrchr(known, '/')) = 0;
            missing = end == missing ? NULL : missing;
            continue;
        }
        char *start = end;
        end = stpcpy(stpcpy(end, "/"), name);
        if (!missing && stat(known, &status) == 0)
            folder = status;
        else if (!missing)
            missing = start;
    }
    return store_printf(conf, "%ju:%ju%s", (uintmax_t)folder.st_dev, (uintmax_t)folder.st_ino,
                        missing ? missing : "");
}

static void check_sockets(struct conf *conf)
{
    const char *control = conf->control ? socket_identity(conf, conf->control) : "";
    const char *metrics = conf->metrics ? socket_identity(conf, conf->metrics) : "";
    if (*metrics && strcmp(metrics, control) == 0)
        store_error(conf, 0, "\"metrics\" and \"control\" name the same socket");
    char **sockets = store_alloc(conf, (conf->pool_count + 1) * sizeof *sockets);
    for (size_t i = 0; i < conf->pool_count; i++) {
        const struct conf_pool *pool = &conf->pools[i];
        if (!pool->listen)
            continue;
        sockets[i] = socket_identity(conf, pool->listen);
        const char *owner = strcmp(sockets[i], control) == 0   ? "\"control\""
                            : strcmp(sockets[i], metrics) == 0 ? "\"metrics\""
                                                               : NULL;
        for (size_t j = 0; j < i && !owner; j++)
            if (sockets[j] && strcmp(sockets[i], sockets[j]) == 0)
                owner = store_printf(conf, "[pool:%s]", conf->pools[j].name);
        if (owner)
            store_error(conf, store_line_of(conf, pool->line, "listen"),
                        "%s is already the socket of %s", pool->listen, owner);
    }
}

/* A sandboxed pool cannot start a program. It is an error if its `jobs` list names one. Without
 * such a list the pool leaves the program out, and then some other pool must offer it. */
static void check_sandboxes(struct conf *conf, const struct conf_program *program)
{
    bool can_run = false;
    for (size_t i = 0; i < conf->pool_count; i++)
        can_run |= conf->pools[i].sandbox != CONF_SANDBOX_YES &&
                   conf_pool_offers(&conf->pools[i], program->name);
    for (size_t i = 0; i < conf->pool_count; i++) {
        const struct conf_pool *pool = &conf->pools[i];
        if (pool->sandbox == CONF_SANDBOX_YES && conf_pool_offers(pool, program->name) &&
            (pool->jobs || !can_run))
            store_error(conf, store_line_of(conf, pool->line, "sandbox"),
                        "the sandbox of [pool:%s] forbids starting [program:%s]; leave it out of "
                        "\"jobs\", and run it in a pool with no sandbox",
                        pool->name, program->name);
    }
}

/* Whoever lists what jobs may read expects the rest to be closed to them. */
static void check_sandbox_settings(struct conf *conf, const struct conf_pool *pool)
{
    if (!pool->sandbox && (conf_sandbox_has_files(pool) || pool->sandbox_allow))
        store_error(conf, pool->line,
                    "[pool:%s] adjusts a sandbox that it does not have; add \"sandbox = yes\"",
                    pool->name);
}

void relations_settle(struct conf *conf)
{
    check_buffer(conf, "max_request", conf->max_request);
    check_buffer(conf, "max_reply", conf->max_reply);
    for (size_t i = 0; i < conf->table_count; i++)
        settle_table(conf, &conf->tables[i]);
    check_pythons(conf);
    settle_interpreters(conf);
    unsigned cpus = cpus_usable(SETTINGS_MAX_WORKERS);
    for (size_t i = 0; i < conf->pool_count; i++) {
        settle_workers(conf, &conf->pools[i], cpus);
        settle_protocol(conf, &conf->pools[i]);
        check_sandbox_settings(conf, &conf->pools[i]);
        settle_application(conf, &conf->pools[i]);
    }
    check_sockets(conf);
    for (size_t i = 0; i < conf->program_count; i++)
        check_sandboxes(conf, &conf->programs[i]);
}

void relations_check_complete(struct conf *conf)
{
    if (!conf->pool_count)
        store_error(conf, 1, "there is no pool; add a [pool:NAME] section with \"listen\"");
#define OR_HAS(kind, type, array, count) || conf->count
    if (!(false CONF_RUNTIMES(OR_HAS)))
        store_error(conf, 1,
                    "there is no source of jobs; add one of " SETTINGS_RUNTIME_TITLES
                    "with what the pools are to serve");
}
