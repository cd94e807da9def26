#include "daemon/runtimes/lua/release.h"

#include <lua.h>
#include <stdio.h>
#include <string.h>

const char *release_name(void)
{
    static char name[16];
    return sscanf(lua_ident, "$LuaVersion: Lua %15s", name) == 1 ? name : "of an unknown release";
}

bool release_is_tested(void)
{
    static const char *const tested[] = {"5.4.4", "5.4.6", "5.4.8"};
    for (size_t i = 0; i < sizeof tested / sizeof *tested; i++)
        if (strcmp(release_name(), tested[i]) == 0)
            return true;
    return false;
}
