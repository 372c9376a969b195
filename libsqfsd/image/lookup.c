/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Finds an inode by its path. The rules for dots and links are those of base/resolve.h. */

#include <string.h>

#include "base/resolve.h"
#include "image/internal.h"

/* Bounds the work of one lookup. Forty links of 4095 bytes hold some 30,000 steps such as "d/../", and each
 * step may scan a huge directory that has no index. */
#define ENTRIES_SCANNED_MAX (1 << 23)

/* What resolve_path() moves through the image. */
typedef struct ImageLookup {
        Image *image;
        ImageInode inode;
        ARRAY(uint64_t) parents; /* references, since an inode's own parent number is not to be trusted */
        Buffer path;             /* of `inode`, with a slash before each name */
        char *targets[RESOLVE_SYMLINKS_MAX + 1]; /* of the links read so far */
        size_t n_links;
        uint64_t n_scanned;
} ImageLookup;

static void lookup_done(ImageLookup *lookup) {
        array_done(&lookup->parents);
        array_done(&lookup->path);
        for (size_t i = 0; i < lookup->n_links; i++)
                free(lookup->targets[i]);
}

static int require_directory(void *userdata, Error *error) {
        const ImageLookup *lookup = userdata;

        return lookup->inode.type == INODE_DIRECTORY ? 0 : error_set(error, -ENOTDIR, "not a directory");
}

static int find_child(ImageLookup *lookup, const char *name, ImageInode *ret, Error *error) {
        if (lookup->n_links > 0 && lookup->n_scanned > ENTRIES_SCANNED_MAX)
                return error_set(error, -ELOOP, "its symbolic links lead past too many directory entries");

        int r = directory_find(lookup->image, &lookup->inode, name, &lookup->n_scanned, ret, error);
        if (r != 0)
                return r;
        if (lookup->n_links > 0)
                return error_set(error, -ENOENT,
                                 "no such file or directory in the image (a symbolic link leads to \"%s\")",
                                 name);
        return error_set(error, -ENOENT, "no such file or directory in the image");
}

static int go_down(void *userdata, const char *start, size_t length, Error *error) {
        ImageLookup *lookup = userdata;
        char name[LIMIT_NAME + 1];
        ImageInode child;

        int r = require_directory(lookup, error);
        if (r < 0)
                return r;
        if (length > LIMIT_NAME)
                return error_set(error, -ENAMETOOLONG, "a name has more than %d bytes", LIMIT_NAME);

        *(char *) mempcpy(name, start, length) = 0;
        r = find_child(lookup, name, &child, error);
        if (r < 0)
                return r;

        if (array_append(&lookup->parents, lookup->inode.reference) < 0 ||
            buffer_append(&lookup->path, "/", 1) < 0 || buffer_append(&lookup->path, name, length) < 0)
                return error_oom(error);

        lookup->inode = child;
        return 0;
}

static int go_up(void *userdata, Error *error) {
        ImageLookup *lookup = userdata;

        if (lookup->parents.n == 0)
                return 0;

        while (lookup->path.items[--lookup->path.n] != '/')
                ;
        return image_inode(lookup->image, lookup->parents.items[--lookup->parents.n], &lookup->inode, error);
}

static void go_to_root(void *userdata) {
        ImageLookup *lookup = userdata;

        lookup->inode = *image_root(lookup->image);
        lookup->parents.n = lookup->path.n = 0;
}

static int read_link(void *userdata, const char **ret_target, Error *error) {
        ImageLookup *lookup = userdata;
        char target[LIMIT_SYMLINK + 1];

        if (lookup->inode.type != INODE_SYMLINK)
                return 0;

        int r = image_read_link(lookup->image, &lookup->inode, target, error);
        if (r < 0)
                return r;

        assert(lookup->n_links < ELEMENTSOF(lookup->targets));
        *ret_target = lookup->targets[lookup->n_links++] = strdup(target);
        return *ret_target ? 1 : error_oom(error);
}

static int too_many_links(_unused_ void *userdata, Error *error) {
        return error_set(error, -ELOOP, "too many levels of symbolic links");
}

int image_lookup(
        Image *image, const char *path, bool follow, ImageInode *ret, char **ret_resolved, Error *error) {
        static const ResolveOperations operations = {
                require_directory, go_down, go_up, go_to_root, read_link, too_many_links,
        };
        _cleanup_(lookup_done) ImageLookup lookup = { .image = image };
        ResolveFlags flags = RESOLVE_FOLLOW | RESOLVE_TRAILING_SLASH | (follow ? RESOLVE_FOLLOW_LAST : 0);

        int r = resolve_path(&operations, &lookup, path, flags, error);
        if (r < 0)
                return error_prefix(error, r, "%s", path);

        if (ret_resolved) {
                char *resolved = lookup.path.n == 0
                                         ? strdup("")
                                         : strndup((char *) lookup.path.items + 1, lookup.path.n - 1);
                if (!resolved)
                        return error_oom(error);
                *ret_resolved = resolved;
        }
        *ret = lookup.inode;
        return 0;
}
