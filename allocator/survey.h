/* Decides what freezing does with each page. A survey has one byte of these flags for each.
 *
 * Reading a hole in a memfd allocates a page, while reading untouched anonymous memory does not. So
 * the zeros in a block either stay anonymous or are written to the file, and are never a hole. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum {
    PAGE_USED = 1,    /* the program may read it */
    PAGE_DATA = 2,    /* it is not all zeros */
    PAGE_STAYS = 4,   /* it is not to be moved to the file */
    PAGE_SPECIAL = 8, /* it is unmapped, or mapped as no file can be: it must not even be read */
    PAGE_READ_ONLY = 16,
    PAGE_UNDUMPED = 32, /* MADV_DONTDUMP */
};

#define SURVEY_FEWEST_ZEROS ((size_t)128 << 10)

/* Surveys the first `count` pages of the blocks, whose free spans have been purged. A stretch stays
 * anonymous if it has `fewest_zeros` bytes of zeros. */
void heap_survey_blocks(uint8_t *pages, size_t count, size_t fewest_zeros);
void heap_survey_descriptors(uint8_t *pages, size_t count);
