#include "daemon/broker/in_force.h"

const struct conf *in_force;

void in_force_replace(const struct conf *conf)
{
    const struct conf *old = in_force;
    in_force = conf ? conf_hold(conf) : NULL;
    conf_release(old);
}
