/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <string.h>

#include "job/wrapper-check.h"
#include "wrapper/nest.h"

#define UNSOUND "nothing is written, since the result would be unsound"

int job_open_wrapper(const JobRun *run,
                     const WrapperSource *source,
                     const Container *container,
                     Wrapper **ret,
                     Error *error) {
        WrapperSource flashed = *source;

        flashed.erase_block = MAX(run->options->erase_block, 0);
        flashed.has_max_size = run->options->max_size != OPTION_UNSET;
        return nest_open(&flashed, container, ret, error);
}

int job_report_wrapper(const JobRun *run, const Wrapper *wrapper, Error *error) {
        const WrapperLimit *limit = wrapper_limit(wrapper);
        const char *kind;
        int r = 0;

        for (size_t i = 0; r >= 0 && (kind = wrapper_kind(wrapper, i)); i++)
                r = report_add_detail(run->report, "wrapper", kind, error);
        if (r < 0 || !limit)
                return r;

        report_add_figure(run->report, "limit_bytes", limit->size);
        return report_add_detail(run->report, "limit_source", limit->source, error);
}

int job_verify_wrapper(const JobRun *run, const LocatedImage *input, Error *error) {
        _cleanup_(wrapper_freep) Wrapper *wrapper = NULL;
        const ImageInfo *info = image_info(input->image);
        NamedDescriptor file = { run->request->input_fd, run->request->input_name };
        const WrapperSource source = {
                .file = { .read = file_read_descriptor, .userdata = &file },
                .name = file.name,
                .file_size = info->origin.file_size,
                .image_offset = info->offset,
                .image_size = info->super.bytes_used,
        };

        int r = job_open_wrapper(run, &source, input->container, &wrapper, error);
        if (r >= 0)
                r = job_report_wrapper(run, wrapper, error);
        return r < 0 ? r : wrapper_verify(wrapper, error);
}

static bool has_kind(const Wrapper *wrapper, const char *kind) {
        for (size_t i = 0; wrapper_kind(wrapper, i); i++)
                if (strcmp(wrapper_kind(wrapper, i), kind) == 0)
                        return true;
        return false;
}

/* A header that was written wrongly may no longer be recognised, and so escape wrapper_verify(). */
static int check_kinds_remain(const Wrapper *original, const Wrapper *result, Error *error) {
        const char *kind;

        for (size_t i = 0; (kind = wrapper_kind(original, i)); i++)
                if (strcmp(kind, "unknown") != 0 && !has_kind(result, kind))
                        return error_set(error, -EBADMSG, "its %s is no longer recognised", kind);
        return 0;
}

static int check_rebuilt(const JobRun *run,
                         const Wrapper *original,
                         const WrapperSource *result,
                         const Container *container,
                         Error *error) {
        _cleanup_(wrapper_freep) Wrapper *wrapper = NULL;

        WrapperSource rebuilt = *result;
        rebuilt.original = original;

        int r = job_open_wrapper(run, &rebuilt, container, &wrapper, error);
        if (r < 0)
                return r;

        r = wrapper_verify(wrapper, error) ?: check_kinds_remain(original, wrapper, error);
        return r < 0 ? error_prefix(error, r, UNSOUND)
                     : wrapper_check_overlay(original, wrapper, run->report, error);
}

int repack_check_result(const JobRun *run,
                        const Wrapper *original,
                        const WrapperSource *result,
                        Error *error) {
        int r = wrapper_kind(original, 0) ? check_rebuilt(run, original, result, NULL, error) : 0;
        return r < 0 ? r : wrapper_check_growth(original, result->file_size, run->report, error);
}

/* Returns 1 if the image that was found is the one in `content`. */
static int is_same_image(const FoundImage *found, const WrapperSource *content, Error *error) {
        Span span = { content->image_offset, content->image_offset + content->image_size };
        uint32_t written = 0, decoded = 0;

        if (!found->container || found->start != span.start ||
            found->header.super.bytes_used != content->image_size)
                return 0;

        const WrapperFile file = cancelable_file(&found->container->content);
        int r = file_crc32(&content->file, span, &written, error);
        if (r >= 0)
                r = file_crc32(&file, span, &decoded, error);
        return r < 0 ? r : written == decoded;
}

int repack_check_nested_result(const JobRun *run,
                               const Wrapper *original,
                               const WrapperSource *content,
                               int fd,
                               uint64_t file_size,
                               Error *error) {
        _cleanup_(image_search_done) ImageSearch search = { .report = run->report, .file_size = file_size };
        const CancelableFile file = { { fd, content->name }, run->report };
        WrapperSource result = *content;

        result.file = cancelable_file(&file);
        result.file_size = file_size;

        int r = image_search(fd, content->name, &search, error);
        if (r < 0)
                return r == -ECANCELED ? r : error_prefix(error, r, UNSOUND);

        for (size_t i = 0; i < search.images.n; i++) {
                r = is_same_image(&search.images.items[i], content, error);
                if (r != 0)
                        return r < 0 ? r
                                     : check_rebuilt(run, original, &result,
                                                     search.images.items[i].container, error);
        }
        return error_set(error, -EBADMSG, UNSOUND ": the new image is not found in it");
}
