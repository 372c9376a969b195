/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "codec/settings.h"

/* With compat, short blocks such as the tables' get libdeflate's optimal parser. They take little of a
 * large image's time, and keep a small image from outgrowing mksquashfs's by chance. */
static inline bool gzip_favours_size(const CodecSettings *settings, size_t size) {
        return uses_compat_levels(settings) && size <= MIN(settings->block_size / 2, METADATA_SIZE);
}
