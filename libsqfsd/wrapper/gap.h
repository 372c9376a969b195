/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* What lies between the end of some content, an image or a layer, and the end of the region that holds it:
 * padding, OpenWrt's overlay markers, more padding, and then perhaps data that is not understood. Nothing
 * records the rules by which it was made, so they are inferred. Private to this folder. */

#include "wrapper/file.h"

/* One for each erase block size that OpenWrt marks. */
#define GAP_MARKERS_MAX 6

/* Zeros up to a boundary, then `fill`. */
typedef struct Padding {
        uint64_t zero_unit, zero_base;
        uint8_t fill;
} Padding;

typedef struct Gap {
        Span span;
        Padding padding;

        /* A marker goes at the first boundary of each erase block size, counted from `marker_base`. */
        uint32_t erase_sizes; /* a set of powers of two; empty without markers */
        uint64_t marker_base;
        Padding after_markers;

        uint64_t foreign; /* where the data that must not move starts, or span.end */

        /* Without such data the end follows the content, to a multiple of `unit` from the old end. */
        uint64_t unit;
        bool fills_partition; /* more padding than any unit explains */
        bool never_shrinks, never_grows;
} Gap;

/* `content` is what the gap follows, and `region` holds both. */
int gap_read(const WrapperFile *file, Span content, Span region, Gap *ret, Error *error);

static inline bool gap_has_foreign_data(const Gap *gap) {
        return gap->foreign < gap->span.end;
}

/* Where the gap ends after content that ends elsewhere. Returns false if that does not fit. */
bool gap_plan(const Gap *gap, uint64_t content_end, uint64_t *ret_end);

/* Fills `span`, which is as planned. */
int gap_write(const Gap *gap, const WrapperFile *input, Span span, const WrapperFile *output, Error *error);
