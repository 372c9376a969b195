/* SPDX-License-Identifier: LGPL-2.1-or-later */
#if HAVE_LIBDEFLATE
#include <libdeflate.h>
#elif HAVE_GZIP
#include <zlib.h>
#endif

#include "base/crc32.h"

uint32_t crc32_add(uint32_t crc, const void *bytes, size_t size) {
#if HAVE_LIBDEFLATE
        return libdeflate_crc32(crc, bytes, size);
#elif HAVE_GZIP
        return crc32_z(crc, bytes, size);
#else
        crc = ~crc;
        for (size_t i = 0; i < size; i++) {
                crc ^= ((const uint8_t *) bytes)[i];
                for (unsigned bit = 0; bit < 8; bit++)
                        crc = crc >> 1 ^ (crc & 1 ? 0xedb88320U : 0);
        }
        return ~crc;
#endif
}
