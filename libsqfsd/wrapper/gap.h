/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* A gap lies between the end of some content, an image or a layer, and the end of the region that holds it.
 * gap.c explains its parts. Private to this folder. */

#include "wrapper/marker.h"

/* Zeros up to the next multiple of `zero_unit` from `zero_base`, then `fill`. */
typedef struct GapPadding {
        uint64_t zero_unit, zero_base;
        uint8_t fill;
} GapPadding;

/* What the layers, or the user, know about the flash. */
typedef struct FlashLayout {
        uint64_t start; /* an offset in the file that lands on the start of an erase block, or 0 */
        bool has_start;
        bool after_unknown;   /* bytes that are not understood come first, and may not be flashed */
        uint32_t erase_block; /* or 0 */
} FlashLayout;

typedef struct Gap {
        Span span;
        GapPadding padding; /* right after the content */

        OverlayMarkers markers;
        MarkerRule rule; /* for the new markers */
        GapPadding between_markers, after_markers;
        bool misplaced_markers; /* no erase block explains them, so they count as foreign data */

        uint64_t foreign;     /* where data that is not understood starts, or span.end */
        uint64_t padding_end; /* at or after that, since the data may begin with what looks like padding */
        uint64_t ceiling;     /* what content and markers must not pass, or UINT64_MAX; rebuild.c sets it */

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

/* Whether there are markers, but none for the rule's erase block. */
bool gap_lacks_marker(const Gap *gap);

/* By how many bytes the old content and its markers pass the ceiling. */
uint64_t gap_excess(const Gap *gap);

/* Gives the end of the gap once the content ends at `content_end`. Returns false if that does not fit. */
bool gap_plan(const Gap *gap, uint64_t content_end, uint64_t *ret_end);

/* Writes the new gap into `span`, which reaches from the new content's end to what gap_plan() gave. */
int gap_write(const Gap *gap, const WrapperFile *input, Span span, const WrapperFile *output, Error *error);
