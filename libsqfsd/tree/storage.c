/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <string.h>

#include "base/parse.h"
#include "tree/storage.h"

int storage_set_group(
        Storage *storage, FragmentGroups *groups, Arena *arena, const char *name, Error *error) {
        unsigned i = 0;

        while (i < groups->n && strcmp(groups->names[i], name) != 0)
                i++;
        if (i == LIMIT_FRAGMENT_GROUPS)
                return error_set(error, -E2BIG, "there can be no more than %u fragment groups", i);

        if (i == groups->n) {
                groups->names[i] = arena_copy(arena, name, strlen(name));
                if (!groups->names[i])
                        return error_oom(error);
                groups->n++;
        }
        storage->fragment_group = i + 1;
        return 0;
}

int storage_set_alignment(Storage *storage, const char *text, Error *error) {
        int64_t size;

        int r = parse_size(text, &size, error);
        if (r < 0)
                return r;
        if (size < 1 || size > (int64_t) LIMIT_ALIGNMENT || (size & (size - 1)) != 0)
                return error_set(error, -EINVAL, "the alignment '%s' is not a power of two up to 64M", text);

        storage->alignment_log = __builtin_ctzll(size);
        return 0;
}
