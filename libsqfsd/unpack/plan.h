/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* The entries that an unpack is to write, read and checked before anything is written. */

#include "base/arena.h"
#include "base/array.h"
#include "base/report.h"
#include "base/xattr-filter.h"
#include "image/image.h"

typedef struct PlanEntry {
        struct PlanEntry *parent; /* NULL for the root */
        struct PlanEntry *first_child, *next_sibling;
        struct PlanEntry *original;  /* of a hard link: the inode's first name in the plan */
        struct PlanEntry *next_name; /* of the same inode */
        ImageInode inode;
        uint32_t position; /* in the plan */
        bool implied;      /* a directory that was not chosen, on the way to something that was */

        /* What an unpack to a directory finds out. */
        bool name_taken;                         /* the destination has an old entry of this name */
        bool merged;                             /* both are directories, so the old one is used */
        bool skipped;                            /* it could not be created, and a warning has said so */
        const struct PlanEntry *merged_ancestor; /* of a directory: the nearest merged one, at or above it */
        const struct PlanEntry *earlier_copy;    /* of a name that became a copy: the one made before it */

        char name[];
} PlanEntry;

typedef ARRAY(PlanEntry *) PlanEntries;

/* All borrowed. */
typedef struct PlanSettings {
        Image *image;
        const char *image_name; /* for messages */
        char *const *paths;     /* names or patterns; none for the whole image */
        size_t n_paths;
        const char
                *contents_of; /* if set: a directory that stands for the root, and is itself not restored */
        bool no_hard_links, no_sparse;
        bool no_modes; /* plain ones in their place, less `umask` */
        mode_t umask;
        int entry_list_fd; /* exactly the entries to take (see entry-list.h), or negative */
        int64_t mtime;     /* for every entry, unless it is negative */
        XattrFilter xattrs;
} PlanSettings;

typedef struct UnpackPlan {
        PlanSettings settings;
        PlanEntries entries; /* the root first, and each directory before its children */
        Arena arena;
} UnpackPlan;

/* Fills in a zeroed plan. A path that matches nothing is an error. */
int plan_build(UnpackPlan *plan, const PlanSettings *settings, Report *report, Error *error);
void plan_done(UnpackPlan *plan);

/* Such as "/etc/passwd". The caller frees it; NULL when memory runs out. */
char *plan_entry_path(const PlanEntry *entry);

/* The bytes of content that are to be written under this name. */
static inline uint64_t plan_entry_size(const PlanEntry *entry) {
        return entry->inode.type == INODE_FILE && !entry->original ? entry->inode.size : 0;
}

/* Puts the image's name and the entry's path before an error from the reader. */
int plan_prefix_error(const UnpackPlan *plan, const PlanEntry *entry, int code, Error *error);

/* report_warn(), with the entry as the example. */
_must_check_ int
plan_warn(Report *report, const PlanEntry *entry, const char *kind, const char *summary, Error *error);

/* Like the reader's own, without the attributes that the settings leave out. */
int plan_xattrs_begin(const UnpackPlan *plan, const PlanEntry *entry, XattrCursor *ret, Error *error);
int plan_xattrs_next(
        const UnpackPlan *plan, const PlanEntry *entry, XattrCursor *cursor, ImageXattr *ret, Error *error);
