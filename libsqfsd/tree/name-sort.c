/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A radix sort, a byte at a time from the front. The next eight bytes of each name are copied beside its
 * pointer, so the names themselves, which lie all over memory, are seldom looked at. */

#include <string.h>

#include "base/cleanup.h"
#include "tree/name-sort.h"

/* So few names are not worth a pass over 256 buckets. */
#define QSORT_UP_TO 64

typedef struct KeyedName {
        uint8_t key[8];
        const char *name;
} KeyedName;

static int compare_names(const void *a, const void *b) {
        return strcmp(*(const char *const *) a, *(const char *const *) b);
}

static int compare_keyed(const void *a, const void *b) {
        const KeyedName *x = a, *y = b;

        return memcmp(x->key, y->key, sizeof(x->key)) ?: strcmp(x->name, y->name);
}

/* The names agree in their first `depth` bytes, none of which is NUL. */
static void sort_from(KeyedName *items, KeyedName *spare, size_t n, size_t depth) {
        size_t column = depth % sizeof(items->key);
        uint32_t ends[UINT8_MAX + 1] = {};

        for (size_t i = 0; column == 0 && i < n; i++) {
                const char *rest = items[i].name + depth;
                memcpy(memset(items[i].key, 0, sizeof(items->key)), rest, strnlen(rest, sizeof(items->key)));
        }
        if (n <= QSORT_UP_TO) {
                qsort(items, n, sizeof(*items), compare_keyed);
                return;
        }

        for (size_t i = 0; i < n; i++)
                ends[items[i].key[column]]++;
        for (uint32_t byte = 0, start = 0; byte <= UINT8_MAX; byte++)
                start += TAKE_VALUE(ends[byte], start);
        for (size_t i = 0; i < n; i++)
                spare[ends[items[i].key[column]]++] = items[i];
        memcpy(items, spare, n * sizeof(*items));

        for (size_t byte = 1; byte <= UINT8_MAX; byte++)
                if (ends[byte] - ends[byte - 1] > 1)
                        sort_from(items + ends[byte - 1], spare, ends[byte] - ends[byte - 1], depth + 1);
}

void sort_names(const char **names, size_t n) {
        _cleanup_free_ KeyedName *items = n > QSORT_UP_TO ? reallocarray(NULL, n, 2 * sizeof(*items)) : NULL;
        if (!items) {
                qsort(names, n, sizeof(*names), compare_names);
                return;
        }

        for (size_t i = 0; i < n; i++)
                items[i].name = names[i];
        sort_from(items, items + n, n, 0);
        for (size_t i = 0; i < n; i++)
                names[i] = items[i].name;
}
