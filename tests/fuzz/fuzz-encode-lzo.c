/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Our LZO parser. */

#include "round-trip.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
        round_trip(CODEC_LZO, data, size);
        return 0;
}
