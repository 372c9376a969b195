/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <string.h>

#include "compat/ng/pack-file.h"
#include "compat/ng/pack-glob.h"
#include "compat/ng/sort-file.h"
#include "compat/ng/text.h"
#include "compat/ng/xattr-file.h"

static const FrontendFlag flags[] = {
        { "--pack-file -F", "FILE" },
        { "--pack-dir -D", "DIR" },
        { "--sort-file -S", "FILE" },
        { "--xattr-file -A", "FILE" },
        { "--selinux -s", "FILE", "selinux" },
        { "--set-uid -u", "UID" },
        { "--set-gid -g", "GID" },
        { "--all-root" },
        { "--keep-time -k" },
        { "--keep-xattr -x" },
        { "--one-file-system -o" },
        {},
};

/* Of the flag and --all-root, the last one counts. */
static int read_owner(const Command *command, const char *flag, int64_t *ret, Error *error) {
        uint32_t id = 0;

        if (!HAS_FLAG(command, flag, "--all-root"))
                return 0;
        if (frontend_switch(command, flag, "--all-root", false) &&
            ng_parse_number(command_flag(command, flag), 0, UINT32_MAX - 1, "an id", &id, error) < 0)
                return error_prefix(error, -EINVAL, "%s", flag);

        *ret = id;
        return 0;
}

/* The job scans the directory. The draft is filled only for the files that name its entries. */
static int use_directory(Command *command, Draft *draft, const char *directory, Error *error) {
        const PackGlob all = { .one_file_system = command_flag(command, "--one-file-system") };
        Options *options = &command->options;
        struct stat status;

        /* The job would take any other file for a tar. */
        int r = stat(directory, &status) < 0 ? -errno : S_ISDIR(status.st_mode) ? 0 : -ENOTDIR;
        if (r < 0)
                return error_set_errno(error, r, "cannot read %s", directory);

        options->uid = draft->uid;
        options->gid = draft->gid;
        options->no_xattrs = !command_flag(command, "--keep-xattr");
        if (!command_flag(command, "--keep-time"))
                options->mtime = draft->defaults.mtime;

        r = writer_pass_defaults(&draft->defaults, &options->root, error);
        if (r >= 0 && all.one_file_system)
                r = options_set(options, "omit-mounts", "files,directories", error);
        if (r >= 0 && HAS_FLAG(command, "--sort-file", "--xattr-file"))
                r = pack_glob_add(&all, draft, tree_root(draft->tree), directory, error);
        return r;
}

static int use_pack_file(Command *command, Draft *draft, const char *name, Error *error) {
        command->options.no_xattrs = true;
        return pack_file_read(draft, name, command_flag(command, "--pack-dir"), error)
                       ?: draft_pass_entries(draft, command, name, error);
}

static int describe_source(Command *command, Draft *draft, Error *error) {
        const char *pack_file = command_flag(command, "--pack-file");
        const char *directory = command_flag(command, "--pack-dir");
        const char *sort_file = command_flag(command, "--sort-file");
        const char *xattr_file = command_flag(command, "--xattr-file");

        if (!pack_file && !directory)
                return error_set(error, -EINVAL, "give --pack-dir or --pack-file");
        if (tree_new(&draft->tree) < 0)
                return error_oom(error);

        int r = pack_file ? use_pack_file(command, draft, pack_file, error)
                          : use_directory(command, draft, directory, error);
        if (r >= 0 && sort_file)
                r = sort_file_pass(draft, command, sort_file, error);
        if (r >= 0 && xattr_file)
                r = xattr_file_pass(draft, command, xattr_file, error);
        return r;
}

static int run(Command *command, Error *error) {
        _cleanup_(draft_done) Draft draft = { .uid = OPTION_UNSET, .gid = OPTION_UNSET };
        _cleanup_(session_done) Session session = {};

        int r = writer_configure(command, &draft.defaults, error);
        if (r <= 0)
                return r;

        r = read_owner(command, "--set-uid", &draft.uid, error)
                    ?: read_owner(command, "--set-gid", &draft.gid, error);
        if (r >= 0)
                r = describe_source(command, &draft, error);
        if (r < 0)
                return r;
        draft_done(&draft);

        /* The original knows only the hard links that a pack file asks for. */
        command->options.no_hard_links = true;

        const char *source =
                command_flag(command, "--pack-file") ? "/" : command_flag(command, "--pack-dir");
        return session_run_job(&session, command, JOB_PACK, strcmp(source, "-") == 0 ? "./-" : source,
                               command_operand(command, 0), error);
}

int main(_unused_ int argc, char **argv) {
        const Frontend frontend = {
                .name = "gensquashfs",
                .usage = "[FLAG...] IMAGE",
                .style = STYLE_GNU,
                .tables = (const FrontendFlag *const[]){ flags, writer_flags, NULL },
                .counts_operands = true,
                .run = run,
        };

        return frontend_main(&frontend, argv);
}
