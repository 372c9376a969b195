/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The order in which the files of layers are stored: after all others, as their tars have them. A layer can
 * then be read as a stream, and a new top layer leaves most blocks of the lower ones as the cache has them.
 */

#include <string.h>

#include "source/internal.h"

static const Content *content_of(const Node *node) {
        return &node->inode->file.content;
}

typedef struct LayerFile {
        const Node *node;
        size_t position; /* in the walk, which decides between the copies of one member */
} LayerFile;

static int compare_ranked(const void *left, const void *right) {
        const LayerFile *a = left, *b = right;
        const Content *x = content_of(a->node), *y = content_of(b->node);

        return CMP(x->provider->rank, y->provider->rank) ?: CMP(x->offset, y->offset) ?: CMP(a->position, b->position);
}

static int move_ranked_to_end(Source *source) {
        _cleanup_array_ ARRAY(LayerFile) ranked = {};
        const Node **files = source->files.items;
        size_t n = 0;

        for (size_t i = 0; i < source->files.n; i++)
                if (content_of(files[i])->provider->rank == 0)
                        files[n++] = files[i];
                else if (array_append(&ranked, (LayerFile){ files[i], i }) < 0)
                        return -ENOMEM;

        if (ranked.n > 0)
                qsort(ranked.items, ranked.n, sizeof(*ranked.items), compare_ranked);
        for (size_t i = 0; i < ranked.n; i++)
                files[n++] = ranked.items[i].node;
        return 0;
}

static bool is_same_member(const Content *a, const Content *b) {
        return a->provider == b->provider && a->offset == b->offset;
}

/* A stream gives each member once. Copies of a member, which stand for hard links, lie side by side here. */
static size_t count_copies(const Source *source, size_t first) {
        const Node **files = source->files.items;
        size_t end = first + 1;

        while (end < source->files.n && is_same_member(content_of(files[first]), content_of(files[end])))
                end++;
        return end - first;
}

static bool needs_spool(const Source *source) {
        for (size_t i = 0; i < source->files.n; i++)
                if (content_of(source->files.items[i])->provider->sequential &&
                    (source->settings.by_similarity || source->settings.sort || count_copies(source, i) > 1))
                        return true;
        return false;
}

static int spool_files(Source *source, Error *error) {
        const Node **files = source->files.items;

        source->spool = content_spool(source->name);
        for (size_t i = 0, n; i < source->files.n; i += n) {
                n = 1;
                if (!content_of(files[i])->provider->sequential)
                        continue;

                n = count_copies(source, i);
                int r = content_spool_add(&source->spool, files[i]->inode, error);
                if (r < 0)
                        return r;

                for (size_t j = 1; j < n; j++) {
                        files[i + j]->inode->file.content.provider = content_of(files[i])->provider;
                        files[i + j]->inode->file.content.offset = content_of(files[i])->offset;
                }
        }
        return 0;
}

int source_order_layer_files(Source *source, Error *error) {
        if (move_ranked_to_end(source) < 0)
                return error_oom(error);
        return needs_spool(source) ? spool_files(source, error) : 0;
}
