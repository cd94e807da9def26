/* Spelling as a service. Hunspell knows nothing of brood: it allocates as it always does, and its
 * dictionary is shared by every worker. */
#include <brood/module.h>

#include <hunspell/hunspell.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* The job's one argument, or NULL after an error reply. */
static const char *the_word(brood_job *job)
{
    brood_str word = brood_arg(job, 0);
    if (brood_argc(job) == 1 && strlen(word.ptr) == word.len)
        return word.ptr;
    brood_reply_error(job, "give exactly one word, with no NUL byte in it");
    return NULL;
}

static void check(brood_job *job, void *dictionary)
{
    const char *word = the_word(job);
    if (word)
        brood_reply_int(job, Hunspell_spell(dictionary, word) != 0);
}

static void suggest(brood_job *job, void *dictionary)
{
    const char *word = the_word(job);
    if (!word)
        return;
    char **suggestions;
    int count = Hunspell_suggest(dictionary, &suggestions, word);
    brood_reply_array(job, (size_t)count);
    for (int i = 0; i < count; i++)
        brood_reply_text(job, suggestions[i]);
    Hunspell_free_list(dictionary, &suggestions, count);
}

int brood_module_build(brood_module *module)
{
    const char *name = brood_setting(module, "dictionary");
    if (!name)
        return brood_fail(module, "set dictionary to the name of one, such as en_US");

    char affixes[PATH_MAX], words[PATH_MAX];
    snprintf(affixes, sizeof affixes, "/usr/share/hunspell/%s.aff", name);
    snprintf(words, sizeof words, "/usr/share/hunspell/%s.dic", name);
    /* Hunspell would take a missing file for an empty dictionary. */
    if (access(affixes, R_OK) != 0 || access(words, R_OK) != 0)
        return brood_fail(module, "cannot read %s and %s", affixes, words);

    Hunhandle *dictionary = Hunspell_create(affixes, words);
    brood_register(module, "spell.check", check, dictionary);
    brood_register(module, "spell.suggest", suggest, dictionary);
    return 0;
}
