/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* What --dry-run reports. A dry run does all the work of a real one but publishing, since only that tells
 * the new size. It then compares the old image with the new one, so the answer is the same whichever options
 * led there. Each image is walked in turn and its names are looked up in the other, which also works for
 * version 2.0, whose listings are not sorted. */

#include <stdio.h>
#include <string.h>

#include "base/hashmap.h"
#include "image/compare.h"
#include "job/repack.h"

#define PATHS_LISTED_MAX 100 /* for each kind of change */

typedef enum EntryChange {
        ENTRY_SAME,
        ENTRY_ADDED,
        ENTRY_REPLACED, /* another type, content, target or device */
        ENTRY_REMOVED,
        ENTRY_CHANGED, /* only the mode, owner, time or xattrs */
        _ENTRY_CHANGE_MAX,
} EntryChange;

static const struct {
        const char *detail, *figure;
} change_names[_ENTRY_CHANGE_MAX] = {
        [ENTRY_ADDED] = { "added", "entries_added" },
        [ENTRY_REPLACED] = { "replaced", "entries_replaced" },
        [ENTRY_REMOVED] = { "removed", "entries_removed" },
        [ENTRY_CHANGED] = { "changed", "entries_changed" },
};

typedef struct TreeComparison {
        Report *report;
        const char *name;
        bool lists_all; /* as many paths as the report takes, since there is no old image to go by */
        uint64_t n_changes[_ENTRY_CHANGE_MAX];
        unsigned n_listed[_ENTRY_CHANGE_MAX];

        /* By depth: the other image's inodes along the path that the walk is on. */
        ImageInode counterparts[LIMIT_DEPTH + 2];

        /* Scratch for either side. */
        uint8_t content[2][BLOCK_SIZE_MAX];
        ImageXattr xattr;
        char targets[2][LIMIT_SYMLINK + 1];
} TreeComparison;

static int contents_differ(TreeComparison *comparison, const ComparedFile pair[2], Error *error) {
        const ImageInode *a = &pair[0].entry->inode, *b = &pair[1].entry->inode;

        if (a->type != b->type)
                return 1;
        if (a->type == INODE_FILE)
                return compare_content(pair, error);
        if (a->type != INODE_SYMLINK)
                return a->device_major != b->device_major || a->device_minor != b->device_minor;

        int r = image_read_link(pair[0].image, a, comparison->targets[0], error);
        if (r >= 0)
                r = image_read_link(pair[1].image, b, comparison->targets[1], error);
        return r < 0 ? r : strcmp(comparison->targets[0], comparison->targets[1]) != 0;
}

/* Other writers do not sort attributes, so this compares sums of hashes, in which order does not count. */
static int sum_xattrs(const ComparedFile *file, ImageXattr *xattr, uint64_t *ret, Error *error) {
        XattrCursor cursor;

        *ret = 0;
        int r = image_xattrs_begin(file->image, &file->entry->inode, &cursor, error);
        while (r >= 0 && (r = image_xattrs_next(file->image, &cursor, xattr, error)) > 0)
                *ret += hash_bytes(xattr->value, xattr->size,
                                   hash_bytes(xattr->name, strlen(xattr->name), 0));
        return r;
}

static int metadata_differs(TreeComparison *comparison, const ComparedFile pair[2], Error *error) {
        const ImageInode *a = &pair[0].entry->inode, *b = &pair[1].entry->inode;
        uint64_t sums[2];

        if (a->permissions != b->permissions || a->uid != b->uid || a->gid != b->gid || a->mtime != b->mtime)
                return 1;

        int r = sum_xattrs(&pair[0], &comparison->xattr, &sums[0], error);
        if (r >= 0)
                r = sum_xattrs(&pair[1], &comparison->xattr, &sums[1], error);
        return r < 0 ? r : sums[0] != sums[1];
}

/* Returns an EntryChange. */
static int
compare_entry(TreeComparison *comparison, Image *old, Image *new, const WalkEntry *entry, Error *error) {
        WalkEntry counterpart = *entry;
        const ComparedFile pair[] = {
                { old, comparison->name, entry, comparison->content[0] },
                { new, "the new image", &counterpart, comparison->content[1] },
        };

        counterpart.inode = comparison->counterparts[entry->depth];

        int r = contents_differ(comparison, pair, error);
        if (r != 0)
                return r < 0 ? r : ENTRY_REPLACED;
        r = metadata_differs(comparison, pair, error);
        return r > 0 ? ENTRY_CHANGED : r;
}

