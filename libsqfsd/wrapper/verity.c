/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* A dm-verity hash tree, which no wrapper can renew; seal/find.h has those that a repack can. It follows the
 * image and does not hold it, so it is no layer: wrapper.c looks for it in the gaps. */

#include "wrapper/layer.h"

#define ANDROID_VERITY_MAGIC 0xb001b001

int verity_detect(const WrapperFile *file, Span span, Error *error) {
        uint8_t magic[8];

        int r = file_peek(file, span, magic, sizeof(magic), error);
        if (r <= 0)
                return r;
        return memcmp(magic, "verity\0", sizeof(magic)) == 0 || peek_le32(magic) == ANDROID_VERITY_MAGIC;
}
