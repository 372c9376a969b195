/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Our lz4 parser, which serves the high and small presets. */

#include "round-trip.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
        round_trip(CODEC_LZ4, data, size);
        return 0;
}
