/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Walks two images side by side. Listings are sorted, so the walks meet at every path that both have. */

#include <string.h>

#include "common/inspect.h"
#include "image/compare.h"

#define EXIT_TROUBLE 2

typedef enum DiffField {
        FIELD_TYPE,
        FIELD_MODE,
        FIELD_OWNER,
        FIELD_SIZE,
        FIELD_CONTENT,
        FIELD_TARGET,
        FIELD_DEVICE,
        FIELD_XATTRS,
        FIELD_HARD_LINK,
        FIELD_MTIME,
        N_FIELDS,
} DiffField;

static const char *const field_names[N_FIELDS] = {
        "type", "mode", "owner", "size", "content", "target", "device", "xattrs", "hard-link", "mtime",
};

/* One of the two images, and where its walk stands. */
typedef struct DiffInput {
        const char *name;
        Image *image;
        ImageWalk *walk;
        HardLinkNames hard_links;
        uint8_t *buffer;

        const WalkEntry *entry; /* NULL after the last */
        InodeDetails details;
        const char *first_name; /* if the entry is a further hard link */
} DiffInput;

static void diff_input_done(DiffInput *input) {
        details_done(&input->details);
        hard_link_names_done(&input->hard_links);
        image_walk_free(input->walk);
        image_free(input->image);
        free(input->buffer);
}

static int diff_input_advance(DiffInput *input, Error *error) {
        int r;

        details_done(&input->details);
        input->details = (InodeDetails){};

        do
                r = image_walk_next(input->walk, &input->entry, error);
        while (r > 0 && input->entry->leaving);

        if (r == 0)
                input->entry = NULL;
        else if (r > 0 && hard_link_names_add(&input->hard_links, input->entry, &input->first_name) < 0)
                r = error_oom(error);
        else if (r > 0)
                r = details_read(&input->details, input->image, input->entry, error);
        return r < 0 ? error_prefix(error, r, "%s", input->name) : 0;
}

