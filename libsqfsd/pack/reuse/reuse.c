/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Every run of blocks and every whole fragment block is an extent of the old image. Sorted, they join into a
 * few long stretches, which are copied in order with the gaps between them closed. Extents may overlap in
 * any way, since writers share blocks between files. */

#include "pack/reuse/fragments.h"

typedef struct Extent {
        uint64_t *start; /* in a location or a fragment entry, to be updated */
        uint64_t size;
} Extent;

typedef struct Plan {
        const Carry *carry;
        Hashmap seen_links;
        ARRAY(Inode *) tails;
        ARRAY(FragmentUse) uses;
        ARRAY(Extent) extents;
} Plan;

static void plan_done(Plan *plan) {
        hashmap_done(&plan->seen_links);
        array_done(&plan->tails);
        array_done(&plan->uses);
        array_done(&plan->extents);
}

static int plan_file(Node *node, void *userdata, Error *error) {
        Plan *plan = userdata;
        Inode *inode = node->inode;

        if (!S_ISREG(inode->mode) || inode->file.size == 0 || inode->file.content.provider)
                return 0;
        if (inode->n_links > 1) {
                if (hashmap_get(&plan->seen_links, PTR_TO_VALUE(inode)))
                        return 0;
                if (hashmap_add(&plan->seen_links, PTR_TO_VALUE(inode), true) < 0)
                        return error_oom(error);
        }

        Location *location = &inode->file.location;
        uint32_t block_size = plan->carry->settings->codec.block_size;
        bool has_tail = location->fragment != NO_FRAGMENT;
        size_t n_words =
                has_tail ? inode->file.size / block_size : DIV_ROUND_UP(inode->file.size, block_size);
        Extent extent = { .start = &location->start };

        for (size_t i = 0; i < n_words; i++)
                extent.size += WORD_SIZE(location->words[i]);
        if (extent.size == 0)
                location->start = START_OF_NOTHING;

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

/* Takes the tails of one block from the front of `files`, and moves them to its new index. */
static int plan_fragment(Plan *plan, Inode **files, size_t n_files, FragmentUse *ret, Error *error) {
        const Carry *carry = plan->carry;
        uint32_t old_index = files[0]->file.location.fragment, covered = 0;
        FragmentUse use = { .files = files, .index = carry->area->fragments.n };
        int r;

        r = image_fragment(carry->image, old_index, &use.block, error);
        if (r < 0)
                return error_prefix(error, r, "%s", carry->name);

        for (; use.n_files < n_files && files[use.n_files]->file.location.fragment == old_index;
             use.n_files++) {
                Inode *file = files[use.n_files];

                file->file.location.fragment = use.index;
                if (file->file.location.fragment_offset <= covered)
                        covered = MAX(covered, tail_end(file, carry->settings->codec.block_size));
        }
        use.whole = covered == hashmap_get(&carry->original->fragment_ends, old_index);

        if (array_append(&carry->area->fragments, (FragmentEntry){ use.block.start, use.block.word }) < 0)
                return error_oom(error);
        *ret = use;
        return 0;
}

static int plan_fragments(Plan *plan, Error *error) {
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

        /* Only now that the area's entries have stopped moving. */
        for (size_t i = 0; i < plan->uses.n; i++) {
                FragmentEntry *entry = &plan->carry->area->fragments.items[plan->uses.items[i].index];

                if (plan->uses.items[i].whole &&
                    array_append(&plan->extents, (Extent){ &entry->start, WORD_SIZE(entry->word) }) < 0)
                        return error_oom(error);
        }
        return 0;
}

static int compare_extents(const void *a, const void *b) {
        return CMP(*((const Extent *) a)->start, *((const Extent *) b)->start);
}

static int place_extents(Plan *plan, Copier *copier) {
        Extent *extents = plan->extents.items;
        DataArea *area = plan->carry->area;

        if (plan->extents.n > 0)
                qsort(extents, plan->extents.n, sizeof(*extents), compare_extents);

        for (size_t i = 0; i < plan->extents.n;) {
                uint64_t start = *extents[i].start, end = start;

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

int carry_files(const Carry *carry, Tree *tree, Copier **ret, Error *error) {
        _cleanup_(copier_freep) Copier *copier = NULL;
        _cleanup_(plan_done) Plan plan = { .carry = carry };
        int r;

        r = tree_walk(tree_root(tree), plan_file, &plan, error);
        if (r < 0)
                return r;
        r = plan_fragments(&plan, error);
        if (r < 0)
                return r;
        if (copier_new(carry->image, carry->name, carry->context, &copier) < 0 ||
            place_extents(&plan, copier) < 0)
                return error_oom(error);

        copier_start(copier);
        r = carry_rewrite_fragments(carry, plan.uses.items, plan.uses.n, error);
        if (r < 0)
                return r;

        *ret = TAKE_PTR(copier);
        return 0;
}
