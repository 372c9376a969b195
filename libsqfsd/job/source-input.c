/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Reads a pack's input into its source, whichever kind it is. */

#include "edit/flatten.h"
#include "job/source.h"
#include "source/oci/image.h"

int job_apply_layers(
        const JobRun *run, Source *source, Tree *tree, const TarInput *lower, size_t n, Error *error) {
        const OptionFiles *upper = &run->options->layer;
        _cleanup_array_ TarInputs layers = {};

        for (size_t i = 0; i < n; i++)
                if (array_append(&layers, lower[i]) < 0)
                        return error_oom(error);
        for (size_t i = 0; i < upper->n; i++)
                if (array_append(&layers, (TarInput){ upper->items[i].fd, upper->items[i].name }) < 0)
                        return error_oom(error);
        return layers.n > 0 ? flatten_layers(source, tree, layers.items, layers.n, error) : 0;
}

static int read_container(const JobRun *run, Source *source, Tree *tree, Error *error) {
        _cleanup_(oci_image_done) OciImage image = {};
        const Options *options = run->options;

        int r = oci_image_open(source, run->request->input_fd, run->request->input_name,
                               options->container_tag, options->platform, &image, error);
        if (r >= 0)
                r = job_apply_layers(run, source, tree, image.layers.items, image.layers.n, error);
        if (r >= 0 && options->oci_config)
                r = oci_image_add_config(&image, source, options->oci_config, error);
        if (r >= 0 && image.manifest_digest)
                r = report_add_detail(run->report, "manifest_digest", image.manifest_digest, error);
        if (r >= 0 && image.config.digest)
                r = report_add_detail(run->report, "config_digest", image.config.digest, error);
        if (r >= 0)
                report_add_figure(run->report, "layers", image.layers.n);
        return r;
}

static int read_whole(const JobRun *run, bool is_directory, Source *source, Tree *tree, Error *error) {
        const TarInput input = { run->request->input_fd, run->request->input_name };

        if (run->options->container)
                return read_container(run, source, tree, error);

        /* A tar below layers is the lowest of them. */
        if (!is_directory && run->options->layer.n > 0)
                return job_apply_layers(run, source, tree, &input, 1, error);

        int r = (is_directory ? source_add_directory : source_add_tar)(source, tree_root(tree), input.fd,
                                                                       input.name, error);
        return r < 0 ? r : job_apply_layers(run, source, tree, NULL, 0, error);
}

static bool needs_directory(const Options *options) {
        return options->sort.n + options->members.n + options->files_from.n + options->file_map.n > 0 ||
               options->max_depth != OPTION_UNSET || options->action.n > 0;
}

static int check_input(const Options *options, const char *name, bool is_directory, Error *error) {
        if (options->container && needs_directory(options))
                return error_set(error, -EINVAL,
                                 "%s is a container image, which is stored whole and in its own order",
                                 name);
        if (!is_directory && needs_directory(options))
                return error_set(error, -EINVAL,
                                 "%s is not a directory, and a tar is stored whole and in its own order",
                                 name);
        if (!options->container && (options->platform || options->oci_config || options->container_tag))
                return error_set(
                        error, -EINVAL,
                        "--platform and --oci-config are for a source such as oci:DIR, oci-archive:FILE or docker-archive:FILE");
        return 0;
}

int job_source_open(const JobRun *run,
                    const Output *output,
                    const CodecSettings *codec,
                    Tree *tree,
                    Source **ret,
                    Error *error) {
        _cleanup_(source_freep) Source *source = NULL;
        const JobRequest *request = run->request;
        const Options *options = run->options;
        struct stat status;

        if (fstat(request->input_fd, &status) < 0)
                return error_set_errno(error, -errno, "cannot read %s", request->input_name);

        bool is_directory = S_ISDIR(status.st_mode);
        int r = check_input(options, request->input_name, is_directory, error);
        if (r >= 0)
                r = job_source_new(run, output, codec, tree, &source, error);
        if (r < 0)
                return r;

        if (is_directory || options->container || options->layer.n > 0 ||
            job_sorts_by_similarity(options, codec)) {
                r = read_whole(run, is_directory, source, tree, error);
                if (r >= 0)
                        r = source_finish(source, error);
        } else
                r = source_stream_tar(source, request->input_fd, request->input_name, error);
        if (r < 0)
                return r;

        *ret = TAKE_PTR(source);
        return 0;
}
