#include "daemon/runtimes/locales.h"

#include "ipc/buffer.h"
#include "ipc/utf8.h"

#include <langinfo.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>

static locale_t own, users = LC_GLOBAL_LOCALE;

static locale_t own_locale(void)
{
    if (!own)
        own = buffer_must(newlocale(LC_ALL_MASK, "C", NULL));
    return own;
}

void locales_enter(void)
{
    uselocale(users);
}

void locales_leave(void)
{
    locale_t left = uselocale(own_locale());
    /* In a worker, a needless store would copy a shared page. */
    if (left != users)
        users = left;
}

/* Making the copy takes microseconds, so it is kept until the process's locale changes. */
static locale_t plain_copy(void)
{
    static locale_t copy;
    static char *copied_name;
    const char *name = setlocale(LC_ALL, NULL);
    if (copy && strcmp(name, copied_name) == 0)
        return copy;
    if (copy)
        freelocale(copy);
    free(copied_name);
    copied_name = buffer_must(strdup(name));
    copy = buffer_must(newlocale(LC_NUMERIC_MASK, "C", buffer_must(duplocale(LC_GLOBAL_LOCALE))));
    return copy;
}

void locales_enter_plain(void)
{
    uselocale(LC_GLOBAL_LOCALE);
    if (*nl_langinfo(RADIXCHAR) != '.')
        uselocale(plain_copy());
}

void locales_leave_plain(void)
{
    uselocale(own_locale());
}

void locales_format(char *text, size_t size, const char *format, va_list arguments)
{
    locale_t callers = uselocale(NULL);
    if (*nl_langinfo(RADIXCHAR) != '.')
        locales_enter_plain();
    utf8_format(text, size, format, arguments);
    uselocale(callers);
}
