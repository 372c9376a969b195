/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Whether an image starts at some place, judged by its superblock alone. */

#include "base/error.h"
#include "format/decode.h"

/* The first byte of every magic, standard or a vendor's, for a scan to look for. */
#define IMAGE_MAGIC_FIRST_BYTES "hsqtz"

bool image_has_magic(const uint8_t bytes[4]);

/* Checks the whole superblock, and so rules out stray magic bytes. Pass HEADER_SIZE_MAX bytes, or all that
 * there are. Returns 0; -EMEDIUMTYPE without a magic; -ENODATA if the superblock itself is cut short;
 * -EOPNOTSUPP for an unknown version; or -EBADMSG. With a NULL error it allocates nothing. */
int image_probe_bytes(const void *bytes, size_t size, ImageHeader *ret, Error *error);

/* The same on a file or block device. -EMEDIUMTYPE comes with what the file looks like, and an image that
 * the file does not hold in full gives -ENODATA with the number of bytes that are missing. */
int image_probe(int fd, uint64_t offset, ImageHeader *ret, Error *error);

/* Such as "a tar archive" or "an EROFS image", from a file's first 4096 bytes; or NULL. */
const char *image_guess_other_format(const void *bytes, size_t size);

/* Of a regular file or a block device. Anything else is -ESPIPE or -EISDIR, with advice in the message. */
int image_file_size(int fd, uint64_t *ret, Error *error);
