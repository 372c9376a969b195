/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <string.h>

#include "sqfsctl/difference.h"

static const char *const field_names[N_FIELDS] = {
        "type", "mode", "owner", "size", "content", "target", "device", "xattrs", "hard-link", "mtime",
};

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

bool difference_in_xattrs(const DiffInput *old, const DiffInput *new) {
        const char *name;

        return next_xattr_change(&old->details, &new->details, (size_t[2]){}, &name);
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

void difference_print(FILE *out, const char *path, const DiffInput *old, const DiffInput *new, int changes) {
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

int difference_write_json(Json *json,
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
        return r;
}
