/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Resolves a path as the kernel would with the image as its root. */

#include <stdio.h>
#include <string.h>

#include "image/internal.h"

#define LINKS_FOLLOWED_MAX 40

/* Links can send a short path through one huge directory without an index some 30,000 times. */
#define ENTRIES_PASSED_MAX (1 << 23)

typedef struct Resolver {
        Image *image;
        ImageInode inode;
        ARRAY(uint64_t) parents; /* references, since an inode's own parent number is not to be trusted */
        Buffer path;             /* of `inode`, with a slash before each name */
        const char *rest;
        char *spliced; /* owns `rest` after a link */
        unsigned n_links;
        uint64_t n_passed;
} Resolver;

static void resolver_done(Resolver *resolver) {
        array_done(&resolver->parents);
        array_done(&resolver->path);
        free(resolver->spliced);
}

static int go_up(Resolver *resolver, Error *error) {
        if (resolver->parents.n == 0)
                return 0;

        while (resolver->path.items[--resolver->path.n] != '/')
                ;
        return image_inode(resolver->image, resolver->parents.items[--resolver->parents.n], &resolver->inode,
                           error);
}

static int go_down(Resolver *resolver, const char *name, const ImageInode *child, Error *error) {
        if (array_append(&resolver->parents, resolver->inode.reference) < 0 ||
            buffer_append(&resolver->path, "/", 1) < 0 ||
            buffer_append(&resolver->path, name, strlen(name)) < 0)
                return error_oom(error);

        resolver->inode = *child;
        return 0;
}

static int follow_link(Resolver *resolver, const ImageInode *link, Error *error) {
        char target[LIMIT_SYMLINK + 1], *spliced;
        int r;

        if (++resolver->n_links > LINKS_FOLLOWED_MAX)
                return error_set(error, -ELOOP, "too many levels of symbolic links");

        r = image_read_link(resolver->image, link, target, error);
        if (r < 0)
                return r;
        if (asprintf(&spliced, "%s%s", target, resolver->rest) < 0)
                return error_oom(error);

        free(resolver->spliced);
        resolver->rest = resolver->spliced = spliced;
        if (target[0] == '/') {
                resolver->inode = *image_root(resolver->image);
                resolver->parents.n = resolver->path.n = 0;
        }
        return 0;
}

static int step(Resolver *resolver, bool follow, Error *error) {
        char name[LIMIT_NAME + 1];
        ImageInode child;
        int r;

        if (resolver->inode.type != INODE_DIRECTORY)
                return error_set(error, -ENOTDIR, "not a directory");

        const char *start = resolver->rest + strspn(resolver->rest, "/");
        size_t size = strcspn(start, "/");
        if (size > LIMIT_NAME)
                return error_set(error, -ENAMETOOLONG, "a name has more than %d bytes", LIMIT_NAME);

        *(char *) mempcpy(name, start, size) = 0;
        resolver->rest = start + size;
        if (size == 0 || strcmp(name, ".") == 0)
                return 0;
        if (strcmp(name, "..") == 0)
                return go_up(resolver, error);

        if (resolver->n_links > 0 && resolver->n_passed > ENTRIES_PASSED_MAX)
                return error_set(error, -ELOOP, "its symbolic links lead past too many directory entries");

        r = directory_find(resolver->image, &resolver->inode, name, &resolver->n_passed, &child, error);
        if (r < 0)
                return r;
        if (r == 0 && resolver->n_links > 0)
                return error_set(error, -ENOENT,
                                 "no such file or directory in the image (a symbolic link leads to \"%s\")",
                                 name);
        if (r == 0)
                return error_set(error, -ENOENT, "no such file or directory in the image");

        if (child.type == INODE_SYMLINK && (follow || *resolver->rest))
                return follow_link(resolver, &child, error);
        return go_down(resolver, name, &child, error);
}

int image_lookup(
        Image *image, const char *path, bool follow, ImageInode *ret, char **ret_resolved, Error *error) {
        _cleanup_(resolver_done) Resolver resolver = { .image = image, .inode = image->root, .rest = path };
        int r;

        while (*resolver.rest) {
                r = step(&resolver, follow, error);
                if (r < 0)
                        return error_prefix(error, r, "%s", path);
        }

        if (ret_resolved) {
                char *resolved = resolver.path.n == 0
                                         ? strdup("")
                                         : strndup((char *) resolver.path.items + 1, resolver.path.n - 1);
                if (!resolved)
                        return error_oom(error);
                *ret_resolved = resolved;
        }
        *ret = resolver.inode;
        return 0;
}
