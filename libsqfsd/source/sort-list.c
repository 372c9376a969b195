/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <string.h>

#include "base/hashmap.h"
#include "base/parse.h"
#include "base/text-file.h"
#include "source/sort-list.h"
#include "tree/path.h"

/* A priority moved above zero, which a hash table cannot hold. */
#define RANK(priority) ((uint64_t) ((priority) - (INT16_MIN - 1)))

struct SortList {
        Arena paths;
        ARRAY(struct SortLine {
                const char *path;
                uint64_t rank;
        })
        lines;
};

typedef struct RankedFile {
        const Node *node;
        uint32_t rank, index;
} RankedFile;

SortList *sort_list_free(SortList *list) {
        if (!list)
                return NULL;

        arena_done(&list->paths);
        array_done(&list->lines);
        free(list);
        return NULL;
}

static int add_line(SortList *list, const TextFile *file, char *text, Error *error) {
        char *number = strchr(text, 0), *out = text;
        int64_t priority;

        while (number > text && !strchr(" \t", number[-1]))
                number--;
        if (number == text || parse_integer(number, &priority, NULL) < 0 || priority < INT16_MIN ||
            priority > INT16_MAX)
                return text_file_error(file, error, "expected a path and a priority from -32768 to 32767");

        *number = 0;
        for (const char *in = text; in[strspn(in, " \t")] != 0; in++)
                *out++ = *in == '\\' ? *++in : *in;

        const char *path = arena_copy(&list->paths, text, out - text);
        return !path || array_append(&list->lines, (struct SortLine){ path, RANK(priority) }) < 0
                       ? error_oom(error)
                       : 0;
}

int sort_list_read(int fd, const char *name, Report *report, SortList **ret, Error *error) {
        _cleanup_(text_file_done) TextFile file = { .fd = fd, .name = name, .report = report };
        char *text;
        int r = 0;

        _cleanup_(sort_list_freep) SortList *list = calloc(1, sizeof(*list));
        if (!list)
                return error_oom(error);

        while (r >= 0 && (r = text_file_next_entry(&file, &text, error)) > 0)
                r = add_line(list, &file, text, error);
        if (r < 0)
                return r;

        *ret = TAKE_PTR(list);
        return 0;
}

static int rank_by_parent(Node *node, void *ranks, Error *error) {
        if (hashmap_get(ranks, PTR_TO_VALUE(node->inode)))
                return 0;

        uint64_t rank = node->parent ? hashmap_get(ranks, PTR_TO_VALUE(node->parent->inode)) : RANK(0);
        return hashmap_add(ranks, PTR_TO_VALUE(node->inode), rank) < 0 ? error_oom(error) : 0;
}

/* From the last line up, so that the last mention counts. */
static int rank_entries(const SortList *list, Tree *tree, Report *report, Hashmap *ranks, Error *error) {
        for (size_t i = list->lines.n; i-- > 0;) {
                const struct SortLine *line = &list->lines.items[i];
                Node *node;

                int r = tree_lookup(tree, tree_root(tree), line->path, PATH_FOLLOW, &node, NULL);
                if (r < 0 && r != -ENOMEM)
                        r = report_warn(report, "unmatched-sort", "a line of the sort file matches nothing",
                                        line->path, error);
                else if (r < 0 || (!hashmap_get(ranks, PTR_TO_VALUE(node->inode)) &&
                                   hashmap_add(ranks, PTR_TO_VALUE(node->inode), line->rank) < 0))
                        r = error_oom(error);
                if (r < 0)
                        return r;
        }
        return tree_walk(tree_root(tree), rank_by_parent, ranks, error);
}

static int compare_ranked(const void *a, const void *b) {
        const RankedFile *x = a, *y = b;

        return CMP(y->rank, x->rank) ?: CMP(x->index, y->index);
}

int sort_list_apply(
        const SortList *list, Tree *tree, const Node **files, size_t n_files, Report *report, Error *error) {
        _cleanup_(hashmap_done) Hashmap ranks = {};

        _cleanup_free_ RankedFile *ranked = calloc(n_files + 1, sizeof(*ranked));
        int r = ranked ? rank_entries(list, tree, report, &ranks, error) : error_oom(error);
        if (r < 0)
                return r;

        for (size_t i = 0; i < n_files; i++)
                ranked[i] = (RankedFile){ files[i], hashmap_get(&ranks, PTR_TO_VALUE(files[i]->inode)), i };
        qsort(ranked, n_files, sizeof(*ranked), compare_ranked);
        for (size_t i = 0; i < n_files; i++)
                files[i] = ranked[i].node;
        return 0;
}
