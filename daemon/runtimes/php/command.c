#include "daemon/runtimes/php/command.h"

#include "daemon/runtimes/interpreter_command.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Every PHP, however old, can run this. */
static const char probe[] =
    "echo '" INTERPRETER_COMMAND_MARK "', PHP_VERSION_ID < 80200 ? 'is PHP ' . PHP_VERSION"
    " : (PHP_ZTS ? 'is a thread-safe build' : (PHP_DEBUG ? 'is a debug build'"
    " : PHP_MAJOR_VERSION . '.' . PHP_MINOR_VERSION)), \"\\n\";";

static struct interpreter_command command_of(const struct conf *conf)
{
    return (struct interpreter_command){conf, conf->phps, "php", "PHP"};
}

/* Stores the extension's path in `path`, which has PATH_MAX bytes. */
static const char *find_extension(const struct conf *conf, const char *files, char *path)
{
    struct interpreter_command command = command_of(conf);
    char version[64];
    const char *fault = interpreter_command_probe(
        &command, (const char *const[]){"-r", probe, NULL}, version, sizeof version);
    if (fault)
        return fault;
    if (strncmp(version, "is ", 3) == 0)
        return interpreter_command_blame(
            &command,
            "%s; brood needs an ordinary build of PHP 8.2 or later. Name one with \"interpreter\"",
            version);
    snprintf(path, PATH_MAX, "%s/php/%s/brood.so", files, version);
    if (access(path, R_OK) == 0)
        return NULL;
    return interpreter_command_blame(
        &command,
        "is PHP %s, and brood's extension for that version, %s, is missing. Install the package "
        "php%s-brood, or run `make install PHP_CONFIG=php-config%s` in brood's source, naming the "
        "php-config of this PHP",
        version, path, version, version);
}

const char *php_command_check(const struct conf *conf, const char *files)
{
    char path[PATH_MAX];
    return find_extension(conf, files, path);
}

const char *php_command_exec(const struct conf *conf, const char *files)
{
    char path[PATH_MAX], extension[PATH_MAX + 16];
    const char *fault = find_extension(conf, files, path);
    if (fault)
        return fault;
    snprintf(extension, sizeof extension, "-dextension=%s", path);
    /* PHP's own allocator maps chunks of its own, which would not be frozen. The extension takes
     * this variable out again. */
    setenv("USE_ZEND_ALLOC", "0", true);

    const char *arguments[] = {
        "-c", conf->phps->ini, extension, "-ddisplay_errors=0", "-dlog_errors=1",
        "-dopcache.enable_cli=1",
        /* OPcache's clock stops when the master starts. By that clock, the build's files would
         * never be old enough to cache, and no cached file would ever be due for a check. */
        "-dopcache.file_update_protection=0", "-dopcache.revalidate_freq=0", "-r",
        "Brood\\serve();", NULL};
    struct interpreter_command command = command_of(conf);
    return interpreter_command_exec(&command, conf->phps->ini ? arguments : arguments + 2);
}