static int diff_input_open(DiffInput *input, const Command *command, Error *error) {
        int r = inspect_open(command, input->name, &input->image, error);
        if (r < 0)
                return r;

        const Dialect *dialect = &image_info(input->image)->dialect;
        if (dialect->major == 2 && dialect->minor == 0)
                return error_set(error, -EOPNOTSUPP,
                                 "%s: version 2.0 does not sort its names; unpack it to compare it",
                                 input->name);

        input->buffer = malloc(BLOCK_SIZE_MAX);
        if (!input->buffer)
                return error_oom(error);

        r = image_walk_new(input->image, image_root(input->image), "", &input->walk, error);
        return r < 0 ? error_prefix(error, r, "%s", input->name) : diff_input_advance(input, error);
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

/* Gives the next attribute that was added ('+'), removed ('-') or changed ('~'), or returns 0. */
static char
next_xattr_change(const InodeDetails *old, const InodeDetails *new, size_t at[2], const char **ret_name) {
        for (;;) {
                const Xattr *a = at[0] < old->xattrs.n ? &old->xattrs.items[at[0]] : NULL;
                const Xattr *b = at[1] < new->xattrs.n ? &new->xattrs.items[at[1]] : NULL;
                if (!a && !b)
                        return 0;

                int order = !a ? 1 : !b ? -1 : strcmp(a->name, b->name);
                at[0] += order <= 0;
                at[1] += order >= 0;
                *ret_name = order <= 0 ? a->name : b->name;
                if (order != 0)
                        return order < 0 ? '-' : '+';
                if (a->size != b->size || memcmp(a->value, b->value, a->size) != 0)
                        return '~';
        }
}

/* Returns a bit for each field that differs. */
static int find_changes(const DiffInput *old, const DiffInput *new, bool times, Error *error) {
        const ImageInode *a = &old->details.inode, *b = &new->details.inode;
        bool same_type = a->type == b->type, files = same_type && a->type == INODE_FILE;
        const ComparedFile pair[] = {
                { old->image, old->name, old->entry, old->buffer },
                { new->image, new->name, new->entry, new->buffer },
        };
        const char *xattr;
        int changes = 0;

        int r = files ? compare_content(pair, error) : 0;
        if (r < 0)
                return r;

        const bool differs[N_FIELDS] = {
                [FIELD_TYPE] = !same_type,
                [FIELD_MODE] = a->permissions != b->permissions,
                [FIELD_OWNER] = a->uid != b->uid || a->gid != b->gid,
                [FIELD_SIZE] = files && a->size != b->size,
                [FIELD_CONTENT] = r > 0,
                [FIELD_TARGET] = same_type && texts_differ(old->details.target, new->details.target),
                [FIELD_DEVICE] = same_type &&
                                 (a->device_major != b->device_major || a->device_minor != b->device_minor),
                [FIELD_XATTRS] = next_xattr_change(&old->details, &new->details, (size_t[2]){}, &xattr),
                [FIELD_HARD_LINK] = texts_differ(old->first_name, new->first_name),
                [FIELD_MTIME] = times && a->mtime != b->mtime,
        };
        for (DiffField field = 0; field < N_FIELDS; field++)
                changes |= differs[field] << field;
        return changes;
}

static void print_value(FILE *out, DiffField field, const DiffInput *input) {
        const ImageInode *inode = &input->details.inode;

        if (field == FIELD_TYPE)
                fputs(inode_type_name(inode->type), out);
        else if (field == FIELD_MODE)
                fprintf(out, "%04o", inode->permissions);
        else if (field == FIELD_OWNER)
                fprintf(out, "%" PRIu32 ":%" PRIu32, inode->uid, inode->gid);
        else if (field == FIELD_SIZE)
                fprintf(out, "%" PRIu64, inode->size);
        else if (field == FIELD_TARGET)
                print_name(out, input->details.target);
        else if (field == FIELD_DEVICE)
                fprintf(out, "%" PRIu32 ":%" PRIu32, inode->device_major, inode->device_minor);
        else if (field == FIELD_MTIME)
                fputs(FORMAT_TIME(inode->mtime), out);
        else if (input->first_name)
                print_path(out, input->first_name);
        else
                fputs("none", out);
}

static void print_change(FILE *out, DiffField field, const DiffInput *old, const DiffInput *new) {
        size_t at[2] = {};
        const char *name;

        fputs(field_names[field], out);
        if (field == FIELD_XATTRS) {
                for (char sign; (sign = next_xattr_change(&old->details, &new->details, at, &name));) {
                        fprintf(out, " %c", sign);
                        print_name(out, name);
                }
        } else if (field != FIELD_CONTENT) {
                fputc(' ', out);
                print_value(out, field, old);
                fputs(" -> ", out);
                print_value(out, field, new);
        }
}

/* `old` or `new` is NULL if that image lacks the entry. */
static void
print_difference(FILE *out, const char *path, const DiffInput *old, const DiffInput *new, int changes) {
        const char *separator = ": ";

        fputs(!old ? "+ " : !new ? "- " : "~ ", out);
        print_path(out, path);
        for (DiffField field = 0; old && new &&field < N_FIELDS; field++)
                if (changes & 1 << field) {
                        fputs(TAKE_VALUE(separator, ", "), out);
                        print_change(out, field, old, new);
                }
        fputc('\n', out);
}

static void write_entry_of(Json *json, const char *key, const DiffInput *input) {
        if (!input) {
                json_null(json, key);
                return;
        }

        json_begin_object(json, key);
        details_write_json(&input->details, json);
        json_end(json);
}

static int write_difference(Json *json,
                            const char *path,
                            const DiffInput *old,
                            const DiffInput *new,
                            int changes,
                            Error *error) {
        json_begin_object(json, NULL);
        int r = json_path(json, "path", path, error);
        json_string(json, "change", !old ? "added" : !new ? "removed" : "changed");

        json_begin_array(json, "aspects");
        for (DiffField field = 0; field < N_FIELDS; field++)
                if (changes & 1 << field)
                        json_string(json, NULL, field_names[field]);
        json_end(json);

        write_entry_of(json, "old", old);
        write_entry_of(json, "new", new);
        json_end(json);
        return r;
}

/* Returns 1 if there was a difference to show. */
static int show_entry(const Command *command, const DiffInput *old, const DiffInput *new, Error *error) {
        const char *path = (old ?: new)->entry->path;

        int changes = old && new ? find_changes(old, new, command_flag(command, "times"), error) : 0;
        if (changes < 0 || (old && new &&changes == 0))
                return changes;

        if (command->json)
                return write_difference(command->json, path, old, new, changes, error) ?: 1;
        print_difference(command->out, path, old, new, changes);
        return 1;
}

static int run(Command *command, Error *error) {
        _cleanup_(diff_input_done) DiffInput old = { command_operand(command, 0) },
                                             new = { command_operand(command, 1) };
        bool same = true;

        int r = diff_input_open(&old, command, error) ?: diff_input_open(&new, command, error);
        if (r < 0)
                return r;

        if (command->json)
                json_begin_array(command->json, "differences");

        while (r >= 0 && (old.entry || new.entry)) {
                int order = !old.entry   ? 1
                            : !new.entry ? -1
                                         : compare_paths(old.entry->path, new.entry->path);

                r = show_entry(command, order <= 0 ? &old : NULL, order >= 0 ? &new : NULL, error);
                same = same && r == 0;
                if (r >= 0 && order <= 0)
                        r = diff_input_advance(&old, error);
                if (r >= 0 && order >= 0)
                        r = diff_input_advance(&new, error);
        }
        if (r < 0)
                return r;

        if (command->json) {
                json_end(command->json);
                json_boolean(command->json, "same", same);
        }
        return !same;
}

const Verb verb_diff = {
        .name = "diff",
        .operands = "OLD NEW",
        .summary = "Show how two images differ",
        .min_operands = 2,
        .max_operands = 2,
        .uses = FOR_READER,
        .flags = (const Flag[]){ { "times", 0, NULL, "Compare modification times too" }, {} },
        .failure_status = EXIT_TROUBLE,
        .run = run,
};
