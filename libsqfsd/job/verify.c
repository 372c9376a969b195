/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "verify/verify.h"
#include "job/wrapper-check.h"
#include "wrapper/open.h"

int job_verify(const JobRun *run, Error *error) {
        _cleanup_(located_image_done) LocatedImage input = {};
        const JobRequest *request = run->request;
        int r;

        r = located_image_open(&input, request->input_fd, request->input_name, run->options->offset,
                               run->report, error);
        if (r < 0)
                return r;

        report_add_figure(run->report, "image_bytes", image_info(input.image)->super.bytes_used);
        r = verify_image(input.image, run->queue, request->memory, run->report, error);
        if (r < 0)
                return r == -ECANCELED ? r : error_prefix(error, r, "%s", request->input_name);
        return job_verify_wrapper(run, &input, error);
}
