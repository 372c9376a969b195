/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Unpacks an image as a tar stream, without copying file content.
 *
 * The workers expand content into buffers, and each batch of those leaves in one vectored write. All that is
 * not content (headers, sparse maps, padding) is collected in one buffer of our own, `framing`, whose
 * stretches take their turns in the same write. Content is only borrowed, so the queue is always flushed
 * before write_parts() returns. */

#include <stdio.h>
#include <string.h>

#include "tar/write.h"
#include "unpack/extract.h"

#define FRAMING_FLUSH_SIZE KIB(256)

typedef struct TarSink {
        ExtractSink sink;
        const UnpackPlan *plan;
        Report *report;
        OutputStream *stream;
        const TarNames *names;

        /* What is still to be written. A piece with a NULL address stands for the next stretch of `framing`,
         * which moves as it grows; flush() fills in the address. */
        ARRAY(struct iovec) pieces;
        Buffer framing;
        size_t framing_queued;

        uint64_t size;
        uint64_t n_entries, n_entries_written;
        uint64_t content_left; /* bytes that the last header announced and that are not queued yet */
        bool broken;           /* a write has failed */

        Buffer records;    /* the pax records of the current member */
        ImageXattr *xattr; /* room to read one into */
} TarSink;

static void tar_sink_done(TarSink *tar) {
        array_done(&tar->pieces);
        array_done(&tar->framing);
        array_done(&tar->records);
        free(tar->xattr);
}

static int queue_framing(TarSink *tar) {
        size_t size = tar->framing.n - TAKE_VALUE(tar->framing_queued, tar->framing.n);

        return size > 0 ? array_append(&tar->pieces, (struct iovec){ NULL, size }) : 0;
}

static int queue_extent(TarSink *tar, const ContentExtent *extent) {
        if (queue_framing(tar) < 0)
                return -ENOMEM;

        tar->content_left -= extent->size;
        return array_append(&tar->pieces, (struct iovec){ (void *) extent->bytes, extent->size });
}

static int add_zeros(TarSink *tar, size_t size) {
        static const uint8_t zeros[2 * TAR_BLOCK];

        return buffer_append(&tar->framing, zeros, size);
}

static int flush(TarSink *tar, Error *error) {
        size_t size = 0, framing_used = 0;

        int r = queue_framing(tar) < 0 ? error_oom(error) : 0;
        for (size_t i = 0; i < tar->pieces.n; i++) {
                struct iovec *piece = &tar->pieces.items[i];

                if (!piece->iov_base) {
                        piece->iov_base = tar->framing.items + framing_used;
                        framing_used += piece->iov_len;
                }
                size += piece->iov_len;
        }

        if (r >= 0)
                r = stream_write_vector(tar->stream, tar->pieces.items, tar->pieces.n, error);
        tar->pieces.n = tar->framing.n = tar->framing_queued = 0;
        if (r < 0) {
                tar->broken = true;
                return r;
        }

        tar->size += size;
        tar->n_entries_written = tar->n_entries;
        return 0;
}

static int flush_if_long(TarSink *tar, Error *error) {
        return tar->framing.n < FRAMING_FLUSH_SIZE ? 0 : flush(tar, error);
}

/* The map of a sparse file is decimal lines: the number of runs of data, then the offset and size of each.
 * The header needs the map's size first, so the blocks are walked twice: to measure, and then to write. */
typedef struct SparseMap {
        bool write; /* or only measure */
        uint64_t n_runs, text_size, data_size;
} SparseMap;

static int map_number(TarSink *tar, SparseMap *map, uint64_t number, Error *error) {
        char line[24];
        int n = snprintf(line, sizeof(line), "%" PRIu64 "\n", number);

        map->text_size += n;
        if (!map->write)
                return 0;
        return buffer_append(&tar->framing, line, n) < 0 ? error_oom(error) : flush_if_long(tar, error);
}

static int map_run(TarSink *tar, SparseMap *map, uint64_t start, uint64_t end, Error *error) {
        map->n_runs++;
        map->data_size += end - start;
        return map_number(tar, map, start, error) ?: map_number(tar, map, end - start, error);
}

