/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Walks two images side by side. Listings are sorted, so the walks meet at every path that both have. */

#include <string.h>

#include "common/compare.h"
#include "common/inspect.h"

#define EXIT_TROUBLE 2

typedef enum Aspect {
        ASPECT_TYPE,
        ASPECT_MODE,
        ASPECT_OWNER,
        ASPECT_SIZE,
        ASPECT_CONTENT,
        ASPECT_TARGET,
        ASPECT_DEVICE,
        ASPECT_XATTRS,
        ASPECT_HARD_LINK,
        ASPECT_MTIME,
        N_ASPECTS,
} Aspect;

static const char *const aspect_names[N_ASPECTS] = {
        "type", "mode", "owner", "size", "content", "target", "device", "xattrs", "hard-link", "mtime",
};

typedef struct Side {
        const char *name;
        Image *image;
        ImageWalk *walk;
        FirstNames first_names;
        uint8_t *buffer;

        const WalkEntry *entry; /* NULL after the last */
        Details details;
        const char *first_name; /* if the entry is a further hard link */
} Side;

static void side_done(Side *side) {
        details_done(&side->details);
        first_names_done(&side->first_names);
        image_walk_free(side->walk);
        image_free(side->image);
        free(side->buffer);
}

static int side_advance(Side *side, Error *error) {
        int r;

        details_done(&side->details);
        side->details = (Details){};

        do
                r = image_walk_next(side->walk, &side->entry, error);
        while (r > 0 && side->entry->leaving);

        if (r == 0)
                side->entry = NULL;
        else if (r > 0 && first_names_note(&side->first_names, side->entry, &side->first_name) < 0)
                r = error_oom(error);
        else if (r > 0)
                r = details_read(&side->details, side->image, side->entry, error);
        return r < 0 ? error_prefix(error, r, "%s", side->name) : 0;
}

static int side_open(Side *side, const Command *command, Error *error) {
        int r = inspect_open(command, side->name, &side->image, error);
        if (r < 0)
                return r;

        const Dialect *dialect = &image_info(side->image)->dialect;
        if (dialect->major == 2 && dialect->minor == 0)
                return error_set(error, -EOPNOTSUPP,
                                 "%s: version 2.0 does not sort its names; unpack it to compare it",
                                 side->name);

        side->buffer = malloc(BLOCK_SIZE_MAX);
        if (!side->buffer)
                return error_oom(error);

        r = image_walk_new(side->image, image_root(side->image), "", &side->walk, error);
        return r < 0 ? error_prefix(error, r, "%s", side->name) : side_advance(side, error);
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
static char next_xattr_change(const Details *old, const Details *new, size_t at[2], const char **ret_name) {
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

/* Returns a bit for each aspect that differs. */
static int find_changes(const Side *old, const Side *new, bool times, Error *error) {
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

        const bool differs[N_ASPECTS] = {
                [ASPECT_TYPE] = !same_type,
                [ASPECT_MODE] = a->permissions != b->permissions,
                [ASPECT_OWNER] = a->uid != b->uid || a->gid != b->gid,
                [ASPECT_SIZE] = files && a->size != b->size,
                [ASPECT_CONTENT] = r > 0,
                [ASPECT_TARGET] = same_type && texts_differ(old->details.target, new->details.target),
                [ASPECT_DEVICE] = same_type &&
                                  (a->device_major != b->device_major || a->device_minor != b->device_minor),
                [ASPECT_XATTRS] = next_xattr_change(&old->details, &new->details, (size_t[2]){}, &xattr),
                [ASPECT_HARD_LINK] = texts_differ(old->first_name, new->first_name),
                [ASPECT_MTIME] = times && a->mtime != b->mtime,
        };
        for (Aspect aspect = 0; aspect < N_ASPECTS; aspect++)
                changes |= differs[aspect] << aspect;
        return changes;
}

static void print_value(FILE *out, Aspect aspect, const Side *side) {
        const ImageInode *inode = &side->details.inode;

        if (aspect == ASPECT_TYPE)
                fputs(inode_type_name(inode->type), out);
        else if (aspect == ASPECT_MODE)
                fprintf(out, "%04o", inode->permissions);
        else if (aspect == ASPECT_OWNER)
                fprintf(out, "%" PRIu32 ":%" PRIu32, inode->uid, inode->gid);
        else if (aspect == ASPECT_SIZE)
                fprintf(out, "%" PRIu64, inode->size);
        else if (aspect == ASPECT_TARGET)
                print_name(out, side->details.target);
        else if (aspect == ASPECT_DEVICE)
                fprintf(out, "%" PRIu32 ":%" PRIu32, inode->device_major, inode->device_minor);
        else if (aspect == ASPECT_MTIME)
                fputs(FORMAT_TIME(inode->mtime), out);
        else if (side->first_name)
                print_path(out, side->first_name);
        else
                fputs("none", out);
}

static void print_change(FILE *out, Aspect aspect, const Side *old, const Side *new) {
        size_t at[2] = {};
        const char *name;

        fputs(aspect_names[aspect], out);
        if (aspect == ASPECT_XATTRS) {
                for (char sign; (sign = next_xattr_change(&old->details, &new->details, at, &name));) {
                        fprintf(out, " %c", sign);
                        print_name(out, name);
                }
        } else if (aspect != ASPECT_CONTENT) {
                fputc(' ', out);
                print_value(out, aspect, old);
                fputs(" -> ", out);
                print_value(out, aspect, new);
        }
}

/* A side is NULL where it lacks the entry. */
static void print_difference(FILE *out, const char *path, const Side *old, const Side *new, int changes) {
        const char *separator = ": ";

        fputs(!old ? "+ " : !new ? "- " : "~ ", out);
        print_path(out, path);
        for (Aspect aspect = 0; old && new &&aspect < N_ASPECTS; aspect++)
                if (changes & 1 << aspect) {
                        fputs(TAKE_VALUE(separator, ", "), out);
                        print_change(out, aspect, old, new);
                }
        fputc('\n', out);
}

static void write_side(Json *json, const char *key, const Side *side) {
        if (!side) {
                json_null(json, key);
                return;
        }

        json_begin_object(json, key);
        details_write_json(&side->details, json);
        json_end(json);
}

static int
write_difference(Json *json, const char *path, const Side *old, const Side *new, int changes, Error *error) {
        json_begin_object(json, NULL);
        int r = json_path(json, "path", path, error);
        json_string(json, "change", !old ? "added" : !new ? "removed" : "changed");

        json_begin_array(json, "aspects");
        for (Aspect aspect = 0; aspect < N_ASPECTS; aspect++)
                if (changes & 1 << aspect)
                        json_string(json, NULL, aspect_names[aspect]);
        json_end(json);

        write_side(json, "old", old);
        write_side(json, "new", new);
        json_end(json);
        return r;
}

/* Returns 1 if there was a difference to show. */
static int show_entry(const Command *command, const Side *old, const Side *new, Error *error) {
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
        _cleanup_(side_done) Side old = { command_operand(command, 0) },
                                  new = { command_operand(command, 1) };
        bool same = true;

        int r = side_open(&old, command, error) ?: side_open(&new, command, error);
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
                        r = side_advance(&old, error);
                if (r >= 0 && order >= 0)
                        r = side_advance(&new, error);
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
