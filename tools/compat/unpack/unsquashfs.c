/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "compat/unpack/listing.h"
#include "compat/unpack/selection.h"

/* The original's status when it could not restore everything. */
#define EXIT_INCOMPLETE 2

static const FrontendFlag flags[] = {
        { "-d[est]", "DIR" },
        { "-f[orce]", NULL, "force" },
        { "-o[ffset]", "SIZE", "offset" },
        { "-e[f] -extract-file", "FILE" },
        { "-no-wild[cards]" },
        { "-no[-xattrs]", NULL, "no-xattrs" },
        { "-x[attrs]", NULL, "no-xattrs", "no" },
        { "-u[ser-xattrs]", NULL, "xattrs-exclude", "[!u]*" },
        { "-st[rict-errors]" },
        { "-no-exit[-code]" },
        { "-i[nfo]" },
        { "-li[nfo]" },

        { "-l[s]" },
        { "-ll[s]" },
        { "-lln[umeric]" },
        { "-lc" },
        { "-llc" },
        { "-max[-depth]", "N" },
        { "-s[tat]" },
        { "-mkfs-time -fstime" },
        { "-UTC" },
        { "-cat" },

        { "-p[rocessors]", "N", "jobs" },
        { "-q[uiet]" },
        { "-n[o-progress]" },
        { "-h[elp]" },
        { "-v[ersion]" },

        /* Accepted and ignored: the daemon sizes its queues and memory itself. */
        { "-da[ta-queue] -fr[ag-queue] -mem -mem-percent", "VALUE" },
        {},
};

typedef struct Unsquashfs {
        Command *command;
        Selection selection;
        UnsquashfsListing listing;
        bool concise;   /* list only files and empty directories */
        bool childless; /* the walk has entered a directory, and met nothing in it yet */
} Unsquashfs;

static void unsquashfs_done(Unsquashfs *state) {
        selection_done(&state->selection);
        image_free(state->listing.image);
}

static int list_entry(const WalkEntry *entry, _unused_ SelectionMatch match, void *userdata, Error *error) {
        Unsquashfs *state = userdata;
        bool is_directory = entry->inode.type == INODE_DIRECTORY;
        bool enters = is_directory && !entry->leaving && entry->depth < state->selection.max_depth;
        bool childless = TAKE_VALUE(state->childless, enters);
        bool is_leaf = !is_directory || (!enters && entry->inode.size <= DOT_ENTRIES_SIZE);
        bool shown = entry->leaving ? state->concise && childless : !state->concise || is_leaf;

        return shown ? listing_print_entry(&state->listing, entry->path, &entry->inode, error) : 0;
}

static int add_path(const WalkEntry *entry, SelectionMatch match, void *userdata, Error *error) {
        Unsquashfs *state = userdata;

        if (match != ENTRY_MATCHES)
                return 0;

        _cleanup_free_ char *pattern = frontend_literal_pattern(*entry->path ? entry->path : "/");
        int r = pattern ? options_set(&state->command->options, "paths", pattern, error) : error_oom(error);
        return r < 0 ? r : SELECTION_SKIP;
}

static int print_file(const WalkEntry *entry, SelectionMatch match, void *userdata, Error *error) {
        Image *image = ((Unsquashfs *) userdata)->listing.image;
        char buffer[KIB(128)];
        ImageInode file;

        if (match != ENTRY_MATCHES)
                return 0;

        int64_t n = image_lookup(image, entry->path, true, &file, NULL, error);
        if (n >= 0 && file.type != INODE_FILE)
                return error_set(error, -EINVAL, "/%s is not a regular file", entry->path);

        for (uint64_t at = 0;
             n >= 0 && (n = image_read(image, &file, at, buffer, sizeof(buffer), error)) > 0; at += n)
                if (fwrite(buffer, n, 1, stdout) != 1)
                        return error_set_errno(error, -errno, "cannot write to standard output");
        return n;
}

/* Unlike the other modes, this one follows symbolic links, keeps the operands' order, and needs a match. */
static int print_files(Unsquashfs *state, Error *error) {
        int status = 0;

        if (state->command->operands.n < 2)
                return error_set(error, -EINVAL, "-cat needs the files to print, after the image");

        for (size_t i = 1; i < state->command->operands.n; i++) {
                _cleanup_(selection_done) Selection one = { .max_depth = state->selection.max_depth };
                const char *text = command_operand(state->command, i);

                int r = glob_set_add_shell(&one.patterns, text, error);
                if (r >= 0 && strpbrk(text, "*?[(") && !command_flag(state->command, "-no-wildcards"))
                        r = selection_walk(&one, state->listing.image, print_file, state, error);
                if (r >= 0 && glob_set_next_unmatched(one.patterns, &(size_t){ 0 }))
                        r = print_file(&(WalkEntry){ .path = text }, ENTRY_MATCHES, state, error);
                if (r == -ENOENT) {
                        print_warning("%s", sqfsd_error_message(error));
                        sqfsd_error_done(error);
                        status = command_flag(state->command, "-no-exit-code") ? 0 : EXIT_INCOMPLETE;
                } else if (r < 0)
                        return r;
        }
        return status;
}

