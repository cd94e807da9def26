/* [python:] sections are built by the extension in extension/, inside the user's interpreter. */
#include "daemon/runtimes/http/warm_up.h"
#include "daemon/runtimes/interpreter.h"
#include "daemon/runtimes/runtimes.h"

bool python_build_all(const struct conf *conf)
{
    if (!interpreter_build(conf, "python", conf->pythons, conf->python_count))
        return false;
    /* What an application makes at its first request becomes part of the dataset. */
    for (size_t i = 0; i < conf->python_count; i++)
        for (char **url = conf->pythons[i].warm_up; url && *url; url++)
            if (!warm_up_request(conf, &conf->pythons[i], *url))
                return false;
    return true;
}
