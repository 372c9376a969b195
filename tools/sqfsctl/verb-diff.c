/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Walks two trees side by side. Listings are sorted, so the walks meet at every path that both have. */

#include <fcntl.h>
#include <string.h>

#include "base/host-entry.h"
#include "seal/companions.h"
#include "sqfsctl/difference.h"
#include "sqfsctl/patch.h"

#define EXIT_TROUBLE 2

/* Entries that get one warning for all of them. */
typedef struct Tally {
        uint64_t count;
        char *example;
} Tally;

typedef struct Diff {
        Command *command;
        DiffInput old, new;
        GlobSet *exclude;
        int ignored; /* a bit for each field */
        bool unified, for_terminal, same;

        /* If an image is compared with a directory: its file, its companions, and the directory that holds
         * them. */
        struct stat image_file, companions[_COMPANION_MAX], image_home;
        Tally unreadable, left_out;
} Diff;

static void diff_done(Diff *diff) {
        diff_input_done(&diff->old);
        diff_input_done(&diff->new);
        glob_set_free(diff->exclude);
        free(diff->unreadable.example);
        free(diff->left_out.example);
}

static bool is_host_inode(const DiffInput *input, const struct stat *status) {
        const struct stat *current = &input->host.current.status;

        return !input->image && current->st_dev == status->st_dev && current->st_ino == status->st_ino;
}

/* An image that was packed into its own source holds neither itself nor its seal. */
static bool belongs_to_image(const Diff *diff, const DiffInput *input) {
        for (CompanionKind kind = 0; kind < _COMPANION_MAX; kind++)
                if (S_ISREG(diff->companions[kind].st_mode) && is_host_inode(input, &diff->companions[kind]))
                        return true;
        return is_host_inode(input, &diff->image_file);
}

/* The order of a walk, in which "a/z" comes before "a.b". */
static int compare_paths(const char *a, const char *b) {
        for (; *a && *a == *b; a++, b++)
                ;
        return CMP(*a == '/' ? 1 : 2 * (uint8_t) *a, *b == '/' ? 1 : 2 * (uint8_t) *b);
}

static bool texts_differ(const char *a, const char *b) {
        return strcmp(a ?: "", b ?: "") != 0;
}

/* Returns a bit for each field that differs. */
static int find_changes(const Diff *diff, DiffInput *old, DiffInput *new, Error *error) {
        const ImageInode *a = &old->details.inode, *b = &new->details.inode;
        bool same_type = a->type == b->type, files = same_type && a->type == INODE_FILE;
        int changes = 0, ignored = diff->ignored;

        int r = files ? diff_input_compare_content(old, new, error) : 0;
        if (r < 0)
                return r;

        if (old->lacks_details || new->lacks_details)
                ignored |= 1 << FIELD_TARGET | 1 << FIELD_XATTRS;
        /* Writing the image has changed that directory's time. */
        if (is_host_inode(old, &diff->image_home) || is_host_inode(new, &diff->image_home))
                ignored |= 1 << FIELD_MTIME;

        const bool differs[N_FIELDS] = {
                [FIELD_TYPE] = !same_type,
                [FIELD_MODE] = a->permissions != b->permissions,
                [FIELD_OWNER] = a->uid != b->uid || a->gid != b->gid,
                [FIELD_SIZE] = files && a->size != b->size,
                [FIELD_CONTENT] = r > 0,
                [FIELD_TARGET] = same_type && texts_differ(old->details.target, new->details.target),
                [FIELD_DEVICE] = same_type &&
                                 (a->device_major != b->device_major || a->device_minor != b->device_minor),
                [FIELD_XATTRS] = difference_in_xattrs(old, new),
                [FIELD_HARD_LINK] = texts_differ(old->first_name, new->first_name),
                [FIELD_MTIME] = a->mtime != b->mtime,
        };
        for (DiffField field = 0; field < N_FIELDS; field++)
                changes |= differs[field] << field;
        return changes & ~ignored;
}

