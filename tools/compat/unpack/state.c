/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <string.h>

#include "common/progress.h"
#include "compat/date.h"
#include "compat/unpack/state.h"

void unsquashfs_done(Unsquashfs *state) {
        xattr_filter_done(&state->xattrs);
        selection_done(&state->selection);
        input_done(&state->input);
}

int unsquashfs_walk(const Unsquashfs *state, SelectionVisitor visit, void *userdata, Error *error) {
        int r = selection_walk(&state->selection, visit, userdata, error);

        return r < 0 ? error_prefix(error, r, "%s", state->input.path) : 0;
}

int unsquashfs_xattrs_begin(const Unsquashfs *state,
                            const ImageInode *inode,
                            XattrCursor *ret,
                            Error *error) {
        *ret = (XattrCursor){};
        return state->xattrs.drop_all ? 0 : image_xattrs_begin(state->input.image, inode, ret, error);
}

int unsquashfs_xattrs_next(const Unsquashfs *state, XattrCursor *cursor, ImageXattr *ret, Error *error) {
        int r;

        do
                r = image_xattrs_next(state->input.image, cursor, ret, error);
        while (r > 0 && xattr_filter_drops(&state->xattrs, ret->name));
        return r;
}

/* Each flag about extended attributes undoes an earlier -no-xattrs. */
static int read_xattr_flags(Command *command, XattrFilter *ret, Error *error) {
        for (size_t i = 0; i < command->given.n; i++)
                if (strstr(command->given.items[i].name, "-xattrs"))
                        command->options.no_xattrs = strcmp(command->given.items[i].name, "-no-xattrs") == 0;
        return options_xattr_filter(&command->options, ret, error);
}

static int list_entry(const WalkEntry *entry, void *userdata, Error *error) {
        return listing_print_entry(userdata, entry->path, &entry->inode, error);
}

int unsquashfs_list(Unsquashfs *state, Error *error) {
        return unsquashfs_walk(state, list_entry, &state->listing, error);
}

void unsquashfs_end_progress(const Unsquashfs *state, uint64_t n_steps) {
        const Command *command = state->input.command;

        if (command->no_progress)
                return;
        if (command_flag(command, "-percentage"))
                puts("100\n");
        else if (!isatty(STDOUT_FILENO))
                progress_print_full_bar(n_steps);
}

int unsquashfs_open(Unsquashfs *state, Command *command, Error *error) {
        const char *time = command_flag(command, "-all-time");

        int r = input_open(&state->input, command, error);
        if (r < 0)
                return r;

        state->listing = (UnsquashfsListing){
                .image = state->input.image,
                .top = command_flag(command, "-dest") ?: "squashfs-root",
                .all_time = -1,
                .details = HAS_FLAG(command, "-lls", "-llnumeric", "-llc", "-linfo"),
                .concise = HAS_FLAG(command, "-lc", "-llc"),
                .numeric = command_flag(command, "-llnumeric"),
                .seconds = command_flag(command, "-full-precision"),
                .utc = command_flag(command, "-UTC"),
                .terminal = isatty(STDOUT_FILENO),
        };
        command->no_progress = HAS_FLAG(command, "-info", "-linfo") ||
                               frontend_switch(command, "-no-progress", "-percentage", false);

        r = time ? date_parse(time, &state->listing.all_time, error) : 0;
        return r < 0 ? r : read_xattr_flags(command, &state->xattrs, error);
}
