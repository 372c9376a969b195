/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <fcntl.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>

#include "common/inspect.h"
#include "compat/frontend.h"
#include "compat/ng/subtree.h"
#include "compat/ng/text.h"

static const FrontendFlag flags[] = {
        { "--compressor -c", "gzip|xz|zstd|bzip2" },
        { "--subdir -d", "DIR" },
        { "--keep-as-dir -k" },
        { "--root-becomes -r", "DIR" },
        { "--no-xattr -X", NULL, "no-xattrs" },
        { "--no-hard-links -L", NULL, "no-hard-links" },
        { "--no-skip -s", NULL, "strict" },
        { "--help -h" },
        { "--version -V" },
        {},
};

static int choose_subdirectory(Options *options, Image *image, const char *path, Error *error) {
        _cleanup_(subtree_done) Subtree subtree = { image };

        /* The job would follow symbolic links, where the original fails. */
        int r = subtree_open(&subtree, path, error);
        if (r < 0)
                return r;

        options->tar_strip = !!*subtree.path;
        for (const char *c = subtree.path; *c; c++)
                options->tar_strip += *c == '/';

        _cleanup_free_ char *pattern = frontend_literal_pattern(*subtree.path ? subtree.path : "/");
        return pattern ? options_set(options, "paths", pattern, error) : error_oom(error);
}

static int choose_entries(Command *command, Error *error) {
        _cleanup_(image_freep) Image *image = NULL;
        Options *options = &command->options;
        const char *path;

        if (!command_flag(command, "--subdir"))
                return 0;

        int r = inspect_open(command, command_operand(command, 0), &image, error);
        for (size_t cursor = 0; r >= 0 && (path = frontend_next_value(command, "--subdir", &cursor));)
                r = choose_subdirectory(options, image, path, error);

        if (options->paths.n > 1 || command_flag(command, "--keep-as-dir"))
                options->tar_strip = 0;
        return r;
}

static int name_root(Command *command, Error *error) {
        const char *root = command_flag(command, "--root-becomes") ?: "/";

        if (strcmp(root, "/") == 0 || strcmp(root, ".") == 0 || strcmp(root, "./") == 0)
                return options_set(&command->options, "tar-root", *root == '.' ? "." : "/", error);
        return ng_parse_root(root, &command->options.tar_root, error);
}

/* Returns the descriptor that feeds the program, whose output is ours. */
static int start_compressor(const char *name, pid_t *ret, Error *error) {
        posix_spawn_file_actions_t actions;
        int ends[2];

        if (strcmp(name, "gzip") != 0 && strcmp(name, "xz") != 0 && strcmp(name, "zstd") != 0 &&
            strcmp(name, "bzip2") != 0)
                return frontend_unsupported(error, "--compressor %s", name);
        if (pipe2(ends, O_CLOEXEC) < 0)
                return error_set_errno(error, -errno, "cannot make a pipe");

        _cleanup_close_ int reader = ends[0], writer = ends[1];
        if (posix_spawn_file_actions_init(&actions) != 0)
                return error_oom(error);

        int r = posix_spawn_file_actions_adddup2(&actions, reader, STDIN_FILENO)
                        ?: posix_spawnp(ret, name, &actions, NULL, (char *[]){ (char *) name, NULL },
                                        environ);
        posix_spawn_file_actions_destroy(&actions);
        return r != 0 ? error_set_errno(error, -r, "cannot run %s", name) : TAKE_FD(writer);
}

/* Takes the descriptor. Every copy of it is closed on return, so the compressor sees the end. */
static int unpack_into(Command *command, int fd, const char *name, Error *error) {
        _cleanup_(session_done) Session session = {};
        _cleanup_close_ int owned_fd = fd;

        int r = session_begin_request(&session, command, JOB_UNPACK, command_operand(command, 0), error);
        if (r >= 0)
                r = sqfsd_request_set_output_fd(session.request, owned_fd, name, error);
        return r < 0 ? r : session_run_request(&session, command, error);
}

static int unpack_compressed(Command *command, const char *compressor, Error *error) {
        pid_t pid = 0;
        int status;

        int fd = start_compressor(compressor, &pid, error);
        if (fd < 0)
                return fd;

        int r = unpack_into(command, fd, compressor, error);
        if (waitpid(pid, &status, 0) < 0 || status != 0)
                return error_set(error, r < 0 ? r : -EIO, "%s failed", compressor);
        return r;
}

static int run(Command *command, Error *error) {
        _cleanup_(session_done) Session session = {};
        const char *compressor = command_flag(command, "--compressor");

        if (command->operands.n > 1)
                return error_set(error, -EINVAL,
                                 "give the image alone; the tar is written to standard output");

        command->quiet = command->options.tar = true;

        int r = name_root(command, error) ?: choose_entries(command, error);
        if (r < 0)
                return r;
        if (compressor)
                return unpack_compressed(command, compressor, error);
        return session_run_job(&session, command, JOB_UNPACK, command_operand(command, 0), "-", error);
}

int main(_unused_ int argc, char **argv) {
        const Frontend frontend = {
                .name = "sqfs2tar",
                .usage = "[FLAG...] IMAGE",
                .style = STYLE_GNU,
                .tables = (const FrontendFlag *const[]){ flags, NULL },
                .run = run,
        };

        return frontend_main(&frontend, argv);
}
