/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Makes the headers of a tar's members. What a ustar header cannot hold goes into a member before it:
 *
 *   - large numbers and xattrs (as SCHILY.xattr) into pax records;
 *   - long names into GNU's long-name members, because a reader converts a pax path to its locale;
 *   - the name and size of a sparse file into the pax records of GNU's sparse format 1.0.
 *
 * The functions append to a buffer, and return 0 or -ENOMEM. */

#include <tar.h>

#include "base/array.h"
#include "tar/header.h"

typedef struct TarMember {
        char type; /* REGTYPE, DIRTYPE and so on */
        const char *path;
        const char *target; /* of a symbolic or hard link, else NULL */
        uint32_t permissions, uid, gid, mtime;
        uint32_t device_major, device_minor;
        uint64_t size; /* of what follows the header */

        /* If not 0, the member is a sparse file of this size, whose content starts with a map of its data.
         */
        uint64_t sparse_size;
} TarMember;

_must_check_ int tar_add_xattr_record(Buffer *records, const char *name, const void *value, size_t size);

/* Appends all that comes before the member's content. `records` has the caller's pax records, if any, and is
 * added to. */
_must_check_ int tar_add_headers(Buffer *out, const TarMember *member, Buffer *records);

/* For output that failed between two members, which readers would take for a whole tar. Appends a header
 * whose content never comes, so that they report the tar as truncated. */
_must_check_ int tar_add_truncation_mark(Buffer *out);
