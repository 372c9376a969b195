/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* When OpenWrt first boots, it makes its writable JFFS2 overlay from the first erase block after the image.
 * The marker 0xdeadc0de at the start of that block tells JFFS2 to erase all that follows. Without it, JFFS2
 * meets what the last firmware left there.
 *
 * A file is often meant for several flash chips, so it has several markers, placed in one of two ways:
 *
 *   - padjffs2 puts one at the first boundary of each erase block size. Sizes may share a marker.
 *   - Releases up to 10.03 padded the file and appended a marker, four times over. So each marker is at the
 *     first boundary after the marker before. In a TRX the units are 64K, 4K, 64K and 64K.
 *
 * The file records neither the way nor the sizes, so both are inferred from where the markers are. */

#include "wrapper/marker.h"

/* Several sizes often explain one marker, so the likeliest come first. Nearly all NOR flash has 64K,
 * and most of the rest 4K. */
static const uint32_t likely_sizes[] = { KIB(64), KIB(128), KIB(256), KIB(4), KIB(16), KIB(8) };

/* The likeliest size by which `from` rounds up to `marker`, or 0. */
static uint32_t explain_marker(uint64_t from, uint64_t marker, uint64_t base, uint32_t erase_block) {
        if (erase_block > 0 && align_from(from, erase_block, base) == marker)
                return erase_block;
        for (size_t i = 0; i < ELEMENTSOF(likely_sizes); i++)
                if (align_from(from, likely_sizes[i], base) == marker)
                        return likely_sizes[i];
        return 0;
}

static bool infer_sizes(const OverlayMarkers *markers, uint64_t content_end, MarkerRule *rule) {
        uint32_t sizes = rule->erase_block;

        for (size_t i = 0; i < markers->n; i++) {
                uint32_t size = explain_marker(content_end, markers->at[i], rule->base, rule->erase_block);
                if (size == 0)
                        return false;

                /* A single marker was most likely made for one size, even if its offset suits several. */
                if (markers->n == 1)
                        sizes = rule->erase_block ?: size;
                else
                        for (size_t j = 0; j < ELEMENTSOF(likely_sizes); j++)
                                if (align_from(content_end, likely_sizes[j], rule->base) == markers->at[i])
                                        sizes |= likely_sizes[j];
        }

        for (; sizes != 0; sizes &= sizes - 1)
                rule->units[rule->n_units++] = sizes & -sizes;
        return true;
}

static bool infer_chain(const OverlayMarkers *markers, uint64_t content_end, MarkerRule *rule) {
        uint64_t from = content_end;

        for (size_t i = 0; i < markers->n; i++) {
                uint64_t at = markers->at[i];
                uint32_t unit = explain_marker(from, at, rule->base, i == 0 ? rule->erase_block : 0);
                if (unit == 0)
                        return false;

                rule->units[i] = unit;
                from = at + MARKER_SIZE;
        }

        rule->units[0] = rule->erase_block ?: rule->units[0];
        rule->n_units = markers->n;
        rule->chained = true;
        return true;
}

static uint32_t guess_erase_block(const MarkerRule *rule) {
        for (size_t i = 0; i < ELEMENTSOF(likely_sizes); i++)
                for (size_t j = 0; j < rule->n_units; j++)
                        if (rule->units[j] == likely_sizes[i])
                                return likely_sizes[i];
        return rule->units[0];
}

bool marker_rule_infer(const OverlayMarkers *markers,
                       uint64_t content_end,
                       uint64_t base,
                       uint32_t erase_block,
                       MarkerRule *ret) {
        MarkerRule rule = { .base = base, .erase_block = erase_block };

        if (!infer_sizes(markers, content_end, &rule) && !infer_chain(markers, content_end, &rule))
                return false;

        rule.erase_block = erase_block ?: guess_erase_block(&rule);
        *ret = rule;
        return true;
}

bool marker_rule_infer_partly(const OverlayMarkers *markers,
                              uint64_t content_end,
                              uint64_t base,
                              uint32_t erase_block,
                              MarkerRule *ret) {
        uint64_t needed = align_from(content_end, erase_block ?: likely_sizes[0], base);
        OverlayMarkers explained = {};
        bool has_needed = false;

        for (size_t i = 0; i < markers->n; i++) {
                has_needed |= markers->at[i] == needed;
                if (explain_marker(content_end, markers->at[i], base, erase_block) > 0)
                        explained.at[explained.n++] = markers->at[i];
        }
        return has_needed && marker_rule_infer(&explained, content_end, base, erase_block, ret);
}

OverlayMarkers marker_rule_apply(const MarkerRule *rule, uint64_t content_end, uint64_t ceiling) {
        OverlayMarkers markers = {};
        uint64_t from = content_end;

        for (size_t i = 0; i < rule->n_units; i++) {
                uint64_t at = align_from(from, rule->units[i], rule->base);

                if (at + MARKER_SIZE > ceiling && at > marker_rule_overlay_start(rule, content_end))
                        break;
                if (markers.n == 0 || markers.at[markers.n - 1] != at)
                        markers.at[markers.n++] = at;
                if (rule->chained)
                        from = at + MARKER_SIZE;
        }
        return markers;
}
