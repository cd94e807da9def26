/* The keys of every dataset: consecutive numbers, all of one width. */
#pragma once

enum { FIRST_KEY = 10000000, KEY_DIGITS = 8 };
