/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "base/regex.h"

/* The extended attributes that the user does not want. They are left out without a warning. A zeroed filter
 * drops none. */
typedef struct XattrFilter {
        bool drop_all;
        char *const *patterns; /* as for fnmatch(); borrowed */
        size_t n_patterns;
        regex_t *exclude, *include; /* owned; a name must not match the first, and must match the second */
} XattrFilter;

void xattr_filter_done(XattrFilter *filter);

bool xattr_filter_drops(const XattrFilter *filter, const char *name);

static inline bool xattr_filter_keeps_all(const XattrFilter *filter) {
        return !filter->drop_all && filter->n_patterns == 0 && !filter->exclude && !filter->include;
}
