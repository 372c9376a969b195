/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Infers how the space after an image or a layer was padded, so that new content can be padded alike.
 *
 *     content | padding | marker | padding | marker | padding | foreign data | end of the region
 *
 * Every part is optional. Padding is zeros, then 0xff as in erased flash. The markers are OpenWrt's, which
 * marker.c explains. Foreign data is whatever else follows, such as a kernel at a fixed offset.
 *
 * Nothing records the alignment that was used, nor where it was counted from. So the usual units are tried,
 * likeliest first, from each likely origin, and the first that gives the offset in the file is taken as the
 * rule. Padding that no rule explains is taken to be deliberate, and never shrinks. It sets no limit.
 *
 * Foreign data never moves, since something that we cannot see may know its offset. It is the limit for the
 * content. */

#include "wrapper/gap.h"

#define PAGE 4096

/* Several sizes often explain the same bytes, so these lists put the likeliest first. Zeros come from the
 * tools that make images and archives, 0xff from those that know about flash. */
#define N_UNITS 9
static const uint32_t zero_units[N_UNITS] = { KIB(4), KIB(1), 1, 4, 16, 512, KIB(64), KIB(128), KIB(256) };
static const uint32_t flash_units[N_UNITS] = { KIB(64), KIB(128), KIB(256), KIB(16), KIB(8),
                                               KIB(4),  KIB(1),   16,       4 };

enum {
        ORIGIN_FLASH,
        ORIGIN_FILE,
        ORIGIN_REGION,
        ORIGIN_CONTENT,
        N_ORIGINS,
};

/* The offsets that alignment may have been counted from, likeliest first. */
typedef struct AlignmentOrigins {
        uint64_t at[N_ORIGINS];
} AlignmentOrigins;

/* Returns the first unit by which `span.start` rounds up to `span.end` from some origin, or 0. */
static uint64_t explain_padding(Span span, const uint32_t units[N_UNITS], const AlignmentOrigins *origins) {
        for (size_t i = 0; i < N_UNITS; i++)
                for (size_t j = 0; j < ELEMENTSOF(origins->at); j++)
                        if (align_from(span.start, units[i], origins->at[j]) == span.end)
                                return units[i];
        return 0;
}

/* Moves `rest` past the padding. Zeros after 0xff count only if nothing follows them. */
static int read_padding(const WrapperFile *file,
                        Span *rest,
                        const AlignmentOrigins *origins,
                        GapPadding *ret,
                        Error *error) {
        uint64_t start = rest->start;

        int r = file_skip(file, rest, 0, error);
        uint64_t zeros_end = rest->start;
        if (r >= 0)
                r = file_skip(file, rest, 0xff, error);
        if (r < 0)
                return r;

        *ret = (GapPadding){ .zero_unit = 1 };
        if (rest->start == zeros_end)
                return 0;

        *ret = (GapPadding){ .zero_unit = 1, .zero_base = zeros_end, .fill = 0xff };
        if (zeros_end > start)
                ret->zero_unit = explain_padding((Span){ start, zeros_end }, zero_units, origins) ?: 1;

        Span after = *rest;
        r = file_skip(file, &after, 0, error);
        if (after.start == after.end)
                *rest = after;
        return r;
}

/* Moves `rest` past the markers and the padding after each. */
static int
read_markers(const WrapperFile *file, Span *rest, const AlignmentOrigins *origins, Gap *gap, Error *error) {
        while (gap->markers.n < MARKERS_MAX) {
                uint8_t bytes[MARKER_SIZE];

                int r = file_peek(file, *rest, bytes, sizeof(bytes), error);
                if (r <= 0 || memcmp(bytes, MARKER, MARKER_SIZE) != 0)
                        return MIN(r, 0);

                gap->between_markers = gap->markers.n > 0 ? gap->after_markers : gap->padding;
                gap->markers.at[gap->markers.n++] = rest->start;
                rest->start += MARKER_SIZE;
                r = read_padding(file, rest, origins, &gap->after_markers, error);
                if (r < 0)
                        return r;
        }
        return 0;
}

static bool explain_markers(Gap *gap, const AlignmentOrigins *origins, const FlashLayout *flash) {
        const OverlayMarkers *markers = &gap->markers;

        for (size_t i = 0; i < N_ORIGINS; i++)
                if (marker_rule_infer(markers, gap->span.start, origins->at[i], flash->erase_block,
                                      &gap->rule))
                        return true;
        if (marker_rule_infer_partly(markers, gap->span.start, flash->start, flash->erase_block, &gap->rule))
                return true;

        /* A header that is stripped before flashing shifts every boundary by a size that we do not know. So
         * the last resort is to count from a marker itself. */
        gap->misplaced_markers = flash->has_start || !flash->after_unknown;
        return !gap->misplaced_markers &&
               marker_rule_infer(markers, gap->span.start, markers->at[markers->n - 1], flash->erase_block,
                                 &gap->rule);
}

static uint64_t end_of_markers(const OverlayMarkers *markers, uint64_t content_end) {
        return markers->n > 0 ? markers->at[markers->n - 1] + MARKER_SIZE : content_end;
}

