/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "verify/verify.h"
#include "job/wrapper-check.h"
#include "wrapper/open.h"

int job_verify(const JobRun *run, Error *error) {
        _cleanup_(image_freep) Image *image = NULL;
        const JobRequest *request = run->request;
        int r;

        r = image_open_within(request->input_fd, request->input_name, run->options->offset, &image, error);
        if (r < 0)
                return r;

        report_add_figure(run->report, "image_bytes", image_info(image)->super.bytes_used);
        r = verify_image(image, run->queue, request->memory, run->report, error);
        if (r < 0)
                return r == -ECANCELED ? r : error_prefix(error, r, "%s", request->input_name);
        return job_verify_wrapper(run, image, error);
}
