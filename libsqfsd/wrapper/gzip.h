/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "wrapper/container.h"

#define GZIP_MAGIC_SIZE 4

/* The magic, the one method there is, and no reserved flag. */
static inline bool gzip_has_magic(const uint8_t bytes[GZIP_MAGIC_SIZE]) {
        return bytes[0] == 0x1f && bytes[1] == 0x8b && bytes[2] == 8 && bytes[3] < 0x20;
}

/* Expands the members that start the region. Damage is -EBADMSG, and a build without zlib gives
 * -EOPNOTSUPP. `ret_end` says how far it read, on failure too. */
int gzip_open(const ContainerProbe *probe, Container **ret, uint64_t *ret_end, Error *error);
