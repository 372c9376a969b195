/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <fnmatch.h>

#include "base/xattr-filter.h"

void xattr_filter_done(XattrFilter *filter) {
        regex_free(filter->exclude);
        regex_free(filter->include);
        *filter = (XattrFilter){};
}

bool xattr_filter_drops(const XattrFilter *filter, const char *name) {
        for (size_t i = 0; i < filter->n_patterns; i++)
                if (fnmatch(filter->patterns[i], name, 0) == 0)
                        return true;
        return filter->drop_all || (filter->exclude && regex_matches(filter->exclude, name)) ||
               (filter->include && !regex_matches(filter->include, name));
}
