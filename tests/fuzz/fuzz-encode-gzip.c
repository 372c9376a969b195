/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Our gzip parser, and the choice between it and the library. */

#include "round-trip.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
        round_trip(CODEC_GZIP, data, size);
        return 0;
}
