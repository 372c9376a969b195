/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Warnings about a sound image that Linux or unsquashfs may still refuse. */

#include <stdio.h>

#include "verify/verify.h"

#define PAGE_SIZE_LARGEST KIB(64)

static int check_format(const ImageInfo *info, Report *report, Error *error) {
        const Dialect *dialect = &info->dialect;
        char example[CODEC_TEXT_MAX];

        (void) snprintf(example, sizeof(example), "version %u.%u, %s-endian, magic %s, %s%s", dialect->major,
                        dialect->minor, dialect->big_endian ? "big" : "little", dialect->magic,
                        info->vendor_lzma ? "a vendor's " : "", codec_name(info->codec));

        if (dialect->major < 4)
                return report_warn(report, "old-format", "today's Linux mounts only version 4.0", example,
                                   error);
        if (!dialect_is_standard(dialect) || info->vendor_lzma)
                return report_warn(report, "vendor-format",
                                   "only the vendor's own kernel mounts this variant", example, error);
        if (info->streamed)
                return report_warn(report, "streamed", "Linux cannot mount a streamed image",
                                   "mksquashfs -fix moves its superblock to the start", error);
        if (info->codec == CODEC_LZMA)
                return report_warn(report, "legacy-lzma", "mainline Linux cannot mount legacy lzma", example,
                                   error);
        return 0;
}

static int check_options(const ImageInfo *info, Report *report, Error *error) {
        _cleanup_error_ Error cause = SQFSD_ERROR_NULL;
        const char *example = NULL;
        CodecOptions options;

        if (codec_parse_options(info->codec, info->options, info->options_size, &options, &cause) < 0)
                example = sqfsd_error_message(&cause);
        else if (info->codec == CODEC_LZ4 && info->options_size == 0)
                example = "lz4 must have an options block";

        return example ? report_warn(report, "compressor-options", "Linux may refuse the compressor options",
                                     example, error)
                       : 0;
}

static int check_sizes(const ImageInfo *info, Report *report, Error *error) {
        uint64_t padded = ROUND_UP(info->super.bytes_used, IMAGE_PADDING),
                 present = info->file_size - info->offset;
        char example[CODEC_TEXT_MAX];
        int r = 0;

        if (info->super.block_size < PAGE_SIZE_LARGEST) {
                (void) snprintf(example, sizeof(example), "blocks of %" PRIu32 " KiB",
                                info->super.block_size >> 10);
                r = report_warn(
                        report, "small-blocks",
                        "Linux cannot mount the image where a page (up to 64 KiB) is larger than a block",
                        example, error);
        }
        if (r >= 0 && present < padded) {
                (void) snprintf(example, sizeof(example), "%" PRIu64 " bytes are missing", padded - present);
                r = report_warn(report, "no-padding",
                                "without padding to 4 KiB, Linux cannot mount the image from a loop device",
                                example, error);
        }
        return r;
}

static int check_unsquashfs_rules(const Superblock *super, Report *report, Error *error) {
        const char *example = NULL;

        if (super->flags & SUPER_CHECK_DATA)
                example = "the flag for check data is set";
        else if (super->n_fragments > super->n_inodes)
                example = "it has more fragments than inodes";
        else if (super->n_ids > 2 * (uint64_t) super->n_inodes)
                example = "it has more ids than its inodes can use";

        return example ? report_warn(report, "unsquashfs-refuses", "unsquashfs cannot read the image",
                                     example, error)
                       : 0;
}

int verify_portability(const ImageInfo *info, Report *report, Error *error) {
        int r;

        r = check_format(info, report, error);
        if (r < 0 || info->dialect.major < 4)
                return r;

        r = check_options(info, report, error);
        if (r >= 0)
                r = check_sizes(info, report, error);
        if (r >= 0)
                r = check_unsquashfs_rules(&info->super, report, error);
        return r;
}
