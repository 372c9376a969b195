/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "job/wrapper-check.h"

int job_open_wrapper(_unused_ const JobRun *run, const WrapperSource *source, Wrapper **ret, Error *error) {
        return wrapper_open(source, ret, error);
}

int job_report_wrapper(const JobRun *run, const Wrapper *wrapper, Error *error) {
        const char *kind;
        int r = 0;

        for (size_t i = 0; r >= 0 && (kind = wrapper_kind(wrapper, i)); i++)
                r = report_add_detail(run->report, "wrapper", kind, error);
        return r;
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
        return r < 0 ? r : job_report_wrapper(run, wrapper, error);
}

int repack_check_result(const JobRun *run,
                        const Wrapper *original,
                        const WrapperSource *result,
                        Error *error) {
        _cleanup_(wrapper_freep) Wrapper *wrapper = NULL;

        if (!wrapper_kind(original, 0))
                return 0;

        int r = job_open_wrapper(run, result, &wrapper, error);
        if (r >= 0 && wrapper_refusal(wrapper))
                return error_set(error, -EBADMSG, "%s is not written, since it fails its own check: %s",
                                 result->name, wrapper_refusal(wrapper));
        return r;
}
