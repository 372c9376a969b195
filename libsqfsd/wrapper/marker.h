/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Where OpenWrt's overlay markers go. marker.c explains them. Private to this folder. */

#include "wrapper/file.h"

#define MARKER "\xde\xad\xc0\xde"
#define MARKER_SIZE 4
#define MARKERS_MAX 8

typedef struct OverlayMarkers {
        uint64_t at[MARKERS_MAX]; /* rising */
        size_t n;
} OverlayMarkers;

typedef struct MarkerRule {
        uint64_t base;               /* what boundaries are counted from */
        uint32_t units[MARKERS_MAX]; /* powers of two */
        size_t n_units;              /* 0 without markers */
        bool chained;                /* each unit counts from the marker before, not from the content */
        uint32_t erase_block;        /* the device's, known or guessed */
} MarkerRule;

/* Finds the rule that puts the markers where they are, or returns false. If the device's `erase_block` is
 * known, and so not 0, the rule gives a marker for it even if the file had none. */
bool marker_rule_infer(const OverlayMarkers *markers,
                       uint64_t content_end,
                       uint64_t base,
                       uint32_t erase_block,
                       MarkerRule *ret);

/* The same, but passes over markers that no erase block explains, as when the image was padded before they
 * were added. That does no harm as long as the device's own marker is in its place. */
bool marker_rule_infer_partly(const OverlayMarkers *markers,
                              uint64_t content_end,
                              uint64_t base,
                              uint32_t erase_block,
                              MarkerRule *ret);

/* Where the device looks for its marker. */
static inline uint64_t marker_rule_overlay_start(const MarkerRule *rule, uint64_t content_end) {
        return align_from(content_end, rule->erase_block, rule->base);
}

/* Markers that would pass `ceiling` are left out if they are for larger erase blocks than the device's. */
OverlayMarkers marker_rule_apply(const MarkerRule *rule, uint64_t content_end, uint64_t ceiling);