static int show_patch(Diff *diff, FILE *out, DiffInput *old, DiffInput *new, int changes, Error *error) {
        bool edited = changes & (1 << FIELD_CONTENT | 1 << FIELD_TARGET);

        int r = patch_write(out, diff->for_terminal, old, new, edited, error);
        if (r == PATCH_LEFT_OUT && diff->left_out.count++ == 0 &&
            asprintf(&diff->left_out.example, "/%s", (old ?: new)->entry->path) < 0) {
                diff->left_out.example = NULL;
                return error_oom(error);
        }
        return MIN(r, 0);
}

static int write_patch(Diff *diff, DiffInput *old, DiffInput *new, int changes, Error *error) {
        _cleanup_free_ char *text = NULL;
        size_t size;

        FILE *out = open_memstream(&text, &size);
        if (!out)
                return error_oom(error);

        int r = show_patch(diff, out, old, new, changes, error);
        bool failed = ferror(out);
        if (fclose(out) != 0 || failed)
                return error_oom(error);

        json_string(diff->command->json, "patch", text);
        return r;
}

static int show_entry(Diff *diff, DiffInput *old, DiffInput *new, Error *error) {
        const char *path = (old ?: new)->entry->path;
        Json *json = diff->command->json;
        FILE *out = diff->command->out;

        if (!(old && new) && belongs_to_image(diff, old ?: new))
                return 0;

        int changes = old && new ? find_changes(diff, old, new, error) : 0;
        if (changes < 0 || (old && new &&changes == 0))
                return changes;
        diff->same = false;

        if (json) {
                int r = difference_write_json(json, path, old, new, changes, error);
                if (r >= 0 && diff->unified)
                        r = write_patch(diff, old, new, changes, error);
                json_end(json);
                return r;
        }

        fputs(diff->unified ? "# " : "", out);
        difference_print(out, path, old, new, changes);
        return diff->unified ? show_patch(diff, out, old, new, changes, error) : 0;
}

static bool is_directory(const DiffInput *input) {
        return input && input->entry->inode.type == INODE_DIRECTORY;
}

/* What is in a directory that cannot be listed is unknown, and so neither added nor removed. */
static void enter_directories(DiffInput *old, DiffInput *new) {
        if (is_directory(old))
                diff_input_enter(old);
        if (is_directory(new))
                diff_input_enter(new);

        if (is_directory(old) && is_directory(new) && (old->failure < 0 || new->failure < 0)) {
                diff_input_skip(old);
                diff_input_skip(new);
        }
}

static int leave_entry(Diff *diff, DiffInput *input, Error *error) {
        if (input->failure < 0 && diff->unreadable.count++ == 0 &&
            asprintf(&diff->unreadable.example, "%s/%s: %s", input->name, input->entry->path,
                     input->failure == -ESTALE ? "it changed meanwhile" : strerror(-input->failure)) < 0) {
                diff->unreadable.example = NULL;
                return error_oom(error);
        }
        return diff_input_advance(input, error);
}

static int compare_trees(Diff *diff, Error *error) {
        int r = diff_input_advance(&diff->old, error) ?: diff_input_advance(&diff->new, error);

        while (r >= 0 && (diff->old.entry || diff->new.entry) && !ferror(diff->command->out)) {
                int order = !diff->old.entry   ? 1
                            : !diff->new.entry ? -1
                                               : compare_paths(diff->old.entry->path, diff->new.entry->path);
                DiffInput *old = order <= 0 ? &diff->old : NULL, *new = order >= 0 ? &diff->new : NULL;

                r = show_entry(diff, old, new, error);
                enter_directories(old, new);
                if (r >= 0 && old)
                        r = leave_entry(diff, old, error);
                if (r >= 0 && new)
                        r = leave_entry(diff, new, error);
        }
        return r;
}

