/* Checks what a configuration names against this machine. */
#include "conf/confinement.h"
#include "conf/store.h"
#include "ipc/utf8.h"

#include <ctype.h>
#include <errno.h>
#include <grp.h>
#include <iconv.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* 0, or the errno that using the file would meet. Opening a named pipe here would use it up. */
static int probe(const char *path, int use)
{
    struct stat status;
    if (stat(path, &status) != 0 || eaccess(path, use) != 0)
        return errno;
    return S_ISDIR(status.st_mode) ? EISDIR : 0;
}

static void check_file(struct conf *conf, unsigned section, const char *key, const char *path,
                       int use)
{
    int error = path ? probe(path, use) : 0;
    if (!error)
        return;
    const char *cause =
        store_printf(conf, "cannot %s %s: %s", use == X_OK ? "run" : "read", path, strerror(error));
    store_error(conf, store_line_of(conf, section, key) ?: section, "%s",
                confinement_explain(cause));
}

char *conf_find_program(const struct conf *conf, const char *name)
{
    if (*name == '/')
        return strdup(name);
    for (const char *folder = conf_variable(conf, "PATH") ?: "/bin:/usr/bin", *end;;
         folder = end + 1) {
        char path[PATH_MAX];
        end = strchrnul(folder, ':');
        snprintf(path, sizeof path, "%s%s%.*s/%s", *folder == '/' ? "" : conf->folder,
                 *folder == '/' ? "" : "/", (int)(end - folder), folder, name);
        if (probe(path, X_OK) == 0)
            return strdup(path);
        if (!*end)
            return NULL;
    }
}

static void check_program(struct conf *conf, unsigned section, const char *key, const char *name)
{
    char *path = conf_find_program(conf, name);
    if (path) {
        check_file(conf, section, key, path, X_OK);
        free(path);
        return;
    }
    bool beside = probe(store_printf(conf, "%s/%s", conf->folder, name), F_OK) == 0;
    store_error(conf, store_line_of(conf, section, key) ?: section,
                "cannot run %s: it is not in PATH%s", name,
                beside ? store_printf(conf, "; did you mean \"./%s\"?", name) : "");
}

static void check_interpreted(struct conf *conf, const struct conf_plugin *sections, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const struct conf_plugin *section = &sections[i];
        check_file(conf, section->line, "script", section->path, R_OK);
        if (i > 0)
            continue;
        check_program(conf, section->line, "interpreter", section->interpreter[0]);
        check_file(conf, section->line, "ini", section->ini, R_OK);
    }
}

static void check_table(struct conf *conf, const struct conf_table *table)
{
    if (table->command)
        check_program(conf, table->line, "command", table->command[0]);
    else
        check_file(conf, table->line, "file", table->file, R_OK);
    unsigned line = store_line_of(conf, table->line, "encoding");
    if (!line || !table->encoding)
        return;
    iconv_t decoder = iconv_open("UTF-8", table->encoding);
    if (decoder == (iconv_t)-1)
        store_error(conf, line, "unknown encoding \"%s\"; `iconv -l` lists the known ones",
                    table->encoding);
    else
        iconv_close(decoder);
}

bool conf_find_group(const char *text, gid_t *group)
{
    const struct group *named = getgrnam(text);
    char *end;
    unsigned long long number = strtoull(text, &end, 10);
    *group = named ? named->gr_gid : (gid_t)number;
    return named || (isdigit((unsigned char)*text) && !*end && number < (gid_t)-1);
}

static void check_group(struct conf *conf, const struct conf_pool *pool)
{
    const char *group = pool->listen_group;
    gid_t number;
    if (group && !conf_find_group(group, &number))
        store_error(conf, store_line_of(conf, pool->line, "listen_group"),
                    "there is no group \"%s\"", group);
}

/* A token has the characters that can stand in a header. The space and the byte order mark that an
 * editor may put around it are not part of it. */
static void read_token(struct conf *conf, struct conf_pool *pool)
{
    enum { LONGEST = 4096 };
    char text[LONGEST + 1];
    unsigned line = store_line_of(conf, pool->line, "token_file");
    int error = probe(pool->token_file, R_OK);
    FILE *file = error ? NULL : fopen(pool->token_file, "re");
    if (!file) {
        store_error(conf, line, "cannot read %s: %s", pool->token_file, strerror(error ?: errno));
        return;
    }
    size_t size = fread(text, 1, LONGEST, file);
    fclose(file);
    text[size] = '\0';
    const char *start = text + utf8_mark_size(text, size), *end;
    for (end = start += strspn(start, " \t\r\n"); *end > ' ' && *end <= '~';)
        end++;
    if (end == start || size == LONGEST || end + strspn(end, " \t\r\n") != text + size)
        store_error(
            conf, line,
            "%s must hold one token, of ASCII with no spaces; `openssl rand -hex 32` makes one",
            pool->token_file);
    pool->token = store_copy(conf, start, (size_t)(end - start));
}

/* A file or a folder that brood writes, and creates if it is missing. */
static void check_output(struct conf *conf, const struct conf_pool *pool, const char *key,
                         const char *path, bool is_folder)
{
    int error = probe(path, W_OK);
    if (is_folder && (!error || error == EISDIR))
        error = error ? 0 : ENOTDIR;
    if (error == ENOENT)
        error = eaccess(dirname(store_printf(conf, "%s", path)), W_OK) == 0 ? 0 : errno;
    if (error)
        store_error(
            conf, store_line_of(conf, pool->line, key), "%s",
            confinement_explain(store_printf(conf, "cannot write %s: %s", path, strerror(error))));
}

static void check_pool(struct conf *conf, struct conf_pool *pool)
{
    check_group(conf, pool);
    if (pool->token_file)
        read_token(conf, pool);
    if (pool->access_log)
        check_output(conf, pool, "access_log", pool->access_log, false);
    if (pool->keep_failed)
        check_output(conf, pool, "keep_failed", pool->keep_failed, true);
}

void conf_check_files(struct conf *conf)
{
    for (size_t i = 0; i < conf->table_count; i++)
        check_table(conf, &conf->tables[i]);
    for (size_t i = 0; i < conf->module_count; i++)
        check_file(conf, conf->modules[i].line, "path", conf->modules[i].path, R_OK);
    for (size_t i = 0; i < conf->script_count; i++)
        check_file(conf, conf->scripts[i].line, "script", conf->scripts[i].path, R_OK);
    check_interpreted(conf, conf->pythons, conf->python_count);
    check_interpreted(conf, conf->phps, conf->php_count);
    for (size_t i = 0; i < conf->program_count; i++)
        if (conf->programs[i].command)
            check_program(conf, conf->programs[i].line, "command", conf->programs[i].command[0]);
    for (size_t i = 0; i < conf->pool_count; i++)
        check_pool(conf, &conf->pools[i]);
}
