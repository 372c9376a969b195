/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Files of one kind compress better together, and each kind of block has an effort that suits it. */

#include "base/macro.h"

typedef enum ContentKind {
        CONTENT_TEXT,
        CONTENT_EXECUTABLE,
        CONTENT_COMPRESSED,
        CONTENT_OTHER,
        _CONTENT_KIND_MAX,
} ContentKind;

/* Takes a small file, the tail of a large one or a block, and looks at a few hundred of its bytes. */
ContentKind content_kind(const void *bytes, size_t size);

/* Whether a block is text of few different characters, such as a table of numbers or a genome. */
bool content_has_small_alphabet(const void *bytes, size_t size);

/* The percentage of a block's positions whose four bytes are among its common ones: those that occur about
 * once in 300 positions, or more often. It is estimated from a sample, and 0 for a block under 4 KiB. */
unsigned content_common_words(const void *bytes, size_t size);
