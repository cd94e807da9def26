#include "conf/suggest.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>

enum { MAX_WORD = 48 };

static bool same(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

static unsigned least(unsigned a, unsigned b)
{
    return a < b ? a : b;
}

/* Insertions, deletions, replacements and swaps of neighbours count one each. */
static unsigned edit_distance(const char *a, unsigned a_size, const char *b, unsigned b_size)
{
    unsigned cost[MAX_WORD + 1][MAX_WORD + 1] = {0};
    for (unsigned i = 0; i <= a_size; i++)
        for (unsigned j = 0; j <= b_size; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = i + j;
                continue;
            }
            cost[i][j] = least(least(cost[i - 1][j], cost[i][j - 1]) + 1,
                               cost[i - 1][j - 1] + !same(a[i - 1], b[j - 1]));
            if (i > 1 && j > 1 && same(a[i - 1], b[j - 2]) && same(a[i - 2], b[j - 1]))
                cost[i][j] = least(cost[i][j], cost[i - 2][j - 2] + 1);
        }
    return cost[a_size][b_size];
}

void suggest_offer(struct suggestion *suggestion, const char *candidate)
{
    const char *word = suggestion->word;
    unsigned size = (unsigned)strnlen(word, MAX_WORD + 1);
    unsigned candidate_size = (unsigned)strnlen(candidate, MAX_WORD + 1);
    if (size > MAX_WORD || candidate_size > MAX_WORD)
        return;
    unsigned distance = edit_distance(word, size, candidate, candidate_size);
    bool contained = least(size, candidate_size) >= 3 &&
                     (strcasestr(word, candidate) || strcasestr(candidate, word));
    if ((distance <= size / 3 || contained) &&
        (!suggestion->best || distance < suggestion->distance)) {
        suggestion->best = candidate;
        suggestion->distance = distance;
    }
}
