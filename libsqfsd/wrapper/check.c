/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Turns what was learnt about a wrapper into errors and warnings. */

#include <stdio.h>

#include "wrapper/stack.h"

/* Linux refuses to mount a smaller one. */
#define JFFS2_BLOCKS_MIN 5

int wrapper_check_refusal(const Wrapper *wrapper, Error *error) {
        if (!wrapper_refusal(wrapper))
                return 0;
        return error_set(error, -EOPNOTSUPP, "%s cannot be updated: %s; --image-only writes the image alone",
                         wrapper->source.name, wrapper_refusal(wrapper));
}

static int
warn_of_signature(const char *name, const LayerSignature *signature, Report *report, Error *error) {
        _cleanup_free_ char *example = NULL;

        if (asprintf(&example, "%s: %s; %s", name, signature->name, signature->way_out) < 0)
                return error_oom(error);
        return report_warn(report, "stale-signature", "the wrapper's signature or digest no longer matches",
                           example, error);
}

int wrapper_check(const Wrapper *wrapper, bool in_place, Report *report, Error *error) {
        const char *name = wrapper->source.name;

        int r = wrapper_check_refusal(wrapper, error);
        if (r < 0)
                return r;
        if (wrapper->unknown && in_place)
                return error_set(
                        error, -EOPNOTSUPP,
                        "%s has an unknown wrapper, whose checksum or signature may become wrong, so it is not overwritten in place; name another output",
                        name);

        if (wrapper->unknown)
                r = report_warn(report, "unknown-wrapper",
                                "the wrapper is unknown, so a checksum or signature in it may now be wrong",
                                name, error);
        for (size_t i = 0; r >= 0 && i < wrapper->n_found; i++)
                if (wrapper->found[i].signature.name)
                        r = warn_of_signature(name, &wrapper->found[i].signature, report, error);
        return r >= 0 && wrapper->outer ? wrapper_check(wrapper->outer, in_place, report, error) : r;
}

static bool is_firmware(const Wrapper *wrapper) {
        if (wrapper->source.image_is_flashed)
                return true;
        if (wrapper->n_found > 0)
                return !wrapper->found[0].not_flashed;

        /* Being gzipped does not make it so. */
        return wrapper->n_kinds > (wrapper->outer ? 1 : 0) || wrapper->gaps[0].fills_partition;
}

int wrapper_check_growth(const Wrapper *wrapper, uint64_t file_size, Report *report, Error *error) {
        const WrapperSource *source = &wrapper->source;
        _cleanup_free_ char *example = NULL;

        if (file_size <= source->file_size || wrapper_limit(wrapper) || source->has_max_size ||
            !is_firmware(wrapper))
                return 0;

        if (asprintf(&example, "%s, by %" PRIu64 " bytes", source->name, file_size - source->file_size) < 0)
                return error_oom(error);
        /* A note, since nothing is known to be wrong. */
        report_note(report, "unknown-limit",
                    "the file grew, and does not say how much the device's flash can take", example);
        return 0;
}

/* The erase blocks from the marker to the limit, or UINT64_MAX without either. */
static uint64_t count_overlay_blocks(const Wrapper *wrapper) {
        for (size_t i = 0; i <= wrapper->n_layers; i++) {
                const Gap *gap = &wrapper->gaps[i];
                if (gap->markers.n == 0 || gap->ceiling == UINT64_MAX)
                        continue;

                uint64_t start = marker_rule_overlay_start(&gap->rule, gap->span.start);
                return (gap->ceiling - MIN(start, gap->ceiling)) / gap->rule.erase_block;
        }
        return UINT64_MAX;
}

int wrapper_check_overlay(const Wrapper *wrapper, const Wrapper *result, Report *report, Error *error) {
        uint64_t n_blocks = count_overlay_blocks(result);
        _cleanup_free_ char *example = NULL;

        /* One that was too small already is no news. */
        if (n_blocks >= JFFS2_BLOCKS_MIN || count_overlay_blocks(wrapper) < JFFS2_BLOCKS_MIN)
                return 0;

        if (asprintf(&example, "%s, where it has %" PRIu64 " of the %d that JFFS2 needs",
                     result->source.name, n_blocks, JFFS2_BLOCKS_MIN) < 0)
                return error_oom(error);
        /* A note, since the size of an erase block is mostly a guess. */
        report_note(report, "small-overlay",
                    "the overlay has too few erase blocks left, so the device may not keep its settings",
                    example);
        return 0;
}

int wrapper_verify(const Wrapper *wrapper, Error *error) {
        const WrapperSource *source = &wrapper->source;

        int r = wrapper->outer ? wrapper_verify(wrapper->outer, error) : 0;
        if (r < 0)
                return r;
        if (wrapper->damage)
                return error_set(error, -EBADMSG, "%s: %s", source->name, wrapper->damage);

        for (size_t i = 0; source->erase_block > 0 && i <= wrapper->n_layers; i++)
                if (gap_lacks_marker(&wrapper->gaps[i]))
                        return error_set(error, -EBADMSG,
                                         "%s: no overlay marker starts the first erase block of %" PRIu32
                                         " bytes after the image",
                                         source->name, source->erase_block);

        uint64_t excess = 0;
        for (size_t i = 0; i <= wrapper->n_layers; i++)
                excess = MAX(excess, gap_excess(&wrapper->gaps[i]));
        if (excess > 0)
                return error_set(error, -EFBIG,
                                 "%s does not fit: it is %" PRIu64 " bytes over the limit of %" PRIu64
                                 " bytes, which comes from %s",
                                 source->name, excess, wrapper->limit.size, wrapper->limit.source);
        return 0;
}
