/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The last steps of a job that writes an image. */

#include "base/digest.h"
#include "base/hex.h"
#include "job/seal/sealer.h"

#define READ_SIZE KIB(256)

int job_check_max_size(const JobRun *run, uint64_t size, Error *error) {
        int64_t max_size = run->options->max_size;

        if (max_size == OPTION_UNSET || size <= (uint64_t) max_size)
                return 0;
        return error_set(error, -EFBIG,
                         "%s would have %" PRIu64 " bytes, which is %" PRIu64 " bytes over --max-size",
                         run->request->output_name, size, size - max_size);
}

/* The file's first bytes are written last, so this cannot be done on the way. */
int job_report_checksum(const JobRun *run, const Output *output, uint64_t size, Error *error) {
        uint8_t bytes[DIGEST_SIZE_MAX];
        char text[2 * DIGEST_SIZE_MAX + 1];
        Digest digest;

        if (!run->options->sha256)
                return 0;

        _cleanup_free_ void *buffer = malloc(READ_SIZE);
        int r = buffer ? digest_init(&digest, DIGEST_SHA256, error) : error_oom(error);
        for (uint64_t done = 0, n; r >= 0 && done < size; done += n) {
                n = MIN(size - done, READ_SIZE);
                r = report_check_canceled(run->report, error)
                            ?: io_read(output_file(output), done, buffer, n, error);
                if (r >= 0)
                        digest_add(&digest, buffer, n);
        }
        if (r < 0)
                return r;

        digest_finish(&digest, bytes);
        return report_add_detail(run->report, "sha256", hex_encode(bytes, digest_size(DIGEST_SHA256), text),
                                 error);
}

int job_publish(const JobRun *run, Output *output, uint64_t size, Error *error) {
        int r = job_report_checksum(run, output, size, error);
        if (r >= 0)
                r = output_publish(output, size, error);
        if (r < 0)
                return r;

        if (r > 0)
                output_warn_of_stale_seal(output, run->report);
        report_add_figure(run->report, "ring", run->ring != NULL);
        report_add_figure(run->report, "unchanged", r == 0);
        return 0;
}
