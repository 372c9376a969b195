/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <fcntl.h>
#include <string.h>

#include "compat/unpack/input.h"

const FrontendFlag input_flags[] = {
        { "-o[ffset]", "SIZE", "offset" },
        { "-no-wild[cards]" },
        { "-r[egex]" },
        { "-ig[nore-errors]" },
        { "-st[rict-errors]" },
        { "-no-exit[-code]" },
        { "-p[rocessors]", "N", "jobs" },

        /* Accepted and ignored: the daemon sizes its queues and memory itself. */
        { "-mem -mem-percent -da[ta-queue] -fr[ag-queue]", "VALUE" },
        {},
};

int input_open(InputImage *input, Command *command, Error *error) {
        *input = (InputImage){ command, command_operand(command, 0), .jobs = command->options.jobs };

        if (command_flag(command, "-strict-errors") && command_flag(command, "-ignore-errors"))
                return error_set(error, -EINVAL, "-strict-errors cannot go with -ignore-errors");

        _cleanup_close_ int fd = open(input->path, O_RDONLY | O_NOCTTY | O_CLOEXEC);
        if (fd < 0)
                return error_set_errno(error, -errno, "cannot open %s", input->path);

        /* Scripts run the original to learn whether a file is an image, so like it we look at one offset
         * only. */
        int r = image_open(fd, MAX(command->options.offset, 0), &input->image, error);
        if (r == -EMEDIUMTYPE)
                return error_prefix(error, r, "Can't find a valid SQUASHFS superblock on %s", input->path);
        return r < 0 ? error_prefix(error, r, "%s", input->path) : 0;
}

void input_done(InputImage *input) {
        input->image = image_free(input->image);
}

int input_status(const InputImage *input, bool incomplete) {
        return incomplete && !command_flag(input->command, "-no-exit-code") ? EXIT_INCOMPLETE : 0;
}

int input_list_entry(Buffer *list, unsigned depth, const char *name, Error *error) {
        char prefix[sizeof("4294967295/")];

        if (depth == 0)
                return 0;

        int length = snprintf(prefix, sizeof(prefix), "%u/", depth);
        return buffer_append(list, prefix, length) < 0 || buffer_append(list, name, strlen(name) + 1) < 0
                       ? error_oom(error)
                       : 0;
}

int input_begin_job(const InputImage *input, Session *session, const Buffer *list, Error *error) {
        Options *options = &input->command->options;

        options->jobs = input->jobs;
        options->offset = image_info(input->image)->offset;
        session->no_summary = true;
        session->percentage = command_flag(input->command, "-percentage");

        int r = list ? frontend_add_bytes(input->command, "entry-list", "the chosen entries", list->items,
                                          list->n, error)
                     : 0;
        return r < 0 ? r : session_begin_request(session, input->command, JOB_UNPACK, input->path, error);
}

int input_write_content(
        const InputImage *input, const Buffer *list, FILE *stream, const char *name, Error *error) {
        _cleanup_(session_done) Session session = {};
        Options *options = &input->command->options;

        if (fflush(stream) != 0 || ferror(stream))
                return error_set_errno(error, -errno, "cannot write to %s", name);

        options->tar = options->content_only = true;
        options->force = isatty(fileno(stream));

        int r = input_begin_job(input, &session, list, error);
        if (r >= 0)
                r = sqfsd_request_set_output_fd(session.request, fileno(stream), name, error);
        if (r >= 0)
                r = session_run_request(&session, input->command, error);

        /* As if we had written it ourselves. */
        if (r == -EPIPE)
                (void) raise(SIGPIPE);
        return r;
}
