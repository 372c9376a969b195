/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <dirent.h>
#include <string.h>

#include "base/limits.h"
#include "io/output.h"
#include "source/directory/scan.h"
#include "tree/name-sort.h"

#define ENTRIES_PER_BATCH 256

typedef struct DirectoryLister {
        Scanner *scanner;
        const ScanBatch *batch;
        struct stat status;
        uint32_t n_names;
        char *path,
                *path_name; /* the directory's path and room for a name; NULL if no exclude can match here */
} DirectoryLister;

static int prepare_excludes(DirectoryLister *lister) {
        GlobSet *exclude = lister->scanner->scan->source->settings.exclude;
        if (!exclude)
                return 0;

        _cleanup_free_ char *path = node_path(lister->batch->directory);
        if (!path)
                return -ENOMEM;
        if (!glob_set_may_match_below(exclude, path))
                return 0;

        lister->path = malloc(strlen(path) + 1 + LIMIT_NAME + 1);
        if (!lister->path)
                return -ENOMEM;

        lister->path_name = stpcpy(stpcpy(lister->path, path), path[1] ? "/" : "");
        return 0;
}

static bool is_excluded(const DirectoryLister *lister, const char *name, size_t length) {
        const SourceSettings *settings = &lister->scanner->scan->source->settings;

        if (lister->batch->depth + 1 == settings->depth_limit)
                return true;
        if (!lister->path || length > LIMIT_NAME)
                return false;

        memcpy(lister->path_name, name, length + 1);
        return glob_set_matches(settings->exclude, lister->path);
}

static bool is_left_out(const DirectoryLister *lister, const char *name) {
        const SourceSettings *settings = &lister->scanner->scan->source->settings;

        if (strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
                return true;
        return lister->batch->host_path && settings->output &&
               output_is_entry(settings->output, &lister->status, name);
}

static int add_name(DirectoryLister *lister, const char *name, Error *error) {
        Scanner *scanner = lister->scanner;
        const HostPath *host_path = lister->batch->host_path;
        size_t length = strlen(name);

        if (is_left_out(lister, name))
                return 0;
        if (is_excluded(lister, name, length))
                return actions_on_excluded(scanner->scan->source->settings.actions, lister->batch->directory,
                                           error);

        int r = tree_check_name(length, error) ?: tree_check_depth(lister->batch->depth + 1, error);
        if (r < 0) {
                _cleanup_free_ char *path = host_path ? host_path_format(host_path, name) : NULL;
                return error_prefix(error, r, "%s", path ?: name);
        }

        lister->n_names++;
        return buffer_append(&scanner->listing, name, length + 1) < 0 ? error_oom(error) : 0;
}

static int read_names(DirectoryLister *lister, Error *error) {
        _Alignas(struct dirent64) char buffer[32 << 10];

        int fd = host_cursor_move(&lister->scanner->cursor, lister->batch->host_path, error);
        if (fd < 0)
                return fd;
        if (fstat(fd, &lister->status) < 0)
                return host_path_error(lister->batch->host_path, NULL, -errno, error);

        for (;;) {
                ssize_t size = getdents64(fd, buffer, sizeof(buffer));
                if (size <= 0)
                        return size < 0 ? host_path_error(lister->batch->host_path, NULL, -errno, error) : 0;

                int r = report_check_canceled(lister->scanner->scan->source->report, error);
                for (ssize_t offset = 0; r >= 0 && offset < size;) {
                        const struct dirent64 *entry = (const struct dirent64 *) (buffer + offset);

                        if (!file_list_find(&lister->scanner->scan->list, lister->batch->listed,
                                            entry->d_name))
                                r = add_name(lister, entry->d_name, error);
                        offset += entry->d_reclen;
                }
                if (r < 0)
                        return r;
        }
}

/* Nodes are made after sorting, so that they lie in memory in the order of every later walk. */
static int make_nodes(Scanner *scanner, const ScanBatch *batch, uint32_t n, Error *error) {
        Inode *inode = batch->directory->inode;

        _cleanup_free_ const char **names = calloc(n, sizeof(*names));
        Node **children = arena_alloc(&scanner->arena, n * sizeof(Node *));
        if (!names || !children)
                return error_oom(error);

        for (uint32_t i = 0; i < n; i++)
                names[i] = i == 0 ? (const char *) scanner->listing.items : strchr(names[i - 1], 0) + 1;
        sort_names(names, n);

        for (uint32_t i = 0; i < n; i++) {
                /* A name can be listed twice if it is removed and made again meanwhile. */
                if (i > 0 && strcmp(names[i - 1], names[i]) == 0)
                        return host_path_error(batch->host_path, NULL, -ESTALE, error);

                children[i] = node_new(&scanner->arena, batch->directory, names[i]);
                if (!children[i])
                        return error_oom(error);
        }

        inode->directory.children = children;
        inode->directory.n_children = inode->directory.n_sorted = inode->directory.capacity = n;
        return 0;
}

static int make_batches(Scanner *scanner, const ScanBatch *batch, uint32_t n, Error *error) {
        for (ScanBatch part = *batch; part.end < n; part.start = part.end) {
                part.end = MIN(n, part.start + ENTRIES_PER_BATCH);
                if (array_append(&scanner->found, part) < 0)
                        return error_oom(error);
        }
        return 0;
}

int scan_list(Scanner *scanner, const ScanBatch *batch, Error *error) {
        DirectoryLister lister = { .scanner = scanner, .batch = batch };
        const SourceSettings *settings = &scanner->scan->source->settings;

        /* Actions must know whether there was anything to leave out. */
        if (batch->depth + 1 == settings->depth_limit && !settings->actions)
                return 0;
        if (prepare_excludes(&lister) < 0)
                return error_oom(error);

        scanner->listing.n = 0;
        int r = batch->host_path ? read_names(&lister, error) : 0;
        for (const ListedEntry *listed = batch->listed ? batch->listed->first_child : NULL; listed && r >= 0;
             listed = listed->next_sibling)
                r = add_name(&lister, listed->name, error);
        free(lister.path);
        if (r < 0 || lister.n_names == 0)
                return r;

        r = make_nodes(scanner, batch, lister.n_names, error);
        return r < 0 ? r : make_batches(scanner, batch, lister.n_names, error);
}
