/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Checks a whole image. SquashFS has no checksums of its own, so all that can be checked is that the tables
 * agree with each other and that every block expands to the right size. In order:
 *
 * 1. Expand every fragment block, since only its size tells whether the tails in it fit.
 * 2. Walk the tree. Check each inode and each set of xattrs once, and queue each file's blocks (blocks.h).
 * 3. If blocks are damaged, walk again to name their files, and fail.
 * 4. Read the metadata blocks that the walk had no need of, and warn of what other readers refuse.
 *
 * An image that passes must be readable in full; the fuzz target holds us to that. Memory grows with the
 * inodes and the stored blocks, and not with holes or paths. */

#include <stdio.h>
#include <string.h>

#include "base/hashmap.h"
#include "image/check.h"
#include "image/walk.h"
#include "verify/blocks.h"
#include "verify/verify.h"

#define BLOCKS_PER_STEP 256

/* The damaged files are named in one error message, so the list is cut at this size. */
#define DAMAGE_LIST_SIZE KIB(16)

typedef struct SeenInode {
        uint64_t reference;
        uint32_t n_names;
        enum {
                DATA_UNKNOWN,
                DATA_SOUND,
                DATA_DAMAGED
        } data;
} SeenInode;

typedef struct Verifier {
        Image *image;
        Report *report;
        CodecOptions options;
        BlockChecker *checker;

        ARRAY(SeenInode) inodes;
        Hashmap by_number;  /* to an index of `inodes`, plus 1 */
        Hashmap xattr_sets; /* the indexes of those that were checked */
        ImageXattr *xattr;
        uint64_t n_entries;

        Buffer damage_list;
        uint64_t n_damaged_files, n_listed;
} Verifier;

static void verifier_done(Verifier *v) {
        block_checker_free(v->checker);
        array_done(&v->inodes);
        hashmap_done(&v->by_number);
        hashmap_done(&v->xattr_sets);
        free(v->xattr);
        array_done(&v->damage_list);
}

static int for_each_entry(Verifier *v, int (*visit)(Verifier *, const WalkEntry *, Error *), Error *error) {
        _cleanup_(image_walk_freep) ImageWalk *walk = NULL;
        const WalkEntry *entry;
        int r;

        r = image_walk_new(v->image, image_root(v->image), "", &walk, error);
        while (r >= 0 && (r = image_walk_next(walk, &entry, error)) > 0) {
                r = entry->leaving ? 0 : visit(v, entry, error);
                if (r == -EBADMSG)
                        return image_prefix_path(error, r, entry->path);
                if (r >= 0)
                        r = report_check_canceled(v->report, error);
        }
        return r;
}

/* Stops at the first block for which `visit` does not return 0, and returns that. */
static int for_each_block(Verifier *v,
                          const ImageInode *file,
                          int (*visit)(Verifier *, const ImageBlock *, Error *),
                          Error *error) {
        ImageBlock blocks[BLOCKS_PER_STEP];
        BlockCursor cursor;
        int r, n = 0;

        r = image_blocks_begin(v->image, file, 0, &cursor, error);
        while (r == 0 && (n = image_blocks_next(v->image, &cursor, blocks, BLOCKS_PER_STEP, error)) > 0) {
                r = report_check_canceled(v->report, error);
                for (int i = 0; i < n && r == 0; i++)
                        r = blocks[i].word == 0 ? 0 : visit(v, &blocks[i], error);
        }
        return r ?: n;
}

static int add_block(Verifier *v, const ImageBlock *block, Error *error) {
        return block_checker_add(v->checker, block, error);
}

static int block_is_damaged(Verifier *v, const ImageBlock *block, _unused_ Error *error) {
        return block_checker_result(v->checker, block) < 0;
}

static int check_fragments(Verifier *v, Error *error) {
        ImageBlock block;
        int r = 0;

        for (uint32_t i = 0; i < image_info(v->image)->super.n_fragments && r >= 0; i++) {
                r = report_check_canceled(v->report, error) ?: image_fragment(v->image, i, &block, error);
                if (r >= 0)
                        r = add_block(v, &block, error);
        }
        return r < 0 ? r : block_checker_wait(v->checker, &(BlockTotals){}, error);
}

/* Returns 1 if the fragment block is damaged. */
static int check_tail(Verifier *v, const ImageInode *file, Error *error) {
        ImageBlock block;
        int r;

        if (file->fragment == NO_FRAGMENT)
                return 0;

        r = image_fragment(v->image, file->fragment, &block, error);
        if (r < 0)
                return r;

        r = block_checker_result(v->checker, &block);
        return r < 0 ? 1 : image_check_tail(v->image, file, r, error);
}

static int check_xattrs(Verifier *v, const ImageInode *inode, Error *error) {
        XattrCursor cursor;
        int r;

        if (inode->xattrs == NO_XATTRS || hashmap_get(&v->xattr_sets, inode->xattrs))
                return 0;
        if (hashmap_add(&v->xattr_sets, inode->xattrs, 1) < 0)
                return error_oom(error);

        r = image_xattrs_begin(v->image, inode, &cursor, error);
        while (r >= 0 && (r = image_xattrs_next(v->image, &cursor, v->xattr, error)) > 0)
                ;
        return r;
}

static int check_inode(Verifier *v, const ImageInode *inode, Error *error) {
        char target[LIMIT_SYMLINK + 1];
        int r;

        r = image_check_export(v->image, inode, error);
        if (r >= 0)
                r = check_xattrs(v, inode, error);
        if (r < 0)
                return r;

        switch (inode->type) {
        case INODE_DIRECTORY:
                return image_check_index(v->image, inode, error);
        case INODE_SYMLINK:
                return image_read_link(v->image, inode, target, error);
        case INODE_FILE:
                r = check_tail(v, inode, error);
                return r < 0 ? r : for_each_block(v, inode, add_block, error);
        default:
                return 0;
        }
}

