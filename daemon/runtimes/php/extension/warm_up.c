#include "daemon/runtimes/php/extension/warm_up.h"

#include "daemon/runtimes/php/extension/engine.h"
#include "daemon/runtimes/php/extension/hooks.h"
#include "daemon/runtimes/php/extension/leftovers.h"
#include "daemon/runtimes/php/extension/ownership.h"
#include "daemon/util/describe.h"
#include "daemon/util/open_files.h"

#pragma GCC visibility push(default)
#include <ext/pcre/php_pcre.h>
#pragma GCC visibility pop

#include <brood/application.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/wait.h>

/* The child's notes are strings, each with one of these before it and a NUL behind it. */
enum note { NOTE_CLASS = 'c', NOTE_PATTERN = 'p', NOTE_FAILURE = 'f' };

struct plan {
    struct plan *next;
    brood_module *section;
    char *const *urls;
};

static struct plan *plans;

void warm_up_plan(brood_module *section, char *const *urls)
{
    struct plan *plan = emalloc(sizeof *plan);
    *plan = (struct plan){plans, section, urls};
    plans = plan;
}

static void note(FILE *notes, enum note kind, const char *text)
{
    fprintf(notes, "%c%s%c", kind, text, 0);
}

static void note_what_is_loaded(FILE *notes)
{
    const zend_class_entry *class;
    ZEND_HASH_FOREACH_PTR (EG(class_table), class) {
        if (class->type == ZEND_USER_CLASS && (class->ce_flags & ZEND_ACC_LINKED) &&
            !(class->ce_flags & ZEND_ACC_ANON_CLASS))
            note(notes, NOTE_CLASS, ZSTR_VAL(class->name));
    }
    ZEND_HASH_FOREACH_END();
    const zend_string *pattern;
    ZEND_HASH_FOREACH_STR_KEY (&PCRE_G(pcre_cache), pattern) {
        if (pattern && strlen(ZSTR_VAL(pattern)) == ZSTR_LEN(pattern))
            note(notes, NOTE_PATTERN, ZSTR_VAL(pattern));
    }
    ZEND_HASH_FOREACH_END();
}

/* The child shares each file's position with the master, unless it opens the file again. */
static void reopen_files(void)
{
    const zend_resource *resource;
    ZEND_HASH_FOREACH_PTR (&EG(regular_list), resource) {
        php_stream *stream = resource->type == php_file_le_stream() ? resource->ptr : NULL;
        int fd;
        if (!stream || !php_stream_is(stream, PHP_STREAM_IS_STDIO) ||
            php_stream_cast(stream, PHP_STREAM_AS_FD_FOR_SELECT | PHP_STREAM_CAST_INTERNAL,
                            (void **)&fd, false) != SUCCESS)
            continue;
        int flags = fcntl(fd, F_GETFL);
        off_t position = lseek(fd, 0, SEEK_CUR);
        int own =
            position >= 0 && (flags & O_ACCMODE) != O_WRONLY ? open_files_reopen(fd, flags) : -1;
        if (own >= 0) {
            lseek(own, position, SEEK_SET);
            dup2(own, fd);
            close(own);
        }
    }
    ZEND_HASH_FOREACH_END();
}

static _Noreturn void rehearse(brood_module *section, const char *url, FILE *notes)
{
    brood_host_claim_process();
    reopen_files();
    leftovers_forget();
    ownership_draw_line();
    const char *failure = hooks_run_start() ?: brood_application_warm_up(section, url);
    if (failure)
        note(notes, NOTE_FAILURE, failure);
    else
        note_what_is_loaded(notes);
    bool is_written = fflush(notes) == 0;
    if (!failure && engine_run(ownership_destruct, NULL) == ENGINE_RETURNED)
        engine_run(ownership_release, NULL);
    _exit(!is_written);
}

/* Under a locale, a pattern is noted with the locale's name before it, and does not compile. */
static void load(void *context)
{
    const char *line = context;
    zend_string *text = zend_string_init(line + 1, strlen(line + 1), false);
    if (*line == NOTE_CLASS)
        zend_lookup_class(text);
    else if (!BG(ctype_string) && !isalnum((unsigned char)line[1]))
        pcre_get_compiled_regex_cache(text);
    zend_string_release(text);
}

static int follow_notes(brood_module *section, FILE *notes)
{
    char *line = NULL;
    size_t size = 0;
    int result = 0;
    rewind(notes);
    while (result == 0 && getdelim(&line, &size, '\0', notes) > 0)
        result = *line == NOTE_FAILURE
                     ? brood_fail(section, "%s", line + 1)
                     : engine_conclude(section, engine_run(load, line), "loading a class");
    free(line);
    return result;
}

static int warm_up(brood_module *section, const char *url)
{
    int status;
    FILE *notes = fdopen(memfd_create("brood-warm-up", MFD_CLOEXEC), "w+");
    fflush(NULL);
    pid_t child = notes ? fork() : -1;
    if (child == 0)
        rehearse(section, url, notes);
    int result;
    if (child < 0 || TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0)
        result = brood_fail(section, "cannot run the warm_up for %s: %s", url, strerror(errno));
    else if (status != 0)
        result = brood_fail(section, "the process of the warm_up request for %s %s", url,
                            describe_end(status).text);
    else
        result = follow_notes(section, notes);
    if (notes)
        fclose(notes);
    return result;
}

int warm_up_run_all(void)
{
    for (const struct plan *plan = plans; plan; plan = plan->next) {
        engine_enter(plan->section);
        for (char *const *url = plan->urls; *url; url++)
            if (warm_up(plan->section, *url) != 0)
                return -1;
    }
    return 0;
}
