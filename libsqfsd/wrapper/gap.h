/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* A gap lies between the end of some content, an image or a layer, and the end of the region that holds it.
 * gap.c explains its parts. Private to this folder. */

#include "wrapper/file.h"

/* One for each erase block size that OpenWrt marks. */
#define GAP_MARKERS_MAX 6

/* Zeros up to the next multiple of `zero_unit` from `zero_base`, then `fill`. */
typedef struct GapPadding {
        uint64_t zero_unit, zero_base;
        uint8_t fill;
} GapPadding;

/* What the layers, or the user, know about the flash. */
typedef struct FlashLayout {
        bool has_start;
        uint64_t start;       /* an offset in the file that lands on the start of an erase block */
        uint32_t erase_block; /* or 0 */
} FlashLayout;

typedef struct Gap {
        Span span;
        GapPadding padding; /* right after the content */

        /* A marker goes at the first boundary of each erase block size, counted from `marker_base`. */
        uint32_t erase_sizes; /* powers of two, ORed together; 0 without markers */
        uint64_t marker_base;
        GapPadding after_markers;
        bool lacks_marker; /* there are markers, but none for the flash's erase block */

        uint64_t foreign; /* where data that is not understood starts, or span.end */
        uint64_t ceiling; /* what content and markers must not pass, or UINT64_MAX; rebuild.c sets it */

        /* Without foreign data, the gap's end moves with the content, by a multiple of `unit`. */
        uint64_t unit;
        bool fills_partition; /* there is more padding than any alignment explains */
        bool never_shrinks;
} Gap;

/* `content` is what the gap follows, and `region` holds both. */
int gap_read(const WrapperFile *file,
             Span content,
             Span region,
             const FlashLayout *flash,
             Gap *ret,
             Error *error);

static inline bool gap_has_foreign_data(const Gap *gap) {
        return gap->foreign < gap->span.end;
}

/* By how many bytes the old content and its markers pass the ceiling. */
uint64_t gap_excess(const Gap *gap);

/* Gives the end of the gap once the content ends at `content_end`. Returns false if that does not fit. */
bool gap_plan(const Gap *gap, uint64_t content_end, uint64_t *ret_end);

/* Writes the new gap into `span`, which reaches from the new content's end to what gap_plan() gave. */
int gap_write(const Gap *gap, const WrapperFile *input, Span span, const WrapperFile *output, Error *error);
