/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The public API of the reader. It checks arguments, and wraps inodes and cursors in opaque handles. */

#include <stdio.h>
#include <string.h>

#include "image/internal.h"

struct sqfsd_inode {
        Image *image;
        ImageInode inode;
};

struct sqfsd_directory {
        Image *image;
        DirectoryCursor cursor;
};

#define REQUIRE(condition, error)                                                                \
        do {                                                                                     \
                if (!(condition))                                                                \
                        return error_set(error, -EINVAL, "%s() needs %s", __func__, #condition); \
        } while (false)

_public_ int
sqfsd_image_open(int fd, uint64_t offset, uint32_t flags, sqfsd_image **ret, sqfsd_error *error) {
        REQUIRE(fd >= 0 && flags == 0 && ret, error);

        return image_open(fd, offset, ret, error);
}

_public_ sqfsd_image *sqfsd_image_free(sqfsd_image *image) {
        return image_free(image);
}

_public_ int sqfsd_image_get_info(const sqfsd_image *image, sqfsd_image_info *ret) {
        REQUIRE(image && ret, NULL);

        const ImageInfo *info = &image->info;
        *ret = (sqfsd_image_info){
                .size = info->super.bytes_used,
                .mtime = info->super.mtime,
                .block_size = info->super.block_size,
                .n_inodes = info->super.n_inodes,
                .version_major = info->dialect.major,
                .version_minor = info->dialect.minor,
        };
        (void) snprintf(ret->compressor, sizeof(ret->compressor), "%s", codec_name(info->codec));
        return 0;
}

static int inode_new(Image *image, const ImageInode *inode, sqfsd_inode **ret, Error *error) {
        sqfsd_inode *handle = malloc(sizeof(*handle));

        if (!handle)
                return error_oom(error);

        *handle = (sqfsd_inode){ image, *inode };
        *ret = handle;
        return 0;
}

_public_ int sqfsd_image_lookup(
        sqfsd_image *image, const char *path, uint32_t flags, sqfsd_inode **ret, sqfsd_error *error) {
        ImageInode inode;
        int r;

        REQUIRE(image && path && (flags & ~SQFSD_LOOKUP_NOFOLLOW) == 0 && ret, error);

        r = image_lookup(image, path, !(flags & SQFSD_LOOKUP_NOFOLLOW), &inode, NULL, error);
        return r < 0 ? r : inode_new(image, &inode, ret, error);
}

_public_ sqfsd_inode *sqfsd_inode_free(sqfsd_inode *inode) {
        free(inode);
        return NULL;
}

_public_ int sqfsd_inode_stat(const sqfsd_inode *inode, sqfsd_stat *ret) {
        REQUIRE(inode && ret, NULL);

        const ImageInode *stored = &inode->inode;
        *ret = (sqfsd_stat){
                .id = stored->reference,
                .size = stored->size,
                .mtime = stored->mtime,
                .mode = image_inode_mode(stored),
                .uid = stored->uid,
                .gid = stored->gid,
                .n_links = stored->n_links,
                .device_major = stored->device_major,
                .device_minor = stored->device_minor,
        };
        return 0;
}

_public_ int64_t
sqfsd_inode_read(const sqfsd_inode *inode, uint64_t offset, void *buffer, size_t size, sqfsd_error *error) {
        REQUIRE(inode && (buffer || size == 0), error);

        return image_read(inode->image, &inode->inode, offset, buffer, size, error);
}

_public_ int sqfsd_inode_read_link(const sqfsd_inode *inode, char **ret, sqfsd_error *error) {
        char target[LIMIT_SYMLINK + 1];
        int r;

        REQUIRE(inode && ret, error);

        r = image_read_link(inode->image, &inode->inode, target, error);
        if (r < 0)
                return r;

        char *copy = strdup(target);
        if (!copy)
                return error_oom(error);

        *ret = copy;
        return 0;
}

/* Collects the value of `wanted` and returns 1 if it is there. With NULL, collects all names. */
static int collect_xattrs(const sqfsd_inode *inode, const char *wanted, Buffer *collected, Error *error) {
        _cleanup_free_ ImageXattr *xattr = malloc(sizeof(*xattr));
        XattrCursor cursor;
        int r;

        if (!xattr)
                return error_oom(error);

        r = image_xattrs_begin(inode->image, &inode->inode, &cursor, error);
        if (r < 0)
                return r;

        while ((r = image_xattrs_next(inode->image, &cursor, xattr, error)) > 0) {
                if (!wanted && buffer_append(collected, xattr->name, strlen(xattr->name) + 1) < 0)
                        return error_oom(error);
                if (wanted && strcmp(wanted, xattr->name) == 0)
                        return buffer_append(collected, xattr->value, xattr->size) < 0 ? error_oom(error)
                                                                                       : 1;
        }
        return r;
}

_public_ int
sqfsd_inode_list_xattrs(const sqfsd_inode *inode, char **ret, size_t *ret_size, sqfsd_error *error) {
        _cleanup_array_ Buffer names = {};
        int r;

        REQUIRE(inode && ret && ret_size, error);

        r = collect_xattrs(inode, NULL, &names, error);
        if (r < 0)
                return r;

        *ret_size = names.n;
        *ret = (char *) TAKE_PTR(names.items);
        return 0;
}

_public_ int sqfsd_inode_get_xattr(
        const sqfsd_inode *inode, const char *name, void **ret, size_t *ret_size, sqfsd_error *error) {
        _cleanup_array_ Buffer value = {};
        int r;

        REQUIRE(inode && name && ret && ret_size, error);

        r = collect_xattrs(inode, name, &value, error);
        if (r < 0)
                return r;
        if (r == 0)
                return error_set(error, -ENODATA, "no extended attribute is named %s", name);
        if (array_append(&value, 0) < 0)
                return error_oom(error);

        *ret_size = value.n - 1;
        *ret = TAKE_PTR(value.items);
        return 0;
}

_public_ int sqfsd_directory_open(const sqfsd_inode *inode, sqfsd_directory **ret, sqfsd_error *error) {
        _cleanup_free_ sqfsd_directory *directory = NULL;
        int r;

        REQUIRE(inode && ret, error);

        directory = malloc(sizeof(*directory));
        if (!directory)
                return error_oom(error);

        directory->image = inode->image;
        r = image_directory_begin(inode->image, &inode->inode, &directory->cursor, error);
        if (r < 0)
                return r;

        *ret = TAKE_PTR(directory);
        return 0;
}

_public_ sqfsd_directory *sqfsd_directory_free(sqfsd_directory *directory) {
        free(directory);
        return NULL;
}

_public_ int sqfsd_directory_next(sqfsd_directory *directory,
                                  const char **ret_name,
                                  sqfsd_inode **ret_inode,
                                  sqfsd_error *error) {
        ImageInode inode;
        int r;

        REQUIRE(directory && ret_name, error);

        r = image_directory_next(directory->image, &directory->cursor, error);
        if (r <= 0)
                return r;

        const ImageEntry *entry = &directory->cursor.entry;
        if (ret_inode) {
                r = image_entry_inode(directory->image, entry, &inode, error);
                if (r >= 0)
                        r = inode_new(directory->image, &inode, ret_inode, error);
                if (r < 0)
                        return error_prefix(error, r, "%s", entry->name);
        }

        *ret_name = entry->name;
        return 1;
}
