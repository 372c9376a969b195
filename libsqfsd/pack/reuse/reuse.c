/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* reuse.h explains the method. */

#include "pack/reuse/fragments.h"
#include "pack/reuse/patch.h"

typedef struct ReusedExtent {
        uint64_t *start; /* in a location or a fragment entry, to be updated */
        uint64_t size;
} ReusedExtent;

typedef struct ReusePlan {
        const ReuseContext *reuse;
        Hashmap seen_links;   /* inodes with several names, which must move only once */
        ARRAY(Inode *) tails; /* the files that have one */
        ARRAY(Inode *) patched;
        ARRAY(FragmentUse) uses;
        ARRAY(ReusedExtent) extents;
} ReusePlan;

static void plan_done(ReusePlan *plan) {
        hashmap_done(&plan->seen_links);
        array_done(&plan->tails);
        array_done(&plan->patched);
        array_done(&plan->uses);
        array_done(&plan->extents);
}

static int plan_patch(ReusePlan *plan, Inode *inode, Error *error) {
        uint64_t last_block = inode->file.size / plan->reuse->settings->codec.block_size;
        Location *location = &inode->file.location;

        if (!inode->file.content.provider->keeps_block(inode, last_block))
                *location = (Location){ location->start, location->words, NO_FRAGMENT };

        if (array_append(&plan->patched, inode) < 0 ||
            (location->fragment != NO_FRAGMENT && array_append(&plan->tails, inode) < 0))
                return error_oom(error);
        return 0;
}

static int plan_file(Node *node, void *userdata, Error *error) {
        ReusePlan *plan = userdata;
        Inode *inode = node->inode;

        if (!S_ISREG(inode->mode) || inode->file.size == 0 ||
            (inode->file.content.provider && !file_is_patched(inode)))
                return 0;
        if (inode->n_links > 1) {
                if (hashmap_get(&plan->seen_links, PTR_TO_VALUE(inode)))
                        return 0;
                if (hashmap_add(&plan->seen_links, PTR_TO_VALUE(inode), true) < 0)
                        return error_oom(error);
        }
        if (file_is_patched(inode))
                return plan_patch(plan, inode, error);

        Location *location = &inode->file.location;
        uint32_t block_size = plan->reuse->settings->codec.block_size;
        bool has_tail = location->fragment != NO_FRAGMENT;
        uint64_t n_blocks = file_n_blocks(inode, block_size);
        ReusedExtent extent = { .start = &location->start };

        for (const uint32_t *word = location->words; n_blocks > 0; n_blocks -= word_n_blocks(*word++))
                extent.size += word_stored_size(*word);
        if (extent.size == 0)
                location->start = EMPTY_RUN_START;

        if ((extent.size > 0 && array_append(&plan->extents, extent) < 0) ||
            (has_tail && array_append(&plan->tails, inode) < 0))
                return error_oom(error);
        return 0;
}

static int compare_tails(const void *a, const void *b) {
        const Location *x = &(*(Inode *const *) a)->file.location,
                       *y = &(*(Inode *const *) b)->file.location;

        return CMP(x->fragment, y->fragment) ?: CMP(x->fragment_offset, y->fragment_offset);
}

/* `files` is sorted by compare_tails(). Takes those at its front that share a fragment block, gives the
 * block its number in the new image, and finds out whether their tails still cover all of it. */
static int plan_fragment(ReusePlan *plan, Inode **files, size_t n_files, FragmentUse *ret, Error *error) {
        const ReuseContext *reuse = plan->reuse;
        uint32_t old_index = files[0]->file.location.fragment, covered = 0;
        FragmentUse use = { .files = files, .index = reuse->area->fragments.n };
        int r;

        r = image_fragment(reuse->image, old_index, &use.block, error);
        if (r < 0)
                return error_prefix(error, r, "%s", reuse->name);

        for (; use.n_files < n_files && files[use.n_files]->file.location.fragment == old_index;
             use.n_files++) {
                Inode *file = files[use.n_files];

                file->file.location.fragment = use.index;
                if (file->file.location.fragment_offset <= covered)
                        covered = MAX(covered, tail_end(file, reuse->settings->codec.block_size));
        }
        use.whole = covered == hashmap_get(&reuse->inventory->fragment_ends, old_index);

        if (array_append(&reuse->area->fragments, (FragmentEntry){ use.block.start, use.block.word }) < 0)
                return error_oom(error);
        *ret = use;
        return 0;
}

static int plan_fragments(ReusePlan *plan, Error *error) {
        FragmentUse use;
        int r;

        if (plan->tails.n > 0)
                qsort(plan->tails.items, plan->tails.n, sizeof(*plan->tails.items), compare_tails);

        for (size_t i = 0; i < plan->tails.n; i += use.n_files) {
                r = plan_fragment(plan, plan->tails.items + i, plan->tails.n - i, &use, error);
                if (r < 0)
                        return r;
                if (array_append(&plan->uses, use) < 0)
                        return error_oom(error);
        }

        /* Extents point into the area's array of fragments, so they are made once it has stopped growing. */
        for (size_t i = 0; i < plan->uses.n; i++) {
                FragmentEntry *entry = &plan->reuse->area->fragments.items[plan->uses.items[i].index];

                if (plan->uses.items[i].whole &&
                    array_append(&plan->extents, (ReusedExtent){ &entry->start, WORD_SIZE(entry->word) }) <
                            0)
                        return error_oom(error);
        }
        return 0;
}

static int compare_extents(const void *a, const void *b) {
        return CMP(*((const ReusedExtent *) a)->start, *((const ReusedExtent *) b)->start);
}

/* Joins the extents into ranges, gives each range its place in the new area, and updates the starts. */
static int place_extents(ReusePlan *plan, RangeCopier *copier) {
        ReusedExtent *extents = plan->extents.items;
        DataArea *area = plan->reuse->area;

        if (plan->extents.n > 0)
                qsort(extents, plan->extents.n, sizeof(*extents), compare_extents);

        for (size_t i = 0; i < plan->extents.n;) {
                uint64_t start = *extents[i].start, end = start;

                if (plan->reuse->keeps_gaps)
                        start = MIN(start, area->end);
                for (; i < plan->extents.n && *extents[i].start <= end; i++) {
                        end = MAX(end, *extents[i].start + extents[i].size);
                        *extents[i].start = area->end + (*extents[i].start - start);
                }
                if (copier_add(copier, start, area->end, end - start) < 0)
                        return -ENOMEM;
                area->end += end - start;
        }
        return 0;
}

int reuse_stored_data(const ReuseContext *reuse, Tree *tree, RangeCopier **ret, Error *error) {
        _cleanup_(copier_freep) RangeCopier *copier = NULL;
        _cleanup_(plan_done) ReusePlan plan = { .reuse = reuse };
        int r;

        r = tree_walk(tree_root(tree), plan_file, &plan, error);
        if (r < 0)
                return r;
        r = plan_fragments(&plan, error);
        if (r < 0)
                return r;
        if (copier_new(reuse->image, reuse->name, reuse->context, &copier) < 0 ||
            place_extents(&plan, copier) < 0)
                return error_oom(error);

        r = reuse_patch_files(reuse, tree, plan.patched.items, plan.patched.n, copier, error);
        if (r < 0)
                return r;

        if (reuse->replaces_image)
                copier_release_source(copier);
        copier_start(copier);
        r = reuse_rewrite_fragments(reuse, plan.uses.items, plan.uses.n, error);
        if (r < 0)
                return r;

        *ret = TAKE_PTR(copier);
        return 0;
}
