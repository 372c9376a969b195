/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/**
 * Reads SquashFS images: version 4.0, versions 2 and 3, both byte orders, and the vendors' variants.
 *
 * An image is untrusted. Whatever it holds, a call returns a result or an error, within bounded memory.
 * Functions that can fail return a negative errno value, leave their `ret` arguments alone, and describe the
 * cause in `error`, which may be NULL. Any of them can return -EBADMSG for a damaged image, -EINVAL for a
 * bad argument or an unknown flag, -ENOMEM, or the errors of pread(2).
 *
 * An image and its inodes may be used by any number of threads at once; a directory stream by one at a time.
 * Names, paths and link targets are bytes in no particular encoding.
 */

#include <stddef.h>
#include <stdint.h>

#include "sqfsd-error.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct sqfsd_image sqfsd_image;
typedef struct sqfsd_inode sqfsd_inode;
typedef struct sqfsd_directory sqfsd_directory;

/** What an image says about itself. Later versions give the reserved fields a meaning; they are zero now. */
typedef struct sqfsd_image_info {
        uint64_t size; /**< In bytes, without padding. */
        int64_t mtime; /**< In seconds since 1970. */
        uint32_t block_size;
        uint32_t n_inodes;
        uint16_t version_major;
        uint16_t version_minor;
        char compressor[12]; /**< Such as "zstd", with a NUL after it. */
        uint64_t reserved[8];
} sqfsd_image_info;

/** An inode's attributes, as stat(2) would give them on the mounted image. */
typedef struct sqfsd_stat {
        uint64_t id;   /**< Shared by hard links, and by nothing else in the image. */
        uint64_t size; /**< Of a file's content, a link's target or a directory's listing. */
        int64_t mtime; /**< In seconds since 1970. */
        uint32_t mode; /**< The S_IF* type and the permission bits. */
        uint32_t uid;
        uint32_t gid;
        uint32_t n_links;
        uint32_t device_major;
        uint32_t device_minor;
        uint64_t reserved[8];
} sqfsd_stat;

/**
 * Opens the image that starts `offset` bytes into a file or block device. `flags` must be 0.
 * The image keeps a duplicate of `fd` and never moves its position; the caller still owns `fd`.
 * Release the result with sqfsd_image_free().
 *
 * Returns 0; -EMEDIUMTYPE if no image starts there; -ENODATA if it is cut short; or -EOPNOTSUPP for a
 * version or a compressor that this build cannot read.
 */
int sqfsd_image_open(int fd, uint64_t offset, uint32_t flags, sqfsd_image **ret, sqfsd_error *error);

/** Closes an image, whose inodes and directory streams must be freed first. Accepts NULL; returns NULL. */
sqfsd_image *sqfsd_image_free(sqfsd_image *image);

/** Fills in `ret`. Returns 0. */
int sqfsd_image_get_info(const sqfsd_image *image, sqfsd_image_info *ret);

/** If the path ends in a symbolic link, return the link itself. */
#define SQFSD_LOOKUP_NOFOLLOW UINT32_C(1)

/**
 * Finds the inode at a path, counted from the image's root whether or not it starts with a slash.
 * Symbolic links are followed inside the image; neither they nor ".." can leave it.
 * Release the result with sqfsd_inode_free().
 *
 * Returns 0, -ENOENT, -ENOTDIR, -ELOOP or -ENAMETOOLONG.
 */
int sqfsd_image_lookup(
        sqfsd_image *image, const char *path, uint32_t flags, sqfsd_inode **ret, sqfsd_error *error);

/** Accepts NULL; returns NULL. */
sqfsd_inode *sqfsd_inode_free(sqfsd_inode *inode);

/** Fills in `ret`. Returns 0. */
int sqfsd_inode_stat(const sqfsd_inode *inode, sqfsd_stat *ret);

/**
 * Reads from a regular file, at any offset. Holes read as zeros.
 *
 * Returns the number of bytes, which is below `size` only at the end of the file; -EISDIR for a directory;
 * or -EINVAL for any other type.
 */
int64_t
sqfsd_inode_read(const sqfsd_inode *inode, uint64_t offset, void *buffer, size_t size, sqfsd_error *error);

/** Gives a symbolic link's target, which the caller releases with free(). Returns 0 or -EINVAL. */
int sqfsd_inode_read_link(const sqfsd_inode *inode, char **ret, sqfsd_error *error);

/**
 * Gives the names of the extended attributes, such as "user.origin", each followed by a NUL, as listxattr(2)
 * does. The caller releases `*ret` with free(); it is NULL if `*ret_size` is 0. Returns 0.
 */
int sqfsd_inode_list_xattrs(const sqfsd_inode *inode, char **ret, size_t *ret_size, sqfsd_error *error);

/**
 * Gives the value of an extended attribute, followed by a NUL that `*ret_size` does not count. The caller
 * releases `*ret` with free(). Returns 0, or -ENODATA if the inode has no such attribute.
 */
int sqfsd_inode_get_xattr(
        const sqfsd_inode *inode, const char *name, void **ret, size_t *ret_size, sqfsd_error *error);

/**
 * Starts to list a directory. The stream does not need `inode` afterwards. Release the result with
 * sqfsd_directory_free(). Returns 0 or -ENOTDIR.
 */
int sqfsd_directory_open(const sqfsd_inode *inode, sqfsd_directory **ret, sqfsd_error *error);

/** Accepts NULL; returns NULL. */
sqfsd_directory *sqfsd_directory_free(sqfsd_directory *directory);

/**
 * Gives the next entry. Names come in byte order (in any order from version 2.0), hold no slash, and are
 * never "." or "..". `*ret_name` belongs to the stream and is valid until the next call on it. `ret_inode`
 * may be NULL, which saves reading the inode; otherwise release the inode with sqfsd_inode_free().
 *
 * A hostile image can make a directory contain itself: a caller that descends must refuse a directory whose
 * `id` it has seen before.
 *
 * Returns 1, or 0 after the last entry.
 */
int sqfsd_directory_next(sqfsd_directory *directory,
                         const char **ret_name,
                         sqfsd_inode **ret_inode,
                         sqfsd_error *error);

#ifdef __cplusplus
}
#endif