/* Data may itself begin with what looks like padding, as a MIPS kernel does with its zeros. So it is taken
 * to start at the last page boundary, if there is one in the padding. */
static uint64_t start_of_foreign_data(Span padding, const AlignmentOrigins *origins) {
        uint64_t start = 0;

        for (size_t i = 0; i < ELEMENTSOF(origins->at); i++) {
                uint64_t excess = (padding.end - origins->at[i]) % PAGE;

                if (excess <= span_size(padding))
                        start = MAX(start, padding.end - excess);
        }
        return start ?: padding.end;
}

int gap_read(const WrapperFile *file,
             Span content,
             Span region,
             const FlashLayout *flash,
             Gap *ret,
             Error *error) {
        const AlignmentOrigins origins = { {
                [ORIGIN_FLASH] = flash->start,
                [ORIGIN_FILE] = 0,
                [ORIGIN_REGION] = region.start,
                [ORIGIN_CONTENT] = content.start,
        } };
        Gap gap = { .span = { content.end, region.end }, .foreign = region.end };
        Span rest = gap.span;

        int r = read_padding(file, &rest, &origins, &gap.padding, error);
        if (r >= 0)
                r = read_markers(file, &rest, &origins, &gap, error);
        if (r < 0)
                return r;
        if (gap.markers.n > 0 && !explain_markers(&gap, &origins, flash)) {
                rest.start = gap.markers.at[0];
                gap.markers.n = 0;
        }

        Span padding = { end_of_markers(&gap.markers, content.end), rest.start };
        gap.padding_end = padding.end;
        if (rest.start < rest.end)
                gap.foreign = start_of_foreign_data(padding, &origins);

        uint8_t fill = gap.markers.n > 0 ? gap.after_markers.fill : gap.padding.fill;
        gap.unit = explain_padding(padding, fill ? flash_units : zero_units, &origins);
        if (gap.unit == 0) {
                gap.unit = PAGE;
                gap.never_shrinks = true;
                gap.fills_partition = start_of_foreign_data(padding, &origins) == padding.end &&
                                      span_size(padding) >= PAGE;
        }

        *ret = gap;
        return 0;
}

bool gap_lacks_marker(const Gap *gap) {
        for (size_t i = 0; i < gap->markers.n; i++)
                if (gap->markers.at[i] == marker_rule_overlay_start(&gap->rule, gap->span.start))
                        return false;
        return gap->markers.n > 0;
}

uint64_t gap_excess(const Gap *gap) {
        uint64_t used = end_of_markers(&gap->markers, gap->span.start);

        return used - MIN(used, gap->ceiling);
}

/* The device erases the marker's whole block. An old file that leaves less than that is not held to it. */
static bool overlay_fits(const Gap *gap, uint64_t content_end) {
        if (gap->markers.n == 0)
                return true;

        uint64_t start = marker_rule_overlay_start(&gap->rule, content_end);
        return start + gap->rule.erase_block <= gap->ceiling ||
               start <= marker_rule_overlay_start(&gap->rule, gap->span.start);
}

bool gap_plan(const Gap *gap, uint64_t content_end, uint64_t *ret_end) {
        OverlayMarkers markers = marker_rule_apply(&gap->rule, content_end, gap->ceiling);
        uint64_t used = end_of_markers(&markers, content_end);
        uint64_t end = MIN(align_from(used, gap->unit, gap->span.end), gap->ceiling);

        /* A file that is padded to its limit stays so. */
        if (gap->never_shrinks || gap_has_foreign_data(gap) || gap->span.end == gap->ceiling)
                end = MAX(end, gap->span.end);
        *ret_end = end;
        return used <= gap->ceiling && overlay_fits(gap, content_end);
}

static int write_padding(const GapPadding *padding, Span span, const WrapperFile *output, Error *error) {
        uint64_t zeros_end = MIN(align_from(span.start, padding->zero_unit, padding->zero_base), span.end);

        int r = file_fill(output, (Span){ span.start, zeros_end }, 0, error);
        return r < 0 ? r : file_fill(output, (Span){ zeros_end, span.end }, padding->fill, error);
}

int gap_write(const Gap *gap, const WrapperFile *input, Span span, const WrapperFile *output, Error *error) {
        OverlayMarkers markers = marker_rule_apply(&gap->rule, span.start, gap->ceiling);
        Span foreign = { gap->foreign, gap->span.end };
        int r;

        for (size_t i = 0; i < markers.n; i++) {
                r = write_padding(i == 0 ? &gap->padding : &gap->between_markers,
                                  (Span){ span.start, markers.at[i] }, output, error);
                if (r >= 0)
                        r = file_write(output, markers.at[i], MARKER, MARKER_SIZE, error);
                if (r < 0)
                        return r;
                span.start = markers.at[i] + MARKER_SIZE;
        }

        span.end -= span_size(foreign);
        r = write_padding(markers.n > 0 ? &gap->after_markers : &gap->padding, span, output, error);
        return r < 0 ? r : file_copy(input, foreign, output, foreign.start, error);
}
