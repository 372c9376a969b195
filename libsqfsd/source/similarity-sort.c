/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <string.h>

#include "source/similarity-sort.h"

typedef struct SimilarityKey {
        const Node *node;
        const char *extension;
        size_t index;
} SimilarityKey;

static int compare_keys(const void *a, const void *b) {
        const SimilarityKey *x = a, *y = b;

        int order = strcmp(x->extension, y->extension) ?: strcmp(x->node->name, y->node->name);
        return order ?: CMP(x->node->inode->file.size, y->node->inode->file.size) ?: CMP(x->index, y->index);
}

int sort_by_similarity(const Node **files, size_t n_files) {
        _cleanup_free_ SimilarityKey *keys = calloc(n_files + 1, sizeof(*keys));
        if (!keys)
                return -ENOMEM;

        for (size_t i = 0; i < n_files; i++)
                keys[i] = (SimilarityKey){ files[i], strrchr(files[i]->name + 1, '.') ?: "", i };

        qsort(keys, n_files, sizeof(*keys), compare_keys);
        for (size_t i = 0; i < n_files; i++)
                files[i] = keys[i].node;
        return 0;
}
