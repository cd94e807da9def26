#include "daemon/runtimes/php/extension/lifecycle.h"

#include "daemon/runtimes/php/extension/application.h"
#include "daemon/runtimes/php/extension/engine.h"
#include "daemon/runtimes/php/extension/hooks.h"
#include "daemon/runtimes/php/extension/ini.h"
#include "daemon/runtimes/php/extension/jobs.h"
#include "daemon/runtimes/php/extension/leftovers.h"
#include "daemon/runtimes/php/extension/memory.h"
#include "daemon/runtimes/php/extension/ownership.h"
#include "daemon/runtimes/php/extension/sapi.h"
#include "daemon/runtimes/php/extension/stack.h"
#include "daemon/runtimes/php/extension/superglobals.h"
#include "daemon/runtimes/php/extension/walk.h"
#include "daemon/runtimes/php/extension/warm_up.h"

#include <fcntl.h>
#include <libgen.h>

/* OPcache locks an empty file that has no name, and never writes to it. In any mode but that for
 * appending, the log would warn of it as of a file that the build has left. */
static void excuse_lock_file(void)
{
    enum { FIRST_DESCRIPTORS = 32 };
    struct stat file;
    for (int fd = STDERR_FILENO + 1; fd < FIRST_DESCRIPTORS; fd++)
        if (fstat(fd, &file) == 0 && S_ISREG(file.st_mode) && !file.st_nlink && !file.st_size)
            fcntl(fd, F_SETFL, O_APPEND);
}

static void prepare(void)
{
    excuse_lock_file();
    unsetenv("USE_ZEND_ALLOC");
    brood_host_trust_folder(PG(extension_dir));
    if (PG(php_binary)) {
        char *prefix = estrdup(PG(php_binary));
        brood_host_trust_folder(dirname(dirname(prefix)));
        efree(prefix);
    }
    memory_start_counting();
    sapi_take_over();
    ini_restore_web_settings();
    superglobals_begin_build();
}

/* With no frame below it, a script has the global variables. */
static void run_script(const char *path, zval *result)
{
    zend_execute_data *frame = EG(current_execute_data);
    zend_file_handle file;
    zend_stream_init_filename(&file, path);
    CG(skip_shebang) = true;
    zend_op_array *code = zend_compile_file(&file, ZEND_REQUIRE);
    if (file.opened_path)
        zend_hash_add_empty_element(&EG(included_files), file.opened_path);
    zend_destroy_file_handle(&file);
    EG(current_execute_data) = NULL;
    if (code)
        zend_execute(code, result);
    EG(current_execute_data) = frame;
}

static void load_section(void *context)
{
    const struct brood_code *code = context;
    zval result, closure;
    ZVAL_NULL(&result);
    run_script(code->script, &result);
    if (EG(exception))
        return;
    if (engine_make_closure(&closure, &result))
        application_add(engine_section(), &closure, code->script);
    else if (Z_TYPE(result) == IS_ARRAY)
        jobs_add_all(engine_section(), Z_ARR(result));
    else
        engine_refuse("%s must return an array of jobs by name, or an application's one callable",
                      code->script);
    zval_ptr_dtor(&result);
}

static int build(brood_module *section, struct brood_code code)
{
    if (!engine_section())
        prepare();
    engine_enter(section);
    if (code.warm_up)
        warm_up_plan(section, code.warm_up);
    hooks_allow_adding(true);
    enum engine_end end = engine_run(load_section, &code);
    hooks_allow_adding(false);
    return engine_conclude(section, end, "the script");
}

static void end_scripts(void *unused)
{
    (void)unused;
    /* The build may have called set_time_limit. */
    zend_unset_timeout();
    php_output_end_all();
    application_end_build();
    gc_collect_cycles();
    leftovers_settle();
}

static int finish(brood_module *section, void *context)
{
    (void)context;
    if (engine_conclude(section, engine_run(end_scripts, NULL), "the end of the build") != 0)
        return -1;
    return warm_up_run_all();
}

/* OPcache would keep a file that one worker includes while another is writing it. By its stopped
 * clock, this leaves every file uncached that is written from now on. */
static void protect_new_files(void)
{
    zend_string *name = zend_string_init(ZEND_STRL("opcache.file_update_protection"), false);
    zend_alter_ini_entry_chars(name, ZEND_STRL("2"), ZEND_INI_SYSTEM, ZEND_INI_STAGE_RUNTIME);
    zend_string_release(name);
}

static void freeze_values(void *unused)
{
    (void)unused;
    protect_new_files();
    leftovers_forget();
    walk_all();
    ownership_draw_line();
    memory_start_limiting();
}

static int freeze(brood_module *section, void *context)
{
    (void)context;
    return engine_conclude(section, engine_run(freeze_values, NULL), "the freeze");
}

static void shut_down(void *unused)
{
    if (!application_has_served())
        php_call_shutdown_functions();
    ownership_destruct(unused);
    php_output_end_all();
}

static int leave(brood_module *section, void *context)
{
    (void)context;
    int result = engine_conclude(section, engine_run(shut_down, NULL), "the worker's exit");
    return engine_conclude(section, engine_run(ownership_release, NULL), "the worker's exit")
               ?: result;
}

API_FUNCTION(lifecycle_serve)
{
    static const struct brood_interpreter interpreter = {.version = BROOD_VERSION,
                                                         .build = build,
                                                         .finish = finish,
                                                         .freeze = freeze,
                                                         .exit = leave,
                                                         .dump_stack = stack_dump};
    if (engine_section()) {
        zend_throw_error(NULL, "Brood\\serve() is for brood itself");
        return;
    }
    engine_open(execute_data);
    brood_host_main(&interpreter);
}
