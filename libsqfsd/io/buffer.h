/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include <stdlib.h>

#include "base/macro.h"

/* Like malloc(), for memory into which a file is read from its start.
 *
 * A large block from malloc() begins 16 bytes into a page. AMD's Zen 3 copies slowly to a target that is so
 * little ahead of the source in its page: a cached file was read at 1.5 GB/s, and at 7.3 GB/s into this. */
static inline void *io_buffer_new(size_t size) {
        void *buffer;

        return posix_memalign(&buffer, KIB(4), size) == 0 ? buffer : NULL;
}
