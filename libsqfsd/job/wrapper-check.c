/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <string.h>

#include "job/wrapper-check.h"

int job_open_wrapper(const JobRun *run, const WrapperSource *source, Wrapper **ret, Error *error) {
        WrapperSource flashed = *source;

        flashed.erase_block = MAX(run->options->erase_block, 0);
        return wrapper_open(&flashed, ret, error);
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

int job_verify_wrapper(const JobRun *run, const Image *image, Error *error) {
        _cleanup_(wrapper_freep) Wrapper *wrapper = NULL;
        const ImageInfo *info = image_info(image);
        NamedDescriptor file = { run->request->input_fd, run->request->input_name };
        const WrapperSource source = {
                .file = { .read = file_read_descriptor, .userdata = &file },
                .name = file.name,
                .file_size = info->file_size,
                .image_offset = info->offset,
                .image_size = info->super.bytes_used,
        };

        int r = job_open_wrapper(run, &source, &wrapper, error);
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

int repack_check_result(const JobRun *run,
                        const Wrapper *original,
                        const WrapperSource *result,
                        Error *error) {
        _cleanup_(wrapper_freep) Wrapper *wrapper = NULL;

        if (!wrapper_kind(original, 0))
                return wrapper_check_growth(original, result->file_size, run->report, error);

        WrapperSource rebuilt = *result;
        rebuilt.original = original;

        int r = job_open_wrapper(run, &rebuilt, &wrapper, error);
        if (r < 0)
                return r;

        r = wrapper_verify(wrapper, error) ?: check_kinds_remain(original, wrapper, error);
        if (r < 0)
                return error_prefix(error, r, "nothing is written, since the result would be unsound");
        return wrapper_check_growth(original, result->file_size, run->report, error)
                       ?: wrapper_check_overlay(original, wrapper, run->report, error);
}
