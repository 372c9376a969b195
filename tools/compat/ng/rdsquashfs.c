/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <string.h>

#include "common/inspect.h"
#include "compat/flags.h"
#include "compat/ng/show.h"
#include "compat/ng/unpacking.h"

#define OPERATIONS "--list --cat --xattr --unpack-path --stat --describe"

static const FrontendFlag flags[] = {
        { "--list -l", "PATH" },
        { "--cat -c", "PATH" },
        { "--xattr -x", "PATH" },
        { "--unpack-path -u", "PATH" },
        { "--stat -s", "PATH" },
        { "--describe -d" },
        { "--unpack-root -p", "DIR" },
        { "--no-dev -D" },
        { "--no-sock -S" },
        { "--no-fifo -F" },
        { "--no-slink -L" },
        { "--no-empty-dir -E" },
        { "--no-sparse -Z", NULL, "no-sparse" },
        { "--set-xattr -X" },
        { "--set-times -T" },
        { "--chmod -C" },
        { "--chown -O" },
        { "--quiet -q" },
        { "--help -h" },
        { "--version -V" },
        {},
};

static const GivenFlag *last_operation(const Command *command) {
        for (size_t i = command->given.n; i-- > 0;) {
                const GivenFlag *given = &command->given.items[i];

                if (spellings_hold(OPERATIONS, given->name, strlen(given->name)))
                        return given;
        }
        return NULL;
}

static unsigned skipped_types(const Command *command) {
        return (command_flag(command, "--no-dev") ? 1U << INODE_BLOCK_DEVICE | 1U << INODE_CHAR_DEVICE : 0) |
               (command_flag(command, "--no-sock") ? 1U << INODE_SOCKET : 0) |
               (command_flag(command, "--no-fifo") ? 1U << INODE_FIFO : 0) |
               (command_flag(command, "--no-slink") ? 1U << INODE_SYMLINK : 0);
}

static int print_content(const Subtree *subtree, Error *error) {
        int r = subtree->top.type == INODE_FILE
                        ? inspect_write_content(subtree->image, &subtree->top, stdout, error)
                        : error_set(error, -EINVAL, "not a regular file");

        return r < 0 ? image_prefix_path(error, r, subtree->path) : 0;
}

static int show(const Command *command, const char *operation, const Subtree *subtree, Error *error) {
        if (strcmp(operation, "--list") == 0)
                return show_listing(subtree, error);
        if (strcmp(operation, "--cat") == 0)
                return print_content(subtree, error);
        if (strcmp(operation, "--xattr") == 0)
                return show_xattrs(subtree, error);
        if (strcmp(operation, "--stat") == 0)
                return show_inode(subtree, error);
        return show_pack_file(subtree, command_flag(command, "--unpack-root"), error);
}

static int run(Command *command, Error *error) {
        const GivenFlag *operation = last_operation(command);
        const char *name = command_operand(command, 0);
        _cleanup_(image_freep) Image *image = NULL;

        if (!operation)
                return error_set(error, -EINVAL, "give one of " OPERATIONS);

        int r = inspect_open(command, name, &image, error);
        if (r < 0)
                return r;

        _cleanup_(subtree_done)
                Subtree subtree = { image, skipped_types(command), command_flag(command, "--no-empty-dir") };
        r = subtree_open(&subtree, operation->value, error);
        if (r >= 0 && strcmp(operation->name, "--unpack-path") == 0)
                return unpack_subtree(command, &subtree, error);
        if (r >= 0)
                r = show(command, operation->name, &subtree, error);
        return r < 0 ? error_prefix(error, r, "%s", name) : 0;
}

int main(_unused_ int argc, char **argv) {
        const Frontend frontend = {
                .name = "rdsquashfs",
                .usage = "[FLAG...] IMAGE",
                .style = STYLE_GNU,
                .tables = (const FrontendFlag *const[]){ flags, NULL },
                .run = run,
        };

        return frontend_main(&frontend, argv);
}
