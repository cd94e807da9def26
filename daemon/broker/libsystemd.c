#include "daemon/broker/libsystemd.h"

#include "daemon/util/log.h"

#include <dlfcn.h>
#include <stdlib.h>

struct libsystemd libsystemd;

bool libsystemd_load(void)
{
    if (!getenv("NOTIFY_SOCKET") && !getenv("LISTEN_FDS"))
        return true;
    void *library = dlopen("libsystemd.so.0", RTLD_NOW);
    if (!library) {
        log_print(LOG_ERR, "cannot speak to systemd: %s", dlerror());
        return false;
    }
    libsystemd = (struct libsystemd){
        .is_loaded = true,
        .notifyf = dlsym(library, "sd_notifyf"),
        .watchdog_enabled = dlsym(library, "sd_watchdog_enabled"),
        .listen_fds = dlsym(library, "sd_listen_fds"),
        .is_socket_unix = dlsym(library, "sd_is_socket_unix"),
    };
    return true;
}
