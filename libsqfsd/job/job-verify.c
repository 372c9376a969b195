/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "job/run.h"
#include "unpack/verify.h"
#include "wrapper/locate.h"

int job_verify(const JobRun *run, Error *error) {
        _cleanup_(image_freep) Image *image = NULL;
        const JobRequest *request = run->request;
        uint64_t offset = run->options->offset;
        int r = 0;

        if (run->options->offset == OPTION_UNSET)
                r = image_locate(request->input_fd, request->input_name, &offset, error);
        if (r < 0)
                return r;

        r = image_open(request->input_fd, offset, &image, error);
        if (r >= 0)
                r = verify_image(image, run->lane, request->memory, run->report, error);
        return r < 0 && r != -ECANCELED ? error_prefix(error, r, "%s", request->input_name) : r;
}
