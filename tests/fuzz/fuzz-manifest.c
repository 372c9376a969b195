/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Reads the input as each kind of list that names paths, and applies it to a small tree: as a manifest, as a
 * pseudo file, as a sort file, and as an exclude list. */

#include <grp.h>
#include <pwd.h>
#include <string.h>

#include "base/glob.h"
#include "fuzz.h"
#include "source/sort-list.h"
#include "tree/manifest-format.h"
#include "tree/path.h"
#include "tree/pseudo.h"

static const char *const file_paths[] = { "a", "etc/.hidden", "etc/passwd", "usr/bin/a b", "usr/bin/sudo" };

/* The linker puts these in place of libc's, so that the input's names never reach the host's user database,
 * which may be on a network. Nobody is known. */
// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
__typeof__(getpwnam_r) __wrap_getpwnam_r;
__typeof__(getgrnam_r) __wrap_getgrnam_r;

int __wrap_getpwnam_r(_unused_ const char *name,
                      _unused_ struct passwd *user,
                      _unused_ char *space,
                      _unused_ size_t size,
                      struct passwd **ret) {
        *ret = NULL;
        return 0;
}

int __wrap_getgrnam_r(_unused_ const char *name,
                      _unused_ struct group *group,
                      _unused_ char *space,
                      _unused_ size_t size,
                      struct group **ret) {
        *ret = NULL;
        return 0;
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

static void require_explained(int r, const Error *error) {
        fuzz_require(r >= 0 ? error->code == 0 : error->code == r && error->message);
}

static Tree *make_tree(const Node *ret_files[ELEMENTSOF(file_paths)]) {
        Tree *tree;

        fuzz_require(tree_new(&tree) >= 0);
        for (size_t i = 0; i < ELEMENTSOF(file_paths); i++) {
                Inode *inode = tree_new_inode(tree, S_IFREG | 0644);
                TreeLocation place;

                fuzz_require(tree_locate(tree, tree_root(tree), file_paths[i], PATH_MAKE_PARENTS, &place,
                                         NULL) >= 0);
                fuzz_require(inode && tree_put(tree, &place, inode, NULL) >= 0);
                ret_files[i] = place.node;
        }
        return tree;
}

static int write_node(Node *node, void *stream, _unused_ Error *error) {
        _cleanup_free_ char *path = node_path(node);
        const XattrSet *xattrs = node->inode->xattrs;

        manifest_write_entry(stream, path, node->inode);
        for (uint32_t i = 0; xattrs && i < xattrs->n; i++)
                manifest_write_xattr(stream, path, &xattrs->items[i]);
        return 0;
}

/* What `sqfsctl ls --manifest` would print. */
static char *write_manifest(Tree *tree) {
        char *text;
        size_t size;

        FILE *stream = open_memstream(&text, &size);
        fuzz_require(stream && tree_walk(tree_root(tree), write_node, stream, NULL) >= 0 &&
                     fclose(stream) == 0);
        return text;
}

static int apply_manifest(int fd, Tree *tree, Report *report) {
        _cleanup_(manifest_freep) Manifest *manifest = NULL;
        _cleanup_error_ Error error = SQFSD_ERROR_NULL;

        int r = manifest_read(fd, "input", report, &manifest, &error);
        if (r >= 0)
                r = manifest_apply(manifest, tree, &(ManifestRules){ .mtime = 1 }, &error);
        if (r >= 0)
                r = tree_finish(tree, report, &error);
        require_explained(r, &error);
        return r;
}

/* The manifest that is written for the result must be accepted, and change nothing. */
static void try_manifest(int fd, Report *report) {
        const Node *files[ELEMENTSOF(file_paths)];
        _cleanup_(tree_freep) Tree *tree = make_tree(files);

        if (apply_manifest(fd, tree, report) < 0)
                return;

        _cleanup_free_ char *before = write_manifest(tree);
        _cleanup_close_ int written_fd = fuzz_file((const uint8_t *) before, strlen(before));
        fuzz_require(apply_manifest(written_fd, tree, report) >= 0);

        _cleanup_free_ char *after = write_manifest(tree);
        fuzz_require(strcmp(before, after) == 0);
}

/* The file serves as its own data. */
static void try_pseudo_file(int fd, Report *report) {
        const Node *files[ELEMENTSOF(file_paths)];
        _cleanup_(tree_freep) Tree *tree = make_tree(files);
        _cleanup_(pseudo_set_done) PseudoSet set = { .report = report, .overrides = true, .id_offset = 1 };
        _cleanup_error_ Error error = SQFSD_ERROR_NULL;

        fuzz_require(pseudo_set_default_directory(&set, "/ d 755 0 0", NULL) >= 0);

        int r = pseudo_set_read(&set, fd, fd, "input", &error) ?: pseudo_set_apply(&set, tree, 1, &error);
        pseudo_set_remember(&set);
        if (r >= 0)
                r = pseudo_set_finish(&set, tree, &error) ?: tree_finish(tree, report, &error);
        require_explained(r, &error);
}

static void try_sort_file(int fd, Report *report) {
        const Node *files[ELEMENTSOF(file_paths)], *sorted[ELEMENTSOF(file_paths)];
        _cleanup_(sort_list_freep) SortList *list = NULL;
        _cleanup_error_ Error error = SQFSD_ERROR_NULL;

        int r = sort_list_read(fd, "input", report, &list, &error);
        require_explained(r, &error);
        if (r < 0)
                return;

        _cleanup_(tree_freep) Tree *tree = make_tree(files);
        memcpy(sorted, files, sizeof(files));
        fuzz_require(tree_finish(tree, report, NULL) >= 0);
        fuzz_require(sort_list_apply(list, tree, sorted, ELEMENTSOF(sorted), report, NULL) >= 0);
        for (size_t i = 0; i < ELEMENTSOF(files); i++)
                fuzz_require(memmem(sorted, sizeof(sorted), &files[i], sizeof(void *)));
}

/* A walk must be led to a path that matches, and what matches is covered. */
static void check_path(GlobSet *set, const char *path) {
        _cleanup_free_ char *parent = strdup(path);

        if (!glob_set_matches(set, path))
                return;

        fuzz_require(glob_set_covers(set, path));
        for (char *slash; (slash = strrchr(parent, '/'));) {
                *slash = 0;
                fuzz_require(glob_set_may_match_below(set, parent));
        }
}

static void try_patterns(int fd, int (*add)(GlobSet **set, const char *pattern, Error *error)) {
        _cleanup_(text_file_done) TextFile file = { .fd = fd, .name = "input" };
        _cleanup_(glob_set_freep) GlobSet *set = NULL;
        char *line;

        /* Each pattern is also tried as a path against all before it, so the cost is the square of this. */
        while (file.line < 32 && text_file_next_entry(&file, &line, NULL) > 0) {
                _cleanup_error_ Error error = SQFSD_ERROR_NULL;

                int r = add(&set, line, &error);
                require_explained(r, &error);
                if (r < 0)
                        return;

                /* As in mksquashfs, a shell pattern need not match its own text. */
                fuzz_require(path_normalize(line) &&
                             (add == glob_set_add_shell || glob_set_matches(set, line)));
                check_path(set, line);
        }

        for (size_t i = 0; i < ELEMENTSOF(file_paths); i++)
                check_path(set, file_paths[i]);

        size_t cursor = 0;
        fuzz_require(add == glob_set_add_shell || !glob_set_next_unmatched(set, &cursor));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
        _cleanup_close_ int fd = fuzz_file(data, size);
        _cleanup_(report_freep) Report *report = NULL;

        fuzz_require(report_new(false, &report) >= 0);
        try_manifest(fd, report);
        try_pseudo_file(fd, report);
        try_sort_file(fd, report);
        try_patterns(fd, glob_set_add_exclude);
        try_patterns(fd, glob_set_add_shell);
        return 0;
}
