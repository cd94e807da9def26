/* Virus scanning as a service. ClamAV's engine is compiled once and shared by every worker, and
 * takes files apart inside the sandbox. */
#include <brood/module.h>

#include <clamav.h>

/* Sets `name` to that of the signature that matches, if one does. */
static cl_error_t scan_bytes(const struct cl_engine *engine, brood_str content, const char **name)
{
    if (content.len == 0)
        return CL_CLEAN;
    cl_fmap_t *map = cl_fmap_open_memory(content.ptr, content.len);
    if (!map)
        return CL_EMEM;
    /* Without the heuristic, what is too large or too deeply nested to scan would pass as clean. */
    struct cl_scan_options options = {.general = CL_SCAN_GENERAL_HEURISTICS,
                                      .parse = ~0u,
                                      .heuristic = CL_SCAN_HEURISTIC_EXCEEDS_MAX};
    cl_error_t result = cl_scanmap_callback(map, NULL, name, NULL, engine, &options, NULL);
    cl_fmap_close(map);
    return result;
}

static void scan(brood_job *job, void *engine)
{
    if (brood_argc(job) != 1) {
        brood_reply_error(job, "give exactly one file");
        return;
    }
    const char *name = NULL;
    cl_error_t result = scan_bytes(engine, brood_arg(job, 0), &name);
    if (result == CL_VIRUS || result == CL_CLEAN)
        brood_reply_text(job, result == CL_VIRUS ? name : "clean");
    else
        brood_reply_error(job, "%s", cl_strerror(result));
}

int brood_module_build(brood_module *module)
{
    const char *path = brood_setting(module, "signatures");
    if (!path)
        return brood_fail(module, "set signatures to a file or a folder of them");

    cl_error_t result = cl_init(CL_INIT_DEFAULT);
    struct cl_engine *engine = result == CL_SUCCESS ? cl_engine_new() : NULL;
    if (!engine)
        return brood_fail(module, "cannot start ClamAV");
    /* Its own limits are 100 and 400 MiB. It can scan no file of 2 GiB. */
    cl_engine_set_num(engine, CL_ENGINE_MAX_FILESIZE, 2000LL << 20);
    cl_engine_set_num(engine, CL_ENGINE_MAX_SCANSIZE, 4000LL << 20);
    unsigned count = 0;
    result = cl_load(path, engine, &count, CL_DB_STDOPT);
    if (result == CL_SUCCESS)
        result = cl_engine_compile(engine);
    if (result != CL_SUCCESS)
        return brood_fail(module, "cannot load %s: %s", path, cl_strerror(result));
    /* A first scan makes OpenSSL read its configuration, which the sandbox then need not offer. */
    static const char sample[] = "some text to scan";
    const char *name;
    scan_bytes(engine, (brood_str){sample, sizeof sample - 1}, &name);
    brood_register(module, "clamav.scan", scan, engine);
    return 0;
}
