/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "verify/verify.h"
#include "job/seal/check.h"
#include "job/wrapper-check.h"

static int check_seal(const JobRun *run, InputSeal *input, Error *error) {
        const SealTrust trust = { run->options->root_hash, run->options->sign_cert.n > 0 };
        Report *report = run->report;

        if (!input)
                return trust.root_hash || trust.by_certificate
                               ? error_set(
                                         error, -ENODATA,
                                         "it has no hash tree beside it, after it or in a partition, so there is no root hash to check")
                               : 0;

        int r = report_add_detail(report, "seal", seal_form_name(input->seal.form), error);
        if (r >= 0)
                r = report_add_detail(report, "root_hash", input->seal.root_hash.text, error);
        if (r >= 0)
                r = input_seal_check_root(run, input, trust, error);
        if (r < 0)
                return r;

        report_add_figure(report, "root_hash_checked", r);
        report_add_figure(report, "signed", input_seal_is_signed(input));
        report_add_figure(report, "signature_checked", trust.by_certificate);
        return input_seal_check_tree(run, input, error);
}

/* A tree of a kind that sqfsd lacks is no fault of the image, unless the user relies on it. */
static int find_seal(const JobRun *run, const LocatedImage *located, InputSeal **ret, Error *error) {
        _cleanup_error_ Error cause = SQFSD_ERROR_NULL;

        int r = input_seal_find(run, located, ret, &cause);
        if (r != -EOPNOTSUPP || run->options->root_hash || run->options->sign_cert.n > 0)
                return r < 0 ? error_move(error, &cause) : 0;

        input_seal_note_unchecked(run, cause.message);
        return 0;
}

static int check_image(const JobRun *run, const LocatedImage *located, Error *error) {
        _cleanup_(input_seal_freep) InputSeal *seal = NULL;

        int r = find_seal(run, located, &seal, error);
        if (r >= 0)
                r = check_seal(run, seal, error);
        if (r >= 0)
                r = verify_image(located->image, seal ? &seal->damage : NULL, run->queue,
                                 run->request->memory, run->report, error);

        /* What is left is damage in the tables or the padding. */
        return r < 0 || !seal ? r : input_seal_report_damage(seal, error);
}

int job_verify(const JobRun *run, Error *error) {
        _cleanup_(located_image_done) LocatedImage input = {};
        const JobRequest *request = run->request;
        int r;

        r = located_image_open(&input, request->input_fd, request->input_name, run->options->offset,
                               run->report, error);
        if (r < 0)
                return r;

        report_add_figure(run->report, "image_bytes", image_info(input.image)->super.bytes_used);
        r = check_image(run, &input, error);
        if (r < 0)
                return r == -ECANCELED ? r : error_prefix(error, r, "%s", request->input_name);
        return job_verify_wrapper(run, &input, error);
}