/* Without root the original does not try to restore owners, so it does not count them as a failure. */
static int judge_warnings(const Command *command, Error *error) {
        bool incomplete = false;

        for (size_t i = 0; i < command->warnings.n; i++) {
                const char *kind = command->warnings.items[i].kind;

                if (geteuid() == 0 || (strcmp(kind, "owner") != 0 && strcmp(kind, "set-id") != 0))
                        incomplete = true;
        }

        if (incomplete && command_flag(command, "-strict-errors"))
                return error_set(error, -EPERM, "not everything was restored, and -strict-errors is given");
        return incomplete && !command_flag(command, "-no-exit-code") ? EXIT_INCOMPLETE : 0;
}

static int extract(Unsquashfs *state, Error *error) {
        _cleanup_(session_done) Session session = {};
        Command *command = state->command;
        const char *destination = state->listing.top;

        if (command_flag(command, "-max-depth"))
                return frontend_unsupported(error, "-max-depth for extracting");

        int r = state->selection.patterns
                        ? selection_walk(&state->selection, state->listing.image, add_path, state, error)
                        : 0;
        if (r < 0)
                return r;
        if (state->selection.patterns && command->options.paths.n == 0) {
                print_warning("nothing in the image matches");
                return mkdir(destination, 0777) < 0 && errno != EEXIST
                               ? error_set_errno(error, -errno, "cannot create %s", destination)
                               : 0;
        }

        r = session_run_job(&session, command, JOB_UNPACK, command_operand(command, 0), destination, error);
        if (r >= 0 && HAS_FLAG(command, "-info", "-linfo"))
                r = selection_walk(&state->selection, state->listing.image, list_entry, state, error);
        return r < 0 ? r : judge_warnings(command, error);
}

static int open_image(Unsquashfs *state, Error *error) {
        Options *options = &state->command->options;
        const char *path = command_operand(state->command, 0);

        _cleanup_close_ int fd = open(path, O_RDONLY | O_NOCTTY | O_CLOEXEC);
        if (fd < 0)
                return error_set_errno(error, -errno, "cannot open %s", path);

        /* Scripts run the original to learn whether a file is an image, so like it we look at one offset
         * only. */
        options->offset = MAX(options->offset, 0);
        int r = image_open(fd, options->offset, &state->listing.image, error);
        return r < 0 ? error_prefix(error, r, "%s", path) : 0;
}

static int run(Command *command, Error *error) {
        _cleanup_(unsquashfs_done) Unsquashfs state = {
                .command = command,
                .concise = HAS_FLAG(command, "-lc", "-llc"),
                .listing.top = command_flag(command, "-dest") ?: "squashfs-root",
                .listing.details = HAS_FLAG(command, "-lls", "-llnumeric", "-llc", "-linfo"),
                .listing.numeric = command_flag(command, "-llnumeric"),
                .listing.utc = command_flag(command, "-UTC"),
                .listing.terminal = isatty(STDOUT_FILENO),
        };

        int r = open_image(&state, error);
        if (r >= 0)
                r = selection_read(&state.selection, command, error);
        if (r < 0)
                return r;

        if (command_flag(command, "-stat"))
                listing_print_superblock(&state.listing, command_operand(command, 0));
        else if (command_flag(command, "-mkfs-time"))
                printf("%" PRIu32 "\n", image_info(state.listing.image)->super.mtime);
        else if (command_flag(command, "-cat"))
                r = print_files(&state, error);
        else if (HAS_FLAG(command, "-ls", "-lls", "-llnumeric", "-lc", "-llc"))
                r = selection_walk(&state.selection, state.listing.image, list_entry, &state, error);
        else
                return extract(&state, error);
        return r < 0 ? error_prefix(error, r, "%s", command_operand(command, 0)) : r;
}

int main(_unused_ int argc, char **argv) {
        const Frontend frontend = {
                .name = "unsquashfs",
                .usage = "[FLAG...] IMAGE [PATTERN...]",
                .version = "version 4.5.1",
                .style = STYLE_WORDS_FIRST,
                .tables = (const FrontendFlag *const[]){ flags, NULL },
                .run = run,
        };

        return frontend_main(&frontend, argv);
}
