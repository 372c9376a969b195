/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <string.h>

#include "base/glob.h"
#include "base/hashmap.h"
#include "image/walk.h"
#include "unpack/entry-list.h"
#include "unpack/plan.h"

typedef struct UnpackPlanner {
        UnpackPlan *plan;
        ImageWalk *walk;
        GlobSet *chosen;
        Hashmap originals;    /* the first name of each inode, by its reference */
        PlanEntry *directory; /* the one that the walk is in */
        EntryList list;
} UnpackPlanner;

static void planner_done(UnpackPlanner *planner) {
        image_walk_free(planner->walk);
        glob_set_free(planner->chosen);
        hashmap_done(&planner->originals);
}

/* A path without wildcards may lead through symlinks, as /bin/sh does where /bin is one. Those are
 * resolved from the image's root, and so not for a path that counts from another directory. */
static int choose_path(UnpackPlanner *planner, const char *path, Error *error) {
        _cleanup_free_ char *resolved = NULL;
        ImageInode inode;

        int r = *path && glob_is_plain(path) && !planner->plan->settings.contents_of
                        ? image_lookup(planner->plan->settings.image, path, false, &inode, &resolved, NULL)
                        : -ENOENT;
        if (r == -ENOMEM)
                return error_oom(error);
        if (r >= 0)
                return glob_set_add_literal(&planner->chosen, *resolved ? resolved : "/", error);
        return glob_set_add(&planner->chosen, path, error);
}

/* As rdsquashfs makes them. */
static mode_t plain_mode(InodeType type) {
        static const mode_t modes[] = {
                [INODE_DIRECTORY] = 0755,
                [INODE_FILE] = 0644,
                [INODE_FIFO] = 0700,
                [INODE_SOCKET] = 0700,
        };

        return modes[type];
}

static int enter(UnpackPlanner *planner, const WalkEntry *found, Error *error) {
        const PlanSettings *settings = &planner->plan->settings;
        bool is_directory = found->inode.type == INODE_DIRECTORY;

        int listed = settings->entry_list_fd < 0 || found->depth == 0
                             ? 1
                             : entry_list_take(&planner->list, found, error);
        if (listed <= 0) {
                image_walk_skip(planner->walk);
                return listed;
        }

        /* The patterns are tried below a chosen directory too, since each has to match something. */
        bool chosen = !planner->chosen || glob_set_matches(planner->chosen, found->path) ||
                      (planner->directory && !planner->directory->implied);

        if (!chosen && found->depth > 0 &&
            !(is_directory && glob_set_may_match_below(planner->chosen, found->path))) {
                if (is_directory)
                        image_walk_skip(planner->walk);
                return 0;
        }

        size_t name_size = strlen(found->name) + 1;
        PlanEntry *entry = arena_alloc(&planner->plan->arena, sizeof(*entry) + name_size);
        if (!entry || array_append(&planner->plan->entries, entry) < 0)
                return error_oom(error);

        *entry = (PlanEntry){ .parent = planner->directory, .inode = found->inode, .implied = !chosen };
        memcpy(entry->name, found->name, name_size);
        if (settings->mtime >= 0)
                entry->inode.mtime = settings->mtime;
        if (planner->plan->settings.no_modes)
                entry->inode.permissions = plain_mode(entry->inode.type) & ~planner->plan->settings.umask;
        if (is_directory)
                planner->directory = entry;
        if (is_directory || planner->plan->settings.no_hard_links)
                return 0;

        /* Hard links are found by reference, not by link count: a basic file inode stores no count. */
        entry->original = VALUE_TO_PTR(hashmap_get(&planner->originals, entry->inode.reference));
        if (!entry->original &&
            hashmap_add(&planner->originals, entry->inode.reference, PTR_TO_VALUE(entry)) < 0)
                return error_oom(error);
        return 0;
}

/* Drops a directory that was entered in search of a match, but held none. */
static void leave(UnpackPlanner *planner) {
        PlanEntries *entries = &planner->plan->entries;
        const PlanEntry *directory = planner->directory;

        assert(directory);
        if (directory->implied && directory->parent && entries->items[entries->n - 1] == directory)
                entries->n--;
        planner->directory = directory->parent;
}

static int find_top(const PlanSettings *settings, ImageInode *ret, Error *error) {
        int r = image_lookup(settings->image, settings->contents_of ?: "/", true, ret, NULL, error);

        if (r >= 0 && ret->type != INODE_DIRECTORY)
                return error_set(error, -ENOTDIR, "%s is not a directory", settings->contents_of);
        return r;
}

