#include "daemon/util/redis_py.h"

#include "daemon/util/log.h"

#include <string.h>

/* The keys of Redis.response_callbacks, in redis-py 4.3 or 7.4, whose function alters a reply when
 * it is given no options. Names that no job can have are left out. */
static const char *const converted[] = {
    "asking",
    "bgrewriteaof",
    "bgsave",
    "bitcount",
    "bitpos",
    "blpop",
    "brpop",
    "bzpopmax",
    "bzpopmin",
    "copy",
    "decrby",
    "del",
    "exists",
    "expire",
    "expireat",
    "flushall",
    "flushdb",
    "geoadd",
    "geodist",
    "geohash",
    "geopos",
    "georadius",
    "georadiusbymember",
    "geosearch",
    "getbit",
    "hdel",
    "hexists",
    "hgetall",
    "hincrbyfloat",
    "hlen",
    "hmset",
    "hscan",
    "hstrlen",
    "incrby",
    "incrbyfloat",
    "lastsave",
    "linsert",
    "llen",
    "lpush",
    "lpushx",
    "lset",
    "ltrim",
    "move",
    "mset",
    "msetnx",
    "object",
    "persist",
    "pexpire",
    "pexpireat",
    "pfadd",
    "pfcount",
    "pfmerge",
    "psetex",
    "randomkey",
    "readonly",
    "readwrite",
    "rename",
    "renamenx",
    "reset",
    "rpush",
    "rpushx",
    "sadd",
    "save",
    "scan",
    "scard",
    "sdiff",
    "sdiffstore",
    "set",
    "setbit",
    "setex",
    "setnx",
    "setrange",
    "shutdown",
    "sinter",
    "sinterstore",
    "sismember",
    "slaveof",
    "smembers",
    "smove",
    "srem",
    "sscan",
    "stralgo",
    "strlen",
    "sunion",
    "sunionstore",
    "swapdb",
    "time",
    "unlink",
    "unwatch",
    "watch",
    "xack",
    "xautoclaim",
    "xclaim",
    "xdel",
    "xlen",
    "xpending",
    "xrange",
    "xread",
    "xreadgroup",
    "xrevrange",
    "xtrim",
    "zadd",
    "zcard",
    "zincrby",
    "zlexcount",
    "zmscore",
    "zrank",
    "zrem",
    "zremrangebylex",
    "zremrangebyrank",
    "zremrangebyscore",
    "zrevrank",
    "zscan",
    "zscore",
};

static bool is_converted(const char *job)
{
    for (size_t i = 0; i < sizeof converted / sizeof *converted; i++)
        if (strcasecmp(job, converted[i]) == 0)
            return true;
    return false;
}

/* These reply as their namesakes in Redis do. */
static bool is_table_command(const struct conf *conf, const char *job)
{
    return conf->table_count && (strcasecmp(job, "exists") == 0 || strcasecmp(job, "hgetall") == 0);
}

static bool is_offered_over_resp(const struct conf *conf, const char *job)
{
    for (const struct conf_pool *pool = conf->pools; pool < conf->pools + conf->pool_count; pool++)
        if (pool->protocol == CONF_PROTOCOL_RESP && conf_pool_offers(pool, job))
            return true;
    return false;
}

void redis_py_warn_of_name(const struct conf *conf, const char *job)
{
    if (is_converted(job) && !is_table_command(conf, job) && is_offered_over_resp(conf, job))
        log_print(LOG_WARNING,
                  "the job \"%s\" is named like a Redis command, so redis-py will misread its "
                  "replies; give it another name, such as \"app.%s\"",
                  job, job);
}
