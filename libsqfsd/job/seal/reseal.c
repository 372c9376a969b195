/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "job/seal/reseal.h"

#define COPY_SIZE KIB(256)

/* A new seal would vouch for whatever has happened to the input since the old one was made. The key may be
 * another, so the old signature is only checked for damage. */
static int check_input(const JobRun *run, InputSeal *input, Error *error) {
        int r = input_seal_check_root(run, input, (SealTrust){}, error);
        if (r >= 0)
                r = input_seal_check_tree(run, input, error);
        return r < 0 ? r : input_seal_report_damage(input, error);
}

int reseal_find(const JobRun *run, const LocatedImage *located, InputSeal **ret, Error *error) {
        _cleanup_error_ Error cause = SQFSD_ERROR_NULL;

        int r = input_seal_find(run, located, ret, &cause);
        if (r >= 0)
                return 0;
        return error_set(error, r, "%s cannot be sealed again: %s; --image-only writes the image alone",
                         run->request->input_name, cause.message);
}

int reseal_plan(const JobRun *run, InputSeal *input, SealPlan *ret, Error *error) {
        const char *name = run->request->input_name;

        if (!input)
                return seal_plan(run->options, NULL, ret, error);

        if (input->seal.refusal)
                return error_set(
                        error, -EOPNOTSUPP,
                        "%s cannot be sealed again, because %s; --image-only writes the image alone", name,
                        input->seal.refusal);
        if (run->options->no_pad)
                return error_set(
                        error, -EINVAL,
                        "%s is sealed, and a seal covers whole blocks; with --no-pad, give --image-only",
                        name);
        if (input_seal_is_signed(input) && run->options->sign_key.n == 0)
                return error_set(
                        error, -ENOKEY,
                        "%s is signed; give --sign-key and --sign-cert to sign it again, or --image-only for the image without its seal",
                        name);

        int r = check_input(run, input, error);
        if (r < 0)
                return error_prefix(error, r, "%s is not sealed again", name);
        return seal_plan(run->options, &input->seal, ret, error);
}

int reseal_check_replacement(const JobRun *run,
                             const LocatedImage *located,
                             const char *name,
                             Error *error) {
        _cleanup_(input_seal_freep) InputSeal *input = NULL;

        int r = input_seal_find_within(run, located, name, &input, error);
        if (r >= 0 && input)
                r = check_input(run, input, error);
        return r < 0 ? error_prefix(error, r, "%s is not sealed again", name) : 0;
}

static int copy_part(const FilePart *from, const IoFile *to, Error *error) {
        _cleanup_free_ void *buffer = malloc(COPY_SIZE);
        int r = buffer ? 0 : error_oom(error);

        for (uint64_t done = 0, n; r >= 0 && done < from->size; done += n) {
                n = MIN(from->size - done, COPY_SIZE);
                r = file_part_read(from, done, buffer, n, error);
                if (r >= 0)
                        r = io_write(to, done, buffer, n, error);
        }
        return r;
}

int reseal_copy_companions(const JobRun *run, Output *output, Error *error) {
        FilePart companions[_COMPANION_MAX] = {};

        int r = input_seal_open_companions(run->options, companions, error);
        for (CompanionKind kind = 0; r >= 0 && kind < _COMPANION_MAX; kind++) {
                const IoFile *copy;

                if (!companions[kind].name)
                        continue;
                if (!output_entry_name(output)) {
                        r = report_warn(run->report, "seal-dropped",
                                        "a stream or a device has no place for the files beside the image",
                                        companions[kind].name, error);
                        continue;
                }

                r = output_add_seal_companion(output, kind, &copy, error);
                if (r >= 0)
                        r = copy_part(&companions[kind], copy, error);
        }
        return r;
}

int reseal_check_append(const JobRun *run, Image *image, const char *name, Error *error) {
        const ImageInfo *info = image_info(image);
        const SealSearch search = { { info->fd, name, 0, info->file_size },
                                    info->offset,
                                    info->super.bytes_used };

        _cleanup_free_ Seal *seal = malloc(sizeof(*seal));
        if (!seal)
                return error_oom(error);
        if (seal_find(&search, seal, NULL) < 0 || seal->form == SEAL_NONE)
                return 0;

        if (seal->form == SEAL_PARTITION)
                return error_set(
                        error, -EOPNOTSUPP,
                        "%s is a sealed disk image, which appending would break; use sqfsctl repack", name);
        return report_warn(run->report, "seal-dropped",
                           "appending removes the hash tree after the image; sqfsctl repack renews it", name,
                           error);
}
