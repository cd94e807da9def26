/* Any bytes give either errors that each name the file, or a configuration that can be served. */
#include "conf/conf.h"

#include <assert.h>
#include <string.h>
#include <sys/un.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static void check_usable(const struct conf *conf)
{
    assert(conf->pool_count > 0);
    assert(conf->max_client_buffer >= conf->max_request);
    assert(conf->max_client_buffer >= conf->max_reply);
    for (const struct conf_pool *pool = conf->pools; pool < conf->pools + conf->pool_count;
         pool++) {
        assert(*pool->listen == '/' &&
               strlen(pool->listen) < sizeof((struct sockaddr_un){0}).sun_path);
        assert(pool->max_workers >= 1 && pool->min_workers <= pool->max_workers);
    }
    for (size_t i = 0; i < conf->table_count; i++)
        assert(*conf->tables[i].file == '/' && !conf->tables[i].key != !conf->tables[i].range);
    for (size_t i = 0; i < conf->program_count; i++)
        assert(*conf->programs[i].command[0]);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct conf *conf = conf_parse("/nowhere/f.ini", (const char *)bytes, size);
    if (!conf->errors)
        check_usable(conf);
    for (char **error = conf->errors; error && *error; error++)
        assert(strncmp(*error, "/nowhere/f.ini:", 15) == 0 && !strchr(*error, '\n'));
    conf_free(conf);
    return 0;
}