/* The last run ends where the file does, even if that leaves it empty. */
static int map_file(TarSink *tar, const PlanEntry *entry, SparseMap *map, Error *error) {
        Image *image = tar->plan->settings.image;
        uint64_t start = 0, offset = 0;
        ImageBlock blocks[256];
        BlockCursor cursor;

        int n = image_blocks_begin(image, &entry->inode, 0, &cursor, error);
        while (n >= 0 && (n = image_blocks_next(image, &cursor, blocks, ELEMENTSOF(blocks), error)) > 0)
                for (int i = 0; i < n; offset += blocks[i++].size) {
                        if (blocks[i].word != 0)
                                continue;

                        int r = start < offset ? map_run(tar, map, start, offset, error)
                                               : report_check_canceled(tar->report, error);
                        if (r < 0)
                                return r;
                        start = offset + blocks[i].size;
                }
        if (n < 0)
                return plan_prefix_error(tar->plan, entry, n, error);
        return map_run(tar, map, start, entry->inode.size, error);
}

static int add_sparse_map(TarSink *tar, const PlanEntry *entry, uint64_t n_runs, Error *error) {
        SparseMap map = { .write = true };

        int r = map_number(tar, &map, n_runs, error) ?: map_file(tar, entry, &map, error);
        if (r < 0)
                return r;
        return add_zeros(tar, tar_padding(map.text_size)) < 0 ? error_oom(error) : 0;
}

static int collect_xattrs(TarSink *tar, const PlanEntry *entry, Error *error) {
        XattrCursor cursor;

        int r = plan_xattrs_begin(tar->plan, entry, &cursor, error);
        while (r >= 0 && (r = plan_xattrs_next(tar->plan, entry, &cursor, tar->xattr, error)) > 0)
                if (tar_add_xattr_record(&tar->records, tar->xattr->name, tar->xattr->value,
                                         tar->xattr->size) < 0)
                        return error_oom(error);
        return r;
}

/* Whether the entry still has a name once the leading names of its path are stripped. */
static bool survives_strip(const TarNames *names, const PlanEntry *entry) {
        unsigned depth = 0;

        for (; entry->parent && depth <= names->strip; entry = entry->parent)
                depth++;
        return depth > names->strip || (depth == names->strip && names->root);
}

static char *member_path(const TarNames *names, const PlanEntry *entry) {
        _cleanup_free_ char *path = plan_entry_path(entry);
        const char *root = names->root ?: "", *rest = entry->parent ? path : "";
        char *name = path ? malloc(strlen(root) + strlen(path) + sizeof("/")) : NULL;
        if (!name)
                return NULL;

        for (unsigned i = 0; i < names->strip && *rest; i++)
                rest = strchrnul(rest + 1, '/');
        rest += !names->root && *rest;
        stpcpy(stpcpy(stpcpy(name, root), rest), entry->inode.type == INODE_DIRECTORY ? "/" : "");
        return name;
}

static TarMember describe_member(const PlanEntry *entry, const char *path, const char *link_target) {
        static const char types[] = {
                [INODE_DIRECTORY] = DIRTYPE,    [INODE_FILE] = REGTYPE,        [INODE_SYMLINK] = SYMTYPE,
                [INODE_BLOCK_DEVICE] = BLKTYPE, [INODE_CHAR_DEVICE] = CHRTYPE, [INODE_FIFO] = FIFOTYPE,
        };
        const ImageInode *inode = &entry->inode;

        return (TarMember){
                .type = link_target ? LNKTYPE : types[inode->type],
                .path = path,
                .target = link_target,
                .permissions = inode->permissions,
                .uid = inode->uid,
                .gid = inode->gid,
                .mtime = inode->mtime,
                .device_major = inode->device_major,
                .device_minor = inode->device_minor,
                .size = plan_entry_size(entry),
        };
}

