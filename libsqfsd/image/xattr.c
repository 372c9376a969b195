/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <string.h>

#include "image/internal.h"

/* A value can be stored once and named many times, so a small image could otherwise make whoever collects
 * an inode's attributes run out of memory. Each counts its name, its value and its bookkeeping. */
#define XATTR_BYTES_PER_INODE_MAX MIB(16)
#define XATTR_OVERHEAD 64

int image_xattrs_begin(Image *image, const ImageInode *inode, XattrCursor *ret, Error *error) {
        uint8_t set[XATTR_SET_SIZE];
        int r;

        *ret = (XattrCursor){};
        if (inode->xattrs == NO_XATTRS)
                return 0;

        r = metadata_read_record(image, TABLE_XATTR_SETS, inode->xattrs, set, error);
        if (r < 0)
                return r;

        ret->at = metadata_cursor(image, TABLE_XATTR_PAIRS, image_number(image, set, 8));
        ret->left = image_number(image, set + 8, 4);
        return 0;
}

static int read_number(Image *image, MetadataCursor *at, size_t size, uint64_t *ret, Error *error) {
        uint8_t bytes[8];
        int r;

        r = metadata_read(image, TABLE_XATTR_PAIRS, at, bytes, size, error);
        if (r < 0)
                return r;

        *ret = image_number(image, bytes, size);
        return 0;
}

static int read_name(Image *image, MetadataCursor *at, unsigned type, char *ret, Error *error) {
        static const char *const prefixes[] = { "user.", "trusted.", "security." };
        uint64_t size;
        int r;

        if (type >= ELEMENTSOF(prefixes))
                return error_damaged(error, "an xattr has the unknown type %u", type);

        r = read_number(image, at, 2, &size, error);
        if (r < 0)
                return r;
        if (size == 0 || size > LIMIT_XATTR_NAME - strlen(prefixes[type]))
                return error_damaged(error, "an xattr's name is empty or has more than %d bytes",
                                     LIMIT_XATTR_NAME);

        char *suffix = stpcpy(ret, prefixes[type]);
        r = metadata_read(image, TABLE_XATTR_PAIRS, at, suffix, size, error);
        if (r < 0)
                return r;
        if (memchr(suffix, 0, size))
                return error_damaged(error, "an xattr's name holds a NUL byte");

        suffix[size] = 0;
        return 0;
}

static int read_value(Image *image, MetadataCursor *at, ImageXattr *xattr, Error *error) {
        uint64_t size;
        int r;

        r = read_number(image, at, 4, &size, error);
        if (r < 0)
                return r;
        if (size > LIMIT_XATTR_VALUE)
                return error_damaged(error, "the value of %s has %" PRIu64 " bytes, above %d", xattr->name,
                                     size, LIMIT_XATTR_VALUE);

        xattr->size = size;
        return metadata_read(image, TABLE_XATTR_PAIRS, at, xattr->value, size, error);
}

static int read_value_elsewhere(Image *image, MetadataCursor *at, ImageXattr *xattr, Error *error) {
        uint64_t size, reference;
        int r;

        r = read_number(image, at, 4, &size, error);
        if (r < 0)
                return r;
        if (size != sizeof(reference))
                return error_damaged(error, "the reference to the value of %s has %" PRIu64 " bytes, not 8",
                                     xattr->name, size);

        r = read_number(image, at, sizeof(reference), &reference, error);
        if (r < 0)
                return r;

        MetadataCursor elsewhere = metadata_cursor(image, TABLE_XATTR_PAIRS, reference);
        return read_value(image, &elsewhere, xattr, error);
}

int image_xattrs_next(Image *image, XattrCursor *cursor, ImageXattr *ret, Error *error) {
        uint64_t type;
        int r;

        if (cursor->left == 0)
                return 0;
        cursor->left--;

        r = read_number(image, &cursor->at, 2, &type, error);
        if (r >= 0)
                r = read_name(image, &cursor->at, type & ~XATTR_OUT_OF_LINE, ret->name, error);
        if (r >= 0)
                r = (type & XATTR_OUT_OF_LINE ? read_value_elsewhere : read_value)(image, &cursor->at, ret,
                                                                                   error);
        if (r < 0)
                return r;

        cursor->bytes_read += XATTR_OVERHEAD + strlen(ret->name) + ret->size;
        if (cursor->bytes_read > XATTR_BYTES_PER_INODE_MAX)
                return error_damaged(error, "the xattrs of one inode take more than %" PRIu64 " MiB",
                                     XATTR_BYTES_PER_INODE_MAX >> 20);
        return 1;
}
