/* Finds what a misspelt word was meant to be: offer every candidate, then read `best`. */
#pragma once

struct suggestion {
    const char *word;
    const char *best; /* NULL while no candidate is close */
    unsigned distance;
};

void suggest_offer(struct suggestion *suggestion, const char *candidate);
