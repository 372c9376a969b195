/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <string.h>

#include "source/likeness.h"

typedef struct Candidate {
        const Node *node;
        const char *extension;
        size_t index;
} Candidate;

static int compare_candidates(const void *a, const void *b) {
        const Candidate *x = a, *y = b;

        int order = strcmp(x->extension, y->extension) ?: strcmp(x->node->name, y->node->name);
        return order ?: CMP(x->node->inode->file.size, y->node->inode->file.size) ?: CMP(x->index, y->index);
}

int sort_by_likeness(const Node **files, size_t n_files) {
        _cleanup_free_ Candidate *candidates = calloc(n_files + 1, sizeof(*candidates));
        if (!candidates)
                return -ENOMEM;

        for (size_t i = 0; i < n_files; i++)
                candidates[i] = (Candidate){ files[i], strrchr(files[i]->name + 1, '.') ?: "", i };

        qsort(candidates, n_files, sizeof(*candidates), compare_candidates);
        for (size_t i = 0; i < n_files; i++)
                files[i] = candidates[i].node;
        return 0;
}
