/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <string.h>

#include "image/internal.h"
#include "image/walk.h"

/* A directory whose children are being visited. */
typedef struct WalkFrame {
        ImageInode inode;
        DirectoryCursor cursor;
        size_t path_size, name_offset;
} WalkFrame;

struct ImageWalk {
        Image *image;
        WalkEntry entry;
        bool started, descend;
        Buffer path; /* with a NUL after it */
        ARRAY(WalkFrame) frames;
        Hashmap directories; /* by reference */
        Hashmap headers;     /* by their position in the directory table */
        Hashmap names;       /* by hash; only where listings are not sorted */
};

ImageWalk *image_walk_free(ImageWalk *walk) {
        if (!walk)
                return NULL;

        array_done(&walk->path);
        array_done(&walk->frames);
        hashmap_done(&walk->directories);
        hashmap_done(&walk->headers);
        hashmap_done(&walk->names);
        free(walk);
        return NULL;
}

static void cut_path(ImageWalk *walk, size_t size, size_t name_offset) {
        char *path = (char *) walk->path.items;

        path[size] = 0;
        walk->path.n = size;
        walk->entry.path = path;
        walk->entry.path_size = size;
        walk->entry.name = path + name_offset;
}

static int extend_path(ImageWalk *walk, const char *name, size_t size, Error *error) {
        if (array_reserve(&walk->path, size + 2) < 0)
                return error_oom(error);
        if (walk->path.n > 0)
                walk->path.items[walk->path.n++] = '/';

        memcpy(walk->path.items + walk->path.n, name, size);
        cut_path(walk, walk->path.n + size, walk->path.n);
        return 0;
}

int image_walk_new(Image *image, const ImageInode *top, const char *path, ImageWalk **ret, Error *error) {
        _cleanup_(image_walk_freep) ImageWalk *walk = calloc(1, sizeof(*walk));
        int r;

        if (!walk)
                return error_oom(error);

        walk->image = image;
        walk->entry.inode = *top;
        r = extend_path(walk, path, strlen(path), error);
        if (r < 0)
                return r;

        const char *slash = strrchr(walk->entry.path, '/');
        if (slash)
                walk->entry.name = slash + 1;

        *ret = TAKE_PTR(walk);
        return 0;
}

static int visit_once(Hashmap *seen, uint64_t key, const char *fault, Error *error) {
        if (hashmap_get(seen, key) != 0)
                return error_damaged(error, "%s", fault);
        return hashmap_add(seen, key, 1) < 0 ? error_oom(error) : 0;
}

static int visit_entry(ImageWalk *walk, Error *error) {
        const ImageInode *inode = &walk->entry.inode;

        walk->entry.depth = walk->frames.n;
        walk->entry.leaving = false;
        walk->descend = inode->type == INODE_DIRECTORY;
        if (!walk->descend)
                return 1;

        const char *fault = "this directory is also in the image under another name";
        if (hashmap_get(&walk->directories, inode->reference) != 0)
                for (size_t i = 0; i < walk->frames.n; i++)
                        if (walk->frames.items[i].inode.reference == inode->reference)
                                fault = "directory loop: this directory contains itself";

        return visit_once(&walk->directories, inode->reference, fault, error) ?: 1;
}

static int descend(ImageWalk *walk, Error *error) {
        WalkFrame frame = {
                .inode = walk->entry.inode,
                .path_size = walk->entry.path_size,
                .name_offset = walk->entry.name - walk->entry.path,
        };
        int r;

        walk->descend = false;
        r = image_directory_begin(walk->image, &frame.inode, &frame.cursor, error);
        if (r < 0)
                return r;
        return array_append(&walk->frames, frame) < 0 ? error_oom(error) : 0;
}

/* Each header of a listing may be visited only once. Directories that shared their entries would let a small
 * image describe a huge tree. */
static int next_child(ImageWalk *walk, WalkFrame *frame, Error *error) {
        DirectoryCursor *cursor = &frame->cursor;
        bool at_header = cursor->header_left == 0;
        int r;

        r = image_directory_next(walk->image, cursor, error);
        if (r <= 0)
                return r;
        if (walk->frames.n > LIMIT_DEPTH)
                return error_damaged(error, "directories are nested more than %d deep", LIMIT_DEPTH);
        if (!at_header)
                return 1;

        uint64_t position = cursor->header.block * METADATA_SIZE + cursor->header.offset;
        return visit_once(&walk->headers, position, "this directory shares its entries with another", error)
                       ?: 1;
}

static int advance(ImageWalk *walk, Error *error) {
        int r;

        if (!walk->started) {
                walk->started = true;
                return visit_entry(walk, error);
        }

        r = walk->descend ? descend(walk, error) : 0;
        if (r < 0 || walk->frames.n == 0)
                return r;

        WalkFrame *frame = &walk->frames.items[walk->frames.n - 1];
        const ImageEntry *child = &frame->cursor.entry;

        cut_path(walk, frame->path_size, frame->name_offset);
        r = next_child(walk, frame, error);
        if (r < 0)
                return r;
        if (r == 0) {
                walk->entry.inode = frame->inode;
                walk->entry.depth = --walk->frames.n;
                walk->entry.leaving = true;
                return 1;
        }

        r = extend_path(walk, child->name, child->name_size, error);
        if (r >= 0 && !image_sorts_names(walk->image))
                r = visit_once(&walk->names,
                               hash_bytes(child->name, child->name_size, frame->inode.reference),
                               "this name comes twice", error);
        if (r >= 0)
                r = image_entry_inode(walk->image, child, &walk->entry.inode, error);
        return r < 0 ? r : visit_entry(walk, error);
}

int image_walk_next(ImageWalk *walk, const WalkEntry **ret, Error *error) {
        int r;

        r = advance(walk, error);
        if (r < 0)
                return image_prefix_path(error, r, walk->entry.path);

        *ret = &walk->entry;
        return r;
}

void image_walk_skip(ImageWalk *walk) {
        walk->descend = false;
}

int image_prefix_path(Error *error, int code, const char *path) {
        static const size_t shown = 200;
        size_t size = strlen(path);

        if (size > 3 * shown)
                return error_prefix(error, code, "%.*s...%s", (int) shown, path, path + size - shown);
        return error_prefix(error, code, "%s", size > 0 ? path : "root directory");
}
