/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <fcntl.h>
#include <sys/wait.h>

#include "exec/child.h"
#include "exec/loose-ends.h"

#define N_OWN_OPERANDS 2

/* Returns the status from waitpid(). */
static int serve_command(Command *command, const StagedImage *staged, Error *error) {
        _cleanup_close_ int directory_fd = open(".", O_PATH | O_CLOEXEC);
        ExecServer *server = NULL;
        sigset_t mask;

        if (array_append(&command->operands, NULL) < 0)
                return error_oom(error);
        command->operands.n--;

        child_block_signals(&mask);
        int r = exec_server_start(staged, command_operand(command, 1), &server, error);
        if (r >= 0)
                r = child_run(command, server, (char **) command->operands.items + N_OWN_OPERANDS, &mask,
                              error);

        /* The working directory may have become a stand-in. */
        if (directory_fd >= 0 && fchdir(directory_fd) < 0 && r >= 0)
                r = error_set_errno(error, -errno, "cannot return to the working directory");

        if (r == 0)
                wait_for_writers(staged);
        if (r == 0)
                r = check_for_lost_files(exec_server_stand_ins(server), error);

        exec_server_stop(server);
        if (r == 0)
                r = check_for_writers(staged, error);
        (void) pthread_sigmask(SIG_SETMASK, &mask, NULL);
        return r;
}

static int run(Command *command, Error *error) {
        _cleanup_(staged_image_done) StagedImage staged = STAGED_IMAGE_NONE;

        if (exec_is_nested())
                return error_set(error, -EBUSY, "exec cannot be used by a command that runs under exec");

        int r = staged_image_check_flags(command, error)
                        ?: staged_image_open(&staged, command, command_operand(command, 0), error);
        if (r >= 0)
                r = serve_command(command, &staged, error);
        if (r < 0)
                return r;

        int status = WIFSIGNALED(r) ? 128 + WTERMSIG(r) : WEXITSTATUS(r);
        if (command->json)
                json_unsigned(command->json, "exit_status", status);

        if (staged.staging && status == 0) {
                r = staged_image_commit(&staged, command, error);
                return MIN(r, 0);
        }
        if (staged.staging && !staging_is_empty(staged.staging))
                command_warn(command, "not-committed", "the command failed, so its changes stay staged",
                             staged.folder, 1);

        /* A shell stops its script only if the interrupt has ended us too. */
        if (WIFSIGNALED(r) && WTERMSIG(r) == SIGINT && !command->json) {
                staged_image_done(&staged);
                (void) raise(SIGINT);
        }
        return status;
}

const Verb verb_exec = {
        .name = "exec",
        .operands = "IMAGE DIR -- COMMAND...",
        .summary = "Run a command that sees an image at DIR, with no mount",
        .min_operands = N_OWN_OPERANDS + 1,
        .max_operands = SIZE_MAX,
        .uses = FOR_READER | FOR_COMMIT,
        .flags = (const Flag[]){ STAGED_IMAGE_FLAGS, {} },
        .run = run,
};
