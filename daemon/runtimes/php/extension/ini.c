#include "daemon/runtimes/php/extension/ini.h"

#include "daemon/runtimes/php/extension/api.h"

#pragma GCC visibility push(default)
#include <php_ini.h>
#include <zend_ini_scanner.h>
/* Older headers leave these out. */
extern char *php_ini_opened_path, *php_ini_scanned_files; /* NOLINT(*-redundant-declaration) */
#pragma GCC visibility pop

/* The settings that the `php` command overrides, each with the value that it gets if no ini file
 * sets it. register_argc_argv would make a query string into the arguments of a command line. */
static const struct {
    const char *name, *usual;
} overridden[] = {
    {"max_execution_time", "30"}, {"max_input_time", "-1"}, {"output_buffering", "0"},
    {"implicit_flush", "0"},      {"html_errors", "1"},     {"register_argc_argv", "0"},
};

static void note_entry(zval *name, zval *value, zval *offset, int kind, void *entries)
{
    (void)offset;
    if (kind == ZEND_INI_PARSER_ENTRY && value) {
        Z_TRY_ADDREF_P(value);
        zend_hash_update(entries, Z_STR_P(name), value);
    }
}

static void read_file(const char *path, HashTable *entries)
{
    zend_file_handle file;
    zend_stream_init_filename(&file, path);
    file.handle.fp = fopen(path, "re");
    file.type = ZEND_HANDLE_FP;
    if (file.handle.fp)
        zend_parse_ini_file(&file, false, ZEND_INI_SCANNER_NORMAL, note_entry, entries);
    zend_destroy_file_handle(&file);
}

static void read_files(HashTable *entries)
{
    if (php_ini_opened_path)
        read_file(php_ini_opened_path, entries);
    char *list = estrdup(php_ini_scanned_files ?: ""), *rest = list;
    for (char *path; (path = strsep(&rest, "\n")) && *path;) {
        if (path[strlen(path) - 1] == ',')
            path[strlen(path) - 1] = '\0';
        read_file(path, entries);
    }
    efree(list);
}

/* Whether the user has given the setting with -d. The `php` command puts its own value into
 * ini_entries first, so the name then stands there twice. */
static bool is_on_command_line(const char *name)
{
    const char *first = strstr(sapi_module.ini_entries ?: "", name);
    return first && strstr(first + 1, name);
}

void ini_restore_web_settings(void)
{
    HashTable *entries = zend_new_array(0);
    read_files(entries);
    for (size_t i = 0; i < sizeof overridden / sizeof *overridden; i++) {
        if (is_on_command_line(overridden[i].name))
            continue;
        zend_string *name = zend_string_init(overridden[i].name, strlen(overridden[i].name), true);
        zval *found = zend_hash_find(entries, name);
        zend_string *value =
            found ? zval_get_string(found)
                  : zend_string_init(overridden[i].usual, strlen(overridden[i].usual), false);
        /* At this stage, max_execution_time starts no timer. */
        zend_alter_ini_entry_ex(name, value, ZEND_INI_SYSTEM, ZEND_INI_STAGE_STARTUP, true);
        zend_string_release(value);
        zend_string_release(name);
    }
    zend_array_release(entries);
}
