/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <string.h>

#include "format/encode.h"
#include "pack/data/store.h"
#include "pack/pack.h"
#include "pack/tables/tables.h"
#include "source/empty-check.h"

static void report_figures(Report *report, const Tree *tree, const DataArea *area, uint64_t image_size) {
        const DataFigures *figures = &area->figures;

        report_add_figure(report, "entries", tree_n_entries(tree));
        report_add_figure(report, "content_bytes", figures->content_bytes);
        report_add_figure(report, "image_bytes", image_size);
        report_add_figure(report, "duplicate_files", figures->duplicate_files);
        report_add_figure(report, "duplicate_bytes", figures->duplicate_bytes);
        report_add_figure(report, "hole_bytes", figures->hole_bytes);
        report_add_figure(report, "fragment_blocks", area->fragments.n);
        report_add_figure(report, "fragment_read_backs", figures->fragment_read_backs);
        report_add_figure(report, "data_read_backs", figures->data_read_backs);
        report_add_figure(report, "cache_hits", figures->cache_hits);
        report_add_figure(report, "cache_misses", figures->cache_misses);
}

static int write_head(const IoFile *image, ImageHeader *header, const PackSettings *settings, Error *error) {
        uint8_t head[HEADER_SIZE_MAX + sizeof(uint16_t) + CODEC_OPTIONS_MAX];
        Superblock *superblock = &header->super;
        size_t options_size = settings->codec_options_size;

        superblock->flags &= ~SUPER_CODEC_OPTIONS;
        if (options_size > 0)
                superblock->flags |= SUPER_CODEC_OPTIONS;

        /* Readers that see this flag do not look for the table, which a manifest may have filled. */
        if (superblock->xattr_table != NO_TABLE)
                superblock->flags &= ~SUPER_NO_XATTRS;

        /* Likewise, a file may have asked for a fragment. */
        if (superblock->n_fragments > 0)
                superblock->flags &= ~SUPER_NO_FRAGMENTS;
        if (settings->size_as_mtime)
                superblock->mtime = superblock->bytes_used;

        uint8_t *end = head + header_encode(header, head);
        if (options_size > 0) {
                Record length = metadata_header_encode(&settings->dialect, 0, options_size, true);

                end = mempcpy(end, length.bytes, length.size);
                end = mempcpy(end, settings->codec_options, options_size);
        }
        return io_write(image, 0, head, end - head, error);
}

int pack_image(Source *source,
               Tree *tree,
               DataArea *area,
               const PackSettings *settings,
               const PackContext *context,
               uint64_t *ret_size,
               Error *error) {
        int r = work_queue_is_serial(context->queue)
                        ? store_serially(source, area, settings, context, error)
                        : store_in_parallel(source, area, settings, context, error);
        if (r < 0)
                return r;

        /* `area->words` is reallocated as it grows, so only now can inodes point into it. */
        for (size_t i = 0; i < area->placements.n; i++) {
                const RunPlacement *placement = &area->placements.items[i];
                placement->inode->file.location.words = area->words.items + placement->first_word;
        }

        source_share_locations(source);

        _cleanup_(empty_check_freep) EmptyCheck *empty_check = empty_check_start(source);
        if (!empty_check)
                return error_oom(error);

        ImageHeader header = {
                .dialect = settings->dialect,
                .super.mtime = settings->mtime >= 0 ? MIN(settings->mtime, UINT32_MAX) : tree_newest_mtime(tree),
                .super.block_size = settings->codec.block_size,
                .super.codec_id = settings->declared_codec ?: settings->codec.id ?: CODEC_GZIP,
                .super.flags = settings->flags,
        };
        r = tables_write(tree, area->fragments.items, area->fragments.n, area->end, settings, context,
                         &header, error);
        if (r >= 0)
                r = empty_check_finish(empty_check, error);
        if (r < 0)
                return r;

        uint64_t size = ROUND_UP(header.super.bytes_used, MAX(settings->pad_to, 1));
        r = io_write_zeros(context->image, header.super.bytes_used, size, error);
        if (r >= 0)
                r = write_head(context->image, &header, settings, error);
        if (r < 0)
                return r;

        report_figures(context->report, tree, area, size);
        *ret_size = size;
        return 0;
}
