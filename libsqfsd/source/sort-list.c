/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <string.h>

#include "base/hashmap.h"
#include "base/parse.h"
#include "base/text-file.h"
#include "source/sort-list.h"
#include "tree/path.h"
#include "tree/storage.h"

typedef struct SortLine {
        const char *path;
        int16_t priority;
        bool has_flags;
        Storage storage;
} SortLine;

struct SortList {
        Arena paths;
        ARRAY(SortLine) lines;
        FragmentGroups groups;
};

typedef struct RankedFile {
        const Node *node;
        int32_t priority;
        uint32_t index;
} RankedFile;

SortList *sort_list_free(SortList *list) {
        if (!list)
                return NULL;

        arena_done(&list->paths);
        array_done(&list->lines);
        free(list);
        return NULL;
}

static int parse_flag(SortList *list, const char *flag, Storage *storage, Error *error) {
        if (strncmp(flag, "align=", strlen("align=")) == 0)
                return storage_set_alignment(storage, strchr(flag, '=') + 1, error);
        if (strncmp(flag, "group=", strlen("group=")) == 0)
                return storage_set_group(storage, &list->groups, &list->paths, strchr(flag, '=') + 1, error);

        if (strcmp(flag, "compress") == 0)
                storage->compress = CHOICE_YES;
        else if (strcmp(flag, "dont_compress") == 0)
                storage->compress = CHOICE_NO;
        else if (strcmp(flag, "fragment") == 0)
                storage->fragments = CHOICE_YES;
        else if (strcmp(flag, "dont_fragment") == 0)
                storage->fragments = CHOICE_NO;
        else if (strcmp(flag, "pack_tail") == 0)
                storage->tail_packing = CHOICE_YES;
        else if (strcmp(flag, "dont_pack_tail") == 0)
                storage->tail_packing = CHOICE_NO;
        else if (strcmp(flag, "dont_deduplicate") == 0)
                storage->no_dedup = true;
        else if (strcmp(flag, "nosparse") == 0)
                storage->no_holes = true;
        else
                return error_set(error, -EINVAL, "there is no flag '%s'", flag);
        return 0;
}

/* Cuts the flags off the end of the text, if it has any. A line without them ends in a digit. */
static int take_flags(SortList *list, char *text, SortLine *line, Error *error) {
        char *flags = strrchr(text, '['), *last = strchr(text, 0) - 1;
        int r = 0;

        if (!flags || *last != ']')
                return 0;

        *flags++ = *last = 0;
        line->has_flags = true;
        while (r >= 0 && flags)
                r = parse_flag(list, text_strip(strsep(&flags, ",")), &line->storage, error);
        return r;
}

static int add_line(SortList *list, const TextFile *file, char *text, Error *error) {
        SortLine line = {};
        int64_t priority;

        int r = take_flags(list, text, &line, error);
        if (r < 0)
                return error_prefix(error, r, "%s:%u", file->name, file->line);

        text = text_strip(text);
        char *number = strchr(text, 0), *out = text;
        while (number > text && !strchr(" \t", number[-1]))
                number--;
        if (number == text || parse_integer(number, &priority, NULL) < 0 || priority < INT16_MIN ||
            priority > INT16_MAX)
                return text_file_error(file, error, "expected a path and a priority from -32768 to 32767");

        *number = 0;
        for (const char *in = text; in[strspn(in, " \t")] != 0; in++)
                *out++ = *in == '\\' ? *++in : *in;

        line.path = arena_copy(&list->paths, text, out - text);
        line.priority = priority;
        return !line.path || array_append(&list->lines, line) < 0 ? error_oom(error) : 0;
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

/* `ranks` leads from an inode to the line that counts for it. */
static int rank_by_parent(Node *node, void *ranks, Error *error) {
        static const SortLine unlisted = {};

        if (hashmap_get(ranks, PTR_TO_VALUE(node->inode)))
                return 0;

        uint64_t rank = node->parent ? hashmap_get(ranks, PTR_TO_VALUE(node->parent->inode))
                                     : PTR_TO_VALUE(&unlisted);
        return hashmap_add(ranks, PTR_TO_VALUE(node->inode), rank) < 0 ? error_oom(error) : 0;
}

/* From the last line up, so that the last mention counts. */
static int rank_entries(const SortList *list, Tree *tree, Report *report, Hashmap *ranks, Error *error) {
        for (size_t i = list->lines.n; i-- > 0;) {
                const SortLine *line = &list->lines.items[i];
                Node *node;

                int r = tree_lookup(tree, tree_root(tree), line->path, PATH_FOLLOW, &node, NULL);
                if (r < 0 && r != -ENOMEM)
                        r = report_warn(report, "unmatched-sort", "a line of the sort file matches nothing",
                                        line->path, error);
                else if (r < 0 || (!hashmap_get(ranks, PTR_TO_VALUE(node->inode)) &&
                                   hashmap_add(ranks, PTR_TO_VALUE(node->inode), PTR_TO_VALUE(line)) < 0))
                        r = error_oom(error);
                if (r < 0)
                        return r;
        }
        return tree_walk(tree_root(tree), rank_by_parent, ranks, error);
}

static int compare_ranked(const void *a, const void *b) {
        const RankedFile *x = a, *y = b;

        return CMP(y->priority, x->priority) ?: CMP(x->index, y->index);
}

int sort_list_apply(
        const SortList *list, Tree *tree, const Node **files, size_t n_files, Report *report, Error *error) {
        _cleanup_(hashmap_done) Hashmap ranks = {};

        _cleanup_free_ RankedFile *ranked = calloc(n_files + 1, sizeof(*ranked));
        int r = ranked ? rank_entries(list, tree, report, &ranks, error) : error_oom(error);
        if (r < 0)
                return r;

        for (size_t i = 0; i < n_files; i++) {
                const SortLine *line = VALUE_TO_PTR(hashmap_get(&ranks, PTR_TO_VALUE(files[i]->inode)));

                ranked[i] = (RankedFile){ files[i], line->priority, i };
                if (line->has_flags)
                        files[i]->inode->file.content.storage = line->storage;
        }
        qsort(ranked, n_files, sizeof(*ranked), compare_ranked);
        for (size_t i = 0; i < n_files; i++)
                files[i] = ranked[i].node;
        return 0;
}