static int walk_image(UnpackPlanner *planner, Report *report, Error *error) {
        Image *image = planner->plan->settings.image;
        const WalkEntry *found;
        ImageInode top;

        int r = find_top(&planner->plan->settings, &top, error)
                        ?: image_walk_new(image, &top, "", &planner->walk, error);
        while (r >= 0 && (r = image_walk_next(planner->walk, &found, error)) > 0) {
                if (found->leaving)
                        leave(planner);
                else
                        r = enter(planner, found, error);
                if (r >= 0)
                        r = report_check_canceled(report, error);
        }
        return r < 0 ? r : entry_list_require_end(&planner->list, error);
}

int plan_build(UnpackPlan *plan, const PlanSettings *settings, Report *report, Error *error) {
        _cleanup_(planner_done) UnpackPlanner planner = { .plan = plan };

        plan->settings = *settings;

        int r = settings->entry_list_fd < 0 ? 0
                                            : entry_list_open(&planner.list, settings->entry_list_fd, error);
        for (size_t i = 0; i < settings->n_paths && r >= 0; i++)
                r = choose_path(&planner, settings->paths[i], error);
        if (r < 0)
                return r;

        r = walk_image(&planner, report, error);
        if (r < 0)
                return r == -ECANCELED ? r : error_prefix(error, r, "%s", settings->image_name);

        const char *unmatched = glob_set_first_unmatched(planner.chosen);
        if (unmatched)
                return error_set(error, -ENOENT,
                                 "%s: nothing matches '%s'; paths count from the image's root",
                                 settings->image_name, unmatched);

        if (settings->contents_of)
                plan->entries.items[0]->implied = true;

        /* Backwards, so that the lists of children and of names come out in the plan's order. */
        for (size_t i = plan->entries.n; i > 1; i--) {
                PlanEntry *entry = plan->entries.items[i - 1];

                entry->position = i - 1;
                entry->next_sibling = entry->parent->first_child;
                entry->parent->first_child = entry;
                if (entry->original) {
                        entry->next_name = entry->original->next_name;
                        entry->original->next_name = entry;
                }
        }
        return 0;
}

void plan_done(UnpackPlan *plan) {
        array_done(&plan->entries);
        arena_done(&plan->arena);
}

char *plan_entry_path(const PlanEntry *entry) {
        size_t size = 0;

        if (!entry->parent)
                return strdup("/");

        for (const PlanEntry *step = entry; step->parent; step = step->parent)
                size += 1 + strlen(step->name);

        char *path = malloc(size + 1);
        if (!path)
                return NULL;

        path[size] = '\0';
        for (const PlanEntry *step = entry; step->parent; step = step->parent) {
                size_t length = strlen(step->name);

                size -= length + 1;
                path[size] = '/';
                mempcpy(path + size + 1, step->name, length);
        }
        return path;
}

int plan_prefix_error(const UnpackPlan *plan, const PlanEntry *entry, int code, Error *error) {
        _cleanup_free_ char *path = plan_entry_path(entry);

        return error_prefix(error, code, "%s: %s", plan->settings.image_name, path ?: entry->name);
}

int plan_warn(Report *report, const PlanEntry *entry, const char *kind, const char *summary, Error *error) {
        _cleanup_free_ char *path = plan_entry_path(entry);

        return path ? report_warn(report, kind, summary, path, error) : error_oom(error);
}

int plan_xattrs_begin(const UnpackPlan *plan, const PlanEntry *entry, XattrCursor *ret, Error *error) {
        if (plan->settings.xattrs.drop_all) {
                *ret = (XattrCursor){};
                return 0;
        }

        int r = image_xattrs_begin(plan->settings.image, &entry->inode, ret, error);
        return r < 0 ? plan_prefix_error(plan, entry, r, error) : 0;
}

int plan_xattrs_next(
        const UnpackPlan *plan, const PlanEntry *entry, XattrCursor *cursor, ImageXattr *ret, Error *error) {
        int r;

        do
                r = image_xattrs_next(plan->settings.image, cursor, ret, error);
        while (r > 0 && xattr_filter_drops(&plan->settings.xattrs, ret->name));
        return r < 0 ? plan_prefix_error(plan, entry, r, error) : r;
}
