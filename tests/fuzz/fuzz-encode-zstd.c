/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Our zstd parser and block splitter. */

#include "round-trip.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
        round_trip(CODEC_ZSTD, data, size);
        return 0;
}