/* The flags that have the names of pack's and unpack's options are parsed as those are. */
static int read_flags(Diff *diff, Error *error) {
        Command *command = diff->command;
        const Options *options = &command->options;

        for (GivenFlag *given = command->given.items; given < command->given.items + command->given.n;
             given++)
                given->option = given->option ?: option_find(given->name);

        int r = command_apply_options(command, error);
        for (size_t i = 0; r >= 0 && i < options->exclude.n; i++) {
                r = glob_set_add_exclude(&diff->exclude, options->exclude.items[i], error);
                command->wrong_usage = r == -EINVAL;
        }

        diff->old.exclude = diff->new.exclude = diff->exclude;
        diff->unified = command_flag(command, "unified");
        diff->for_terminal = !command->json && isatty(fileno(command->out));
        diff->ignored = !command_flag(command, "times") << FIELD_MTIME | options->no_owners << FIELD_OWNER |
                        options->no_xattrs << FIELD_XATTRS | options->no_hard_links << FIELD_HARD_LINK;
        return r;
}

static void find_image_files(Diff *diff, const DiffInput *image) {
        _cleanup_(host_entry_done) HostEntry home = HOST_ENTRY_NONE;
        char name[NAME_MAX + 1];

        diff->image_file = image->status;
        if (strcmp(image->name, "-") == 0 || host_entry_from_path(image->name, &home) < 0)
                return;

        (void) fstat(home.dirfd, &diff->image_home);
        for (CompanionKind kind = 0; kind < _COMPANION_MAX; kind++)
                if (companion_name(home.name, kind, name, sizeof(name)))
                        (void) fstatat(home.dirfd, name, &diff->companions[kind], AT_SYMLINK_NOFOLLOW);
}

static int open_inputs(Diff *diff, Error *error) {
        Command *command = diff->command;

        int r = diff_input_open(&diff->old, command, error) ?: diff_input_open(&diff->new, command, error);
        if (r < 0)
                return r;

        if (diff->old.image && diff->new.image &&
            (command->options.all_root || command->options.owner_uid != OPTION_UNSET))
                return error_set(error, -EINVAL,
                                 "--all-root and --owner apply to a directory; --no-owners ignores owners");

        const DiffInput *image = diff->old.image ? &diff->old : &diff->new;
        if (image->image)
                find_image_files(diff, image);
        return 0;
}

static int run(Command *command, Error *error) {
        _cleanup_(diff_done) Diff diff = {
                .command = command,
                .old = DIFF_INPUT(command_operand(command, 0), &command->options),
                .new = DIFF_INPUT(command_operand(command, 1), &command->options),
                .same = true,
        };

        int r = read_flags(&diff, error) ?: open_inputs(&diff, error);
        if (r < 0)
                return r;

        if (command->json)
                json_begin_array(command->json, "differences");
        r = compare_trees(&diff, error);
        if (r < 0)
                return r;

        if (diff.left_out.count > 0)
                command_warn(command, "not-in-patch", "the patch lacks files that are binary or too large",
                             diff.left_out.example, diff.left_out.count);
        if (diff.unreadable.count > 0)
                return error_set(error, -EIO, "%s %s could not be read and compared; the first is %s",
                                 FORMAT_COUNT(diff.unreadable.count),
                                 PLURAL(diff.unreadable.count, "entry", "entries"), diff.unreadable.example);

        if (command->json) {
                json_end(command->json);
                json_boolean(command->json, "same", diff.same);
        }
        return !diff.same;
}

const Verb verb_diff = {
        .name = "diff",
        .operands = "OLD NEW",
        .summary = "Show how two images or directories differ",
        .min_operands = 2,
        .max_operands = 2,
        .uses = FOR_READER,
        .flags =
                (const Flag[]){
                        { "unified", 'u', NULL, "Show the changes in text files, as a patch" },
                        { "times", 0, NULL, "Compare modification times too" },
                        { "exclude", 0, "GLOB", "Leave out what matches, on both sides" },
                        { "no-owners", 0, NULL, "Do not compare owners" },
                        { "no-xattrs", 0, NULL, "Do not compare extended attributes" },
                        { "no-hard-links", 0, NULL, "Do not compare which names share an inode" },
                        { "all-root", 0, NULL, "Take root as the owner of all in a directory" },
                        { "owner", 0, "UID:GID", "The same with these ids" },
                        { "one-file-system", 0, NULL, "Take a directory's mount points as empty" },
                        {},
                },
        .failure_status = EXIT_TROUBLE,
        .run = run,
};
