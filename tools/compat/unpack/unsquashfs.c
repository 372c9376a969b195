/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "compat/unpack/cat.h"
#include "compat/unpack/extraction.h"
#include "compat/unpack/pseudo-output.h"

static const FrontendFlag flags[] = {
        { "-d[est]", "DIR" },
        { "-f[orce]" },
        { "-all[-time]", "TIME" },
        { "-i[nfo]" },
        { "-li[nfo]" },

        { "-e[f] -extract-file", "FILE" },
        { "-exc[f] -exclude-file", "FILE" },
        { "-ex[clude-list]", "PATTERN... ;", .ends_with = ";" },
        { "-excludes" },
        { "-max[-depth]", "N" },
        { "-follow[-symlinks] -L" },
        { "-missing[-symlinks]" },
        { "-match" },

        { "-no[-xattrs]" },
        { "-x[attrs]" },
        { "-u[ser-xattrs]", NULL, "xattrs-include-regex", "^user." },
        { "-xattrs-include", "REGEX", "xattrs-include-regex" },
        { "-xattrs-exclude", "REGEX", "xattrs-exclude-regex" },

        { "-l[s]" },
        { "-ll[s]" },
        { "-lln[umeric]" },
        { "-lc" },
        { "-llc" },
        { "-full[-precision]" },
        { "-UTC" },
        { "-s[tat]" },
        { "-mkfs-time -fstime" },
        { "-cat" },
        { "-pf -pseudo-file", "FILE" },

        { "-q[uiet]" },
        { "-n[o-progress]" },
        { "-percentage" },
        { "-h[elp]" },
        { "-v[ersion]" },
        {},
};

static int run(Command *command, Error *error) {
        _cleanup_(unsquashfs_done) Unsquashfs state = {};
        const char *pseudo_file = command_flag(command, "-pf");
        bool lists = HAS_FLAG(command, "-ls", "-lls", "-llnumeric", "-lc", "-llc");

        if (lists && pseudo_file)
                return error_set(error, -EINVAL, "-pf cannot go with a listing");

        int r = unsquashfs_open(&state, command, error);
        if (r < 0)
                return r;

        if (command_flag(command, "-mkfs-time")) {
                printf("%" PRIu32 "\n", image_info(state.input.image)->super.mtime);
                return 0;
        }
        if (command_flag(command, "-stat")) {
                listing_print_superblock(&state.listing, state.input.path);
                return 0;
        }
        if (command_flag(command, "-cat"))
                return cat_files(&state.input, error);

        r = selection_read(&state.selection, command, state.input.image, error);
        if (r < 0)
                return r;
        if (pseudo_file)
                return unsquashfs_write_pseudo_file(&state, pseudo_file, error);
        return lists ? unsquashfs_list(&state, error) : unsquashfs_extract(&state, error);
}

int main(_unused_ int argc, char **argv) {
        const Frontend frontend = {
                .name = "unsquashfs",
                .usage = "[FLAG...] IMAGE [PATTERN...]",
                .style = STYLE_WORDS_FIRST,
                .tables = (const FrontendFlag *const[]){ flags, input_flags, NULL },
                .run = run,
        };

        return frontend_main(&frontend, argv);
}
