/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Looks words up in tables of flags. A list of spellings has spaces between them, and "-d[est]" in it stands
 * for "-d" and "-dest". */

#include "compat/frontend.h"

#define SPELLING_MAX 40

typedef struct Spelling {
        char text[SPELLING_MAX]; /* as in the list */
        char full[SPELLING_MAX]; /* without brackets */
} Spelling;

/* Takes the first spelling off a list. Returns false at its end. */
bool spellings_next(const char **spellings, Spelling *ret);

bool spellings_hold(const char *spellings, const char *word, size_t length);

/* NULL if no table has it. */
const FrontendFlag *flags_find(const FrontendFlag *const *tables, const char *word, size_t length);

/* The one flag with a spelling that begins so, as getopt_long() allows. NULL if there are none or several.
 */
const FrontendFlag *
flags_find_prefix(const FrontendFlag *const *tables, const char *word, size_t length, bool *ret_ambiguous);
