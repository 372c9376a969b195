/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Our LZMA parser and range encoder, for xz and legacy lzma. */

#include "round-trip.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
        round_trip(CODEC_XZ, data, size);
        return 0;
}
