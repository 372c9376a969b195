/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <poll.h>
#include <string.h>

#include "job/seal/keys.h"

#define PEM_SIZE_MAX KIB(256)

/* A file is read from its start, since the key and the certificate may share one. A pipe is read to its end.
 */
static int read_pem(const OptionFile *file, Report *report, Buffer *text, Error *error) {
        for (;;) {
                int r = report_poll(report, file->fd, POLLIN, error);
                if (r < 0)
                        return r;

                ssize_t n = pread(file->fd, text->items + text->n, text->capacity - text->n, text->n);
                if (n < 0 && errno == ESPIPE)
                        n = read(file->fd, text->items + text->n, text->capacity - text->n);
                if (n == 0)
                        return 0;
                if (n < 0 && errno != EINTR && errno != EAGAIN)
                        return error_set_errno(error, -errno, "cannot read it");

                text->n += MAX(n, 0);
                if (text->n > PEM_SIZE_MAX)
                        return error_set(error, -EFBIG, "it is larger than any key or certificate");
        }
}

static int load(const JobRun *run,
                const OptionFiles *files,
                int (*set)(Signer *, const Buffer *, Error *),
                Signer *signer,
                Error *error) {
        _cleanup_array_ Buffer text = {};

        if (files->n == 0)
                return 0;

        /* It never grows, so no copy of a key is left in freed memory. */
        if (array_reserve(&text, PEM_SIZE_MAX + 1) < 0)
                return error_oom(error);

        int r = read_pem(files->items, run->report, &text, error);
        if (r >= 0)
                r = set(signer, &text, error);
        explicit_bzero(text.items, text.n);
        return r < 0 ? error_prefix(error, r, "%s", files->items->name) : 0;
}

int job_load_signer(const JobRun *run, Signer **ret, Error *error) {
        _cleanup_(signer_freep) Signer *signer = NULL;

        int r = signer_new(&signer, error);
        if (r >= 0)
                r = load(run, &run->options->sign_cert, signer_set_certificate, signer, error);
        if (r >= 0)
                r = load(run, &run->options->sign_key, signer_set_key, signer, error);
        if (r >= 0)
                *ret = TAKE_PTR(signer);
        return r;
}