static SeenInode *find_inode(const Verifier *v, const ImageInode *inode) {
        uint64_t found = hashmap_get(&v->by_number, inode->number);

        return found > 0 && v->inodes.items ? &v->inodes.items[found - 1] : NULL;
}

static int check_entry(Verifier *v, const WalkEntry *entry, Error *error) {
        const ImageInode *inode = &entry->inode;
        SeenInode *seen = find_inode(v, inode);

        v->n_entries++;
        if (!seen) {
                if (array_append(&v->inodes, (SeenInode){ inode->reference, 1 }) < 0 ||
                    hashmap_add(&v->by_number, inode->number, v->inodes.n) < 0)
                        return error_oom(error);
                return check_inode(v, inode, error);
        }

        if (seen->reference != inode->reference)
                return error_set(error, -EBADMSG,
                                 "another inode also has the number %" PRIu32
                                 ", so Linux shows the two as one",
                                 inode->number);
        if (++seen->n_names > inode->n_links && image_info(v->image)->dialect.major > 2)
                return report_warn(v->report, "link-count",
                                   "an inode has more names than its link count says", entry->path, error);
        return 0;
}

static int list_if_damaged(Verifier *v, const WalkEntry *entry, Error *error) {
        SeenInode *seen = find_inode(v, &entry->inode);
        Buffer *list = &v->damage_list;
        int r;

        if (!seen || entry->inode.type != INODE_FILE)
                return 0;

        if (seen->data == DATA_UNKNOWN) {
                r = check_tail(v, &entry->inode, error)
                            ?: for_each_block(v, &entry->inode, block_is_damaged, error);
                if (r < 0)
                        return r;
                seen->data = r > 0 ? DATA_DAMAGED : DATA_SOUND;
        }
        if (seen->data == DATA_SOUND)
                return 0;

        v->n_damaged_files++;
        if (list->n > 0 && list->n + entry->path_size > DAMAGE_LIST_SIZE)
                return 0;

        v->n_listed++;
        if ((list->n > 0 && buffer_append(list, ", ", 2) < 0) ||
            buffer_append(list, entry->path, MIN(entry->path_size, DAMAGE_LIST_SIZE)) < 0)
                return error_oom(error);
        return 0;
}

/* The paths come from a second walk, so that checking a sound image need not keep them. */
static int report_damage(Verifier *v, uint64_t n_blocks, Error *error) {
        const char *blocks_are = n_blocks == 1 ? "block is" : "blocks are";
        char more[48] = "";
        int r;

        r = for_each_entry(v, list_if_damaged, error);
        if (r < 0)
                return r;

        report_add_figure(v->report, "damaged_blocks", n_blocks);
        report_add_figure(v->report, "damaged_files", v->n_damaged_files);
        if (v->n_damaged_files == 0)
                return error_set(error, -EBADMSG, "%" PRIu64 " fragment %s damaged, but in no file",
                                 n_blocks, blocks_are);

        if (v->n_listed < v->n_damaged_files)
                (void) snprintf(more, sizeof(more), " and %" PRIu64 " more",
                                v->n_damaged_files - v->n_listed);
        return error_set(error, -EBADMSG, "%" PRIu64 " %s damaged, in %" PRIu64 " %s: %.*s%s", n_blocks,
                         blocks_are, v->n_damaged_files, v->n_damaged_files == 1 ? "file" : "files",
                         (int) v->damage_list.n, v->damage_list.items, more);
}

static int check_inode_count(const Verifier *v, Error *error) {
        uint32_t counted = image_info(v->image)->super.n_inodes;
        char example[64];

        if (v->inodes.n >= counted)
                return 0;

        (void) snprintf(example, sizeof(example), "%zu of %" PRIu32, counted - v->inodes.n, counted);
        return report_warn(v->report, "unreachable-inodes",
                           "the superblock counts inodes that no directory names", example, error);
}

int verify_image(Image *image,
                 const DamageMap *damage,
                 WorkQueue *queue,
                 uint64_t memory,
                 Report *report,
                 Error *error) {
        _cleanup_(verifier_done) Verifier v = { image, report, .xattr = malloc(sizeof(ImageXattr)) };
        const ImageInfo *info = image_info(image);
        BlockTotals totals;
        int r;

        if (!v.xattr)
                return error_oom(error);
        if (codec_parse_options(info->codec, info->options, info->options_size, &v.options, NULL) < 0)
                v.options = (CodecOptions){ .id = info->codec };
        report->bytes_total = info->super.bytes_used;

        r = block_checker_new(image, damage, &v.options, queue, report, memory, &v.checker, error);
        if (r >= 0)
                r = check_fragments(&v, error);
        if (r >= 0)
                r = for_each_entry(&v, check_entry, error);
        if (r >= 0)
                r = block_checker_wait(v.checker, &totals, error);
        if (r < 0)
                return r;

        report_add_figure(report, "entries", v.n_entries);
        report_add_figure(report, "inodes", v.inodes.n);
        report_add_figure(report, "blocks", totals.n_blocks);
        report_add_figure(report, "raw_bytes", totals.raw_bytes);
        if (totals.n_damaged > 0)
                return report_damage(&v, totals.n_damaged, error);

        r = image_check_tables(image, &v.options, report, error);
        if (r >= 0)
                r = check_inode_count(&v, error);
        if (r >= 0 && totals.objection)
                r = image_warn_objection(totals.objection, report, error);
        if (r >= 0)
                r = verify_portability(info, report, error);
        if (r >= 0)
                report->bytes_done = info->super.bytes_used;
        return r;
}
