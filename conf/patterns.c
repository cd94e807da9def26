/* The lists of names that `jobs` and `allow_threads` give. */
#include "conf/conf.h"

#include <fnmatch.h>

bool conf_patterns_match(char *const *patterns, const char *name)
{
    for (; patterns && *patterns; patterns++)
        if (fnmatch(*patterns, name, FNM_CASEFOLD) == 0)
            return true;
    return false;
}

bool conf_pool_offers(const struct conf_pool *pool, const char *job)
{
    return !pool->jobs || conf_patterns_match(pool->jobs, job);
}