/* Returns 1 if the other image has the entry too. If not, its place in `counterparts` has no type. */
static int find_counterpart(TreeComparison *comparison, Image *other, const WalkEntry *entry, Error *error) {
        ImageInode *inode = &comparison->counterparts[entry->depth];

        if (!other)
                return 0;
        if (entry->depth == 0) {
                *inode = *image_root(other);
                return 1;
        }

        int r = inode[-1].type == INODE_DIRECTORY ? image_find(other, inode - 1, entry->name, inode, error)
                                                  : 0;
        if (r == 0)
                *inode = (ImageInode){};
        return r;
}

/* What lies below an added or removed directory is counted, but not listed. */
static int
record_change(TreeComparison *comparison, EntryChange change, const WalkEntry *entry, Error *error) {
        _cleanup_free_ char *path = NULL;

        comparison->n_changes[change]++;
        if (!comparison->lists_all &&
            ((entry->depth > 0 && comparison->counterparts[entry->depth - 1].type == 0) ||
             comparison->n_listed[change] == PATHS_LISTED_MAX))
                return 0;

        if (asprintf(&path, "/%s", entry->path) < 0)
                return error_oom(error);
        comparison->n_listed[change]++;
        return report_add_detail(comparison->report, change_names[change].detail, path, error);
}

/* `if_missing` is what it means that `other` lacks an entry. Those that both have are compared on the walk
 * of the old image. */
static int
walk_image(TreeComparison *comparison, Image *image, Image *other, EntryChange if_missing, Error *error) {
        _cleanup_(image_walk_freep) ImageWalk *walk = NULL;
        const WalkEntry *entry;

        int r = image_walk_new(image, image_root(image), "", &walk, error);
        while (r >= 0 && (r = image_walk_next(walk, &entry, error)) > 0) {
                if (entry->leaving)
                        continue;

                r = report_check_canceled(comparison->report, error)
                            ?: find_counterpart(comparison, other, entry, error);
                if (r == 0)
                        r = if_missing;
                else if (r > 0)
                        r = if_missing == ENTRY_REMOVED
                                    ? compare_entry(comparison, image, other, entry, error)
                                    : ENTRY_SAME;
                if (r > 0)
                        r = record_change(comparison, r, entry, error);
        }
        return r;
}

int repack_report_changes(const JobRun *run, Image *old, const IoFile *target, Error *error) {
        _cleanup_free_ TreeComparison *comparison = calloc(1, sizeof(*comparison));
        _cleanup_(image_freep) Image *new = NULL;

        if (!comparison)
                return error_oom(error);
        comparison->report = run->report;
        comparison->name =
                run->request->kind == JOB_PACK ? run->request->output_name : run->request->input_name;
        comparison->lists_all = !old;

        int r = image_open(target->fd, target->base, &new, error);
        if (r >= 0 && old)
                r = walk_image(comparison, old, new, ENTRY_REMOVED, error);
        if (r >= 0)
                r = walk_image(comparison, new, old, ENTRY_ADDED, error);

        for (EntryChange change = ENTRY_ADDED; r >= 0 && change < _ENTRY_CHANGE_MAX; change++)
                report_add_figure(run->report, change_names[change].figure, comparison->n_changes[change]);
        return r;
}

int repack_end_dry_run(
        const JobRun *run, const Image *old, const Output *output, uint64_t size, int result, Error *error) {
        Report *report = run->report;
        bool fits = result != -EFBIG;

        report_add_figure(report, "dry_run", 1);
        if (result < 0 && fits)
                return result;
        if (result >= 0) {
                result = output_check_room(output, size, error);
                fits = result >= 0;
        }
        if (!old)
                return result;

        /* A plain copy has compared nothing. */
        for (EntryChange change = ENTRY_ADDED; change < _ENTRY_CHANGE_MAX; change++)
                report_add_figure(report, change_names[change].figure, 0);

        report_add_figure(report, "input_bytes", image_info(old)->origin.file_size);
        report_add_figure(report, "input_image_bytes", image_info(old)->super.bytes_used);
        if (size > 0)
                report_add_figure(report, "output_bytes", size);
        report_add_figure(report, "fits", fits);
        return result;
}
