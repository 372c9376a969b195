/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* A pack with the option "append-to": a repack whose only edit is a whole source (edit/append.h). It is
 * submitted as a pack so that every option for a source reaches the new part, through job/source.c. As in
 * any repack the old image is only read, its stored blocks are copied, and the output is published whole. */

#include "edit/append.h"
#include "job/repack.h"
#include "job/seal/reseal.h"
#include "job/source.h"
#include "pack/reuse/reuse.h"
#include "tree/host-file.h"

#define COPY_SIZE MIB(1)

/* The old blocks stay as they are, so the image decides the encoding, and options for it are ignored. */
static int plan_append(const JobRun *run, RepackPlan *plan, Error *error) {
        const ImageInfo *info = image_info(plan->image);
        PackSettings *settings = &plan->settings;
        _cleanup_(options_done) Options none;

        options_init(&none);
        if (!image_is_current_format(info))
                return error_set(error, -EOPNOTSUPP, "%s: only standard SquashFS 4.0 can be appended to",
                                 plan->name);
        if (info->streamed)
                return error_set(error, -EOPNOTSUPP, STREAMED_REFUSAL, plan->name);

        int r = job_pack_settings(run->options, settings, error);
        if (r < 0)
                return r;

        settings->codec.id = info->codec;
        settings->codec.block_size = info->super.block_size;
        r = repack_inherit_settings(&none, plan, error);
        if (r < 0)
                return r;

        settings->flags = info->super.flags;
        if (run->options->compat_layout && settings->codec.level == CODEC_UNSET &&
            settings->codec.preset == PRESET_DEFAULT)
                settings->codec.preset = PRESET_COMPAT;
        return 0;
}

/* Reads and edits the new part. The image also decides whether there are xattrs. */
static int open_source(const JobRun *run,
                       const RepackPlan *plan,
                       const Output *output,
                       Tree *tree,
                       const Node *old,
                       Source **ret,
                       Error *error) {
        Options options = *run->options;
        JobRun source_run = *run;
        struct stat status;

        if (fstat(run->request->input_fd, &status) == 0 && !S_ISDIR(status.st_mode))
                return error_set(error, -EINVAL, "%s is not a directory, and so cannot be appended",
                                 run->request->input_name);

        options.no_xattrs = plan->settings.flags & SUPER_NO_XATTRS;
        source_run.options = &options;
        source_run.reserved = old;
        return job_source_open(&source_run, output, &plan->settings.codec, tree, ret, error);
}

static int share_content(const ReuseContext *reuse, Source *source, Tree *tree, Error *error) {
        DataFigures *figures = &reuse->area->figures;
        SharedContent shared;

        int r = append_share_content(tree, reuse->image, reuse->name, reuse->inventory,
                                     reuse->context->report, &shared, error);
        if (r < 0)
                return r;

        source_skip_stored(source);
        figures->duplicate_files += shared.n_files;
        figures->duplicate_bytes += shared.n_bytes;
        figures->content_bytes += shared.n_bytes;
        return 0;
}

static int build_image(const JobRun *run,
                       const RepackPlan *plan,
                       const Output *output,
                       const IoFile *target,
                       uint64_t *ret_size,
                       Error *error) {
        _cleanup_(cache_freep) Cache *cache = job_open_cache(run, &plan->settings.codec, output);
        _cleanup_(tree_freep) Tree *tree = NULL;
        _cleanup_(source_freep) Source *source = NULL;
        _cleanup_(image_inventory_done) ImageInventory inventory = {};
        _cleanup_(data_area_done) DataArea area;
        PackContext context = job_pack_context(run, &plan->settings.codec, target, cache);
        const ReuseContext reuse = { plan->image, plan->name, &inventory,        &plan->settings,
                                     &context,    &area,      .keeps_gaps = true };
        _cleanup_(copier_freep) RangeCopier *copier = NULL;
        Node *old;

        data_area_init(&area, &plan->settings);
        if (tree_new(&tree) < 0)
                return error_oom(error);

        int r = image_read_tree(plan->image, NULL, tree, run->report, &inventory, error);
        if (r < 0)
                return error_prefix(error, r, "%s", plan->name);

        r = append_set_aside(tree, run->options->append_root, &old, error);
        if (r >= 0)
                r = open_source(run, plan, output, tree, old, &source, error);
        if (r >= 0 && (plan->settings.flags & SUPER_DEDUPLICATED))
                r = share_content(&reuse, source, tree, error);
        if (r >= 0)
                r = append_join(tree, old, run->report, error);
        if (r >= 0)
                r = reuse_stored_data(&reuse, tree, &copier, error);
        if (r < 0)
                return r;

        image_inventory_done(&inventory);
        r = pack_image(source, tree, &area, &plan->settings, &context, ret_size, error);
        return r < 0 ? r : copier_finish(copier, error);
}

/* What comes before the image stays, such as the runtime of an AppImage. */
static int copy_prefix(const JobRun *run, const RepackPlan *plan, const IoFile *to, Error *error) {
        const ImageInfo *info = image_info(plan->image);
        const IoFile from = { .fd = info->fd, .name = plan->name };
        _cleanup_free_ void *buffer = malloc(COPY_SIZE);
        int r = buffer ? 0 : error_oom(error);

        for (uint64_t done = 0, n; r >= 0 && done < info->offset; done += n) {
                n = MIN(info->offset - done, COPY_SIZE);
                r = report_check_canceled(run->report, error)
                            ?: io_read(&from, done, buffer, n, error) ?: io_write(to, done, buffer, n, error);
        }
        return r;
}

static int append_to_image(const JobRun *run, const Output *output, uint64_t *ret_size, Error *error) {
        const OptionFile *file = run->options->append_to.items;
        uint64_t offset = MAX(run->options->append_offset, 0);
        _cleanup_(image_freep) Image *image = NULL;
        IoFile target = *output_file(output);

        int r = image_open(file->fd, offset, &image, error);
        if (r < 0)
                return error_prefix(error, r, "%s", file->name);

        RepackPlan plan = { .image = image, .name = file->name, .method = REPACK_REUSE };
        r = reseal_check_append(run, image, file->name, error) ?: plan_append(run, &plan, error);
        if (r >= 0)
                r = copy_prefix(run, &plan, &target, error);
        if (r < 0)
                return r;

        target.base += offset;
        r = build_image(run, &plan, output, &target, ret_size, error);
        *ret_size += offset;
        return r;
}

int repack_append(const JobRun *run, const Output *output, uint64_t *ret_size, Error *error) {
        const OptionFile *file = run->options->append_to.items;
        struct stat status;

        if (fstat(file->fd, &status) < 0)
                return error_set_errno(error, -errno, "cannot read %s", file->name);

        /* Another job has replaced the image while this one waited. Going on would undo that job's work. */
        if (status.st_nlink == 0 && run->output.name)
                return host_file_error(-ESTALE, file->name, error);

        int r = append_to_image(run, output, ret_size, error);
        if (r < 0 || !S_ISREG(status.st_mode))
                return r;

        r = host_file_check(file->fd, file_version_of(&status));
        return r < 0 ? host_file_error(r, file->name, error) : 0;
}
