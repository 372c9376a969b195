/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* The header block of a tar, as POSIX ustar lays it out. A tar is a series of members, each a header and
 * then its content padded to whole blocks, and ends in two blocks of zeros. Numbers are octal text. */

#include "base/macro.h"

#define TAR_BLOCK 512
#define TAR_SIZE_MAX UINT64_C(077777777777) /* what the size field can hold */

/* Members whose content describes the next member. <tar.h> has the ordinary types. */
#define TAR_TYPE_PAX 'x'
#define TAR_TYPE_LONG_NAME 'L'
#define TAR_TYPE_LONG_TARGET 'K'

/* A text that fills its field has no NUL. */
typedef struct TarHeader {
        char name[100];
        char mode[8], uid[8], gid[8], size[12], mtime[12];
        char checksum[8];
        char type;
        char target[100];
        char magic[6], version[2];
        char user[32], group[32];
        char major[8], minor[8];
        char prefix[155];
        char unused[12];
} TarHeader;

static_assert(sizeof(TarHeader) == TAR_BLOCK, "fixed by the format");

/* Returns false, and writes zero, if the number is too large for the field. */
bool tar_put_number(char *field, size_t size, uint64_t value);
#define TAR_PUT_NUMBER(field, value) tar_put_number(field, sizeof(field), value)

/* Returns false if the size field holds no octal number up to TAR_SIZE_MAX. */
bool tar_header_get_size(const TarHeader *header, uint64_t *ret);

/* Call this after the last change to any other field. */
void tar_header_set_checksum(TarHeader *header);
bool tar_header_checksum_matches(const TarHeader *header);

/* Whether the block is all zeros. */
bool tar_header_is_end_marker(const TarHeader *header);

/* The number of zeros that follow content of this size. */
static inline size_t tar_padding(uint64_t size) {
        return -size % TAR_BLOCK;
}
