/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Builds the new image of a repack: loads the old one's tree, edits it, and packs it. The old files are
 * either expanded and stored anew like any other source's, or keep their stored blocks (pack/reuse/reuse.h).
 */

#include "edit/overlay.h"
#include "edit/staged.h"
#include "job/repack.h"
#include "job/source.h"
#include "pack/reuse/reuse.h"
#include "source/image/content.h"

/* The scan of a directory looks out for the key itself. */
static int check_not_key(const Options *options, const OptionFile *file, Error *error) {
        struct stat key, status;

        if (options->sign_key.n > 0 && fstat(options->sign_key.items->fd, &key) == 0 &&
            fstat(file->fd, &status) == 0 && key.st_dev == status.st_dev && key.st_ino == status.st_ino)
                return error_set(error, -EKEYREJECTED,
                                 "%s is the signing key, which must not go into the image", file->name);
        return 0;
}

/* In the order of the option table; source_finish() then applies the options for the tree. */
static int apply_edits(const JobRun *run, Source *source, Tree *tree, Error *error) {
        _cleanup_(put_state_done) PutState state = { .source = source, .tree = tree };
        const Options *options = run->options;
        int r = 0;

        for (size_t i = 0; r >= 0 && i < options->put.n; i++) {
                const OptionFile *file = &options->put.items[i];

                r = check_not_key(options, file, error)
                            ?: overlay_put(&state, file->fd, file->name, file->image_path, error);
        }
        if (r >= 0)
                r = overlay_remove(tree, options->remove.items, options->remove.n, error);
        for (size_t i = 0; r >= 0 && i < options->overlay.n; i++) {
                const OptionFile *layer = &options->overlay.items[i];

                r = overlay_add_layer(source, tree, layer->fd, layer->name, run->report, error);
        }
        if (r >= 0)
                r = job_apply_layers(run, source, tree, NULL, 0, error);
        if (r >= 0)
                r = source_finish(source, error);
        return r < 0 ? r : put_warn_of_undone(&state, run->report, error);
}

int repack_build(const JobRun *run,
                 const RepackPlan *plan,
                 const Output *output,
                 const IoFile *target,
                 uint64_t *ret_size,
                 Error *error) {
        _cleanup_(cache_freep) Cache *cache = job_open_cache(run, &plan->settings.codec, output);
        ImageContent content = image_content(plan->image, plan->name);
        StagedContent staged = staged_content(plan->staging, plan->image, plan->name);
        bool reuses = plan->method == REPACK_REUSE;
        _cleanup_(tree_freep) Tree *tree = NULL;
        _cleanup_(source_freep) Source *source = NULL;
        _cleanup_(image_inventory_done) ImageInventory inventory = {};
        _cleanup_(data_area_done) DataArea area;
        PackContext context = job_pack_context(run, &plan->settings.codec, target, cache);
        _cleanup_(copier_freep) RangeCopier *copier = NULL;
        int r;

        data_area_init(&area, &plan->settings);
        if (tree_new(&tree) < 0)
                return error_oom(error);

        r = job_source_new(run, output, &plan->settings.codec, tree, &source, error);
        if (r < 0)
                return r;
        r = image_read_tree(plan->image, reuses ? NULL : &content.provider, tree, run->report, &inventory,
                            error);
        if (r < 0)
                return error_prefix(error, r, "%s", plan->name);

        r = plan->staging ? staged_apply(&staged, &inventory, tree, error) : 0;
        if (r >= 0)
                r = apply_edits(run, source, tree, error);
        if (r >= 0)
                r = image_inventory_warn_of_remaining(&inventory, tree, run->report, error);
        if (r >= 0 && reuses)
                r = reuse_stored_data(&(ReuseContext){ plan->image, plan->name, &inventory, &plan->settings,
                                                       &context, &area, .replaces_image = plan->staging },
                                      tree, &copier, error);
        if (r < 0)
                return r;

        image_inventory_done(&inventory);
        source_skip_stored(source);
        r = pack_image(source, tree, &area, &plan->settings, &context, ret_size, error);
        return r >= 0 && copier ? copier_finish(copier, error) : r;
}
