/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* The headers of a POSIX tar. Long names take GNU's records, which hold bytes, where a pax record would be
 * converted by the reader's locale; sparse files take GNU's format 1.0; attributes are SCHILY.xattr. */

#include "base/array.h"
#include "image/image.h"

#define TAR_BLOCK 512

typedef struct TarMember {
        const ImageInode *inode; /* of any type but a socket */
        const char *path;
        const char *target; /* of a symbolic or hard link, else NULL */
        bool hard_link;
        bool sparse;
        uint64_t size; /* of what follows the header */
} TarMember;

/* These return 0 or -ENOMEM. */

_must_check_ int tar_add_xattr_record(Buffer *records, const ImageXattr *xattr);

/* Appends all that comes before the member's content, with the pax records that the caller has made. */
_must_check_ int tar_add_headers(Buffer *out, const TarMember *member, Buffer *records);

/* A header that promises more. Readers take a tar that merely stops between two members for a whole one. */
_must_check_ int tar_add_cut_mark(Buffer *out);

static inline size_t tar_padding(uint64_t size) {
        return -size % TAR_BLOCK;
}
