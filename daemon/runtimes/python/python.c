/* [python:] sections are built by the extension in extension/, inside the user's interpreter. */
#include "daemon/runtimes/interpreter.h"
#include "daemon/runtimes/runtimes.h"

bool python_build_all(const struct conf *conf)
{
    return interpreter_build(conf, "python", conf->pythons, conf->python_count);
}