static int begin_member(TarSink *tar, const EntryPart *part, Error *error) {
        const PlanEntry *entry = part->entry;
        _cleanup_free_ char *path = member_path(tar->names, entry);
        _cleanup_free_ char *original = entry->original ? member_path(tar->names, entry->original) : NULL;
        TarMember member = describe_member(entry, path, original);
        char target[LIMIT_SYMLINK + 1];
        SparseMap map = {};

        if (!path || (entry->original && !original))
                return error_oom(error);

        tar->records.n = 0;
        int r = original ? 0 : collect_xattrs(tar, entry, error);
        if (r >= 0 && !original && entry->inode.type == INODE_SYMLINK) {
                r = image_read_link(tar->plan->settings.image, &entry->inode, target, error);
                if (r < 0)
                        return plan_prefix_error(tar->plan, entry, r, error);
                member.target = target;
        }

        if (r >= 0 && member.size > 0 && entry->inode.n_blocks > 0 && !tar->plan->settings.no_sparse) {
                r = map_file(tar, entry, &map, error) ?: map_number(tar, &map, map.n_runs, error);
                if (map.data_size < member.size) {
                        member.sparse_size = member.size;
                        member.size = ROUND_UP(map.text_size, TAR_BLOCK) + map.data_size;
                }
        }
        if (r < 0)
                return r;

        tar->content_left = member.sparse_size > 0 ? map.data_size : member.size;
        if (tar_add_headers(&tar->framing, &member, &tar->records) < 0)
                return error_oom(error);
        return member.sparse_size > 0 ? add_sparse_map(tar, entry, map.n_runs, error) : 0;
}

static int add_part(TarSink *tar, const EntryPart *part, Error *error) {
        const PlanEntry *entry = part->entry;

        if (!survives_strip(tar->names, entry))
                return entry->inode.type == INODE_DIRECTORY
                               ? 0
                               : plan_prefix_error(tar->plan, entry, -ENOTDIR, error);
        if (entry->inode.type == INODE_SOCKET)
                return plan_warn(tar->report, entry, "socket", "sockets cannot be stored in a tar", error);

        int r = part->start == 0 ? begin_member(tar, part, error) : 0;
        if (r < 0)
                return r;

        for (size_t i = 0; i < part->n_extents; i++)
                if (queue_extent(tar, &part->extents[i]) < 0)
                        return error_oom(error);

        /* Only a file's last extent can end off a block boundary. */
        if (part->n_extents > 0 && add_zeros(tar, tar_padding(part->extents[part->n_extents - 1].size)) < 0)
                return error_oom(error);

        tar->n_entries += part->end == plan_entry_size(entry);
        return flush_if_long(tar, error);
}

static int write_parts(
        ExtractSink *sink, _unused_ unsigned thread, const EntryPart *parts, size_t n_parts, Error *error) {
        TarSink *tar = CONTAINER_OF(sink, TarSink, sink);
        int r = 0;

        for (size_t i = 0; i < n_parts && r >= 0; i++)
                r = add_part(tar, &parts[i], error);

        /* Flush after an error too, since the queue points into buffers that are about to be reused. */
        int k = tar->broken ? r : flush(tar, error);
        return r < 0 ? r : k;
}

int unpack_to_tar(
        const Unpack *unpack, OutputStream *stream, const TarNames *names, TarProgress *ret, Error *error) {
        _cleanup_(tar_sink_done) TarSink tar = {
                .sink = { .ordered = true, .write = write_parts },
                .plan = unpack->plan,
                .report = unpack->report,
                .stream = stream,
                .names = names,
                .xattr = malloc(sizeof(ImageXattr)),
        };

        int r = tar.xattr ? extract(unpack, &unpack->plan->entries, &tar.sink, error) : error_oom(error);
        if (r >= 0)
                r = add_zeros(&tar, 2 * TAR_BLOCK) < 0 ? error_oom(error) : flush(&tar, error);
        else if (!tar.broken && tar.content_left == 0 && tar_add_truncation_mark(&tar.framing) >= 0)
                (void) flush(&tar, NULL);

        *ret = (TarProgress){ tar.size, tar.n_entries_written };
        return r;
}
