/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <string.h>

#include "base/text-file.h"
#include "compat/ng/generated.h"
#include "compat/ng/text.h"
#include "compat/ng/xattr-file.h"
#include "tree/manifest-format.h"
#include "tree/manifest-line.h"
#include "tree/xattr.h"

#define HEADING "# file: "

typedef struct XattrFile {
        const char *name;
        Tree *tree;
        bool has_labels; /* from --selinux, which wins */
        FILE *manifest;

        bool has_heading;
        Node *node; /* NULL if the heading names nothing in the image */
} XattrFile;

/* In place. Returns the size. A backslash protects a quote or a backslash, or starts a byte in octal. */
static size_t decode_text(char *value) {
        char *in = value, *end = strchr(value, 0), *out = value;

        if (end - in > 1 && *in == '"' && end[-1] == '"')
                in++, *--end = 0;

        while (in < end) {
                size_t n_digits = *in == '\\' ? MIN(strspn(in + 1, "01234567"), 3) : 0;
                unsigned byte = 0;

                in += n_digits > 0 || (*in == '\\' && (in[1] == '"' || in[1] == '\\'));
                for (size_t i = 0; i < n_digits; i++)
                        byte = byte << 3 | (*in++ - '0');
                *out++ = n_digits > 0 ? (char) byte : *in++;
        }
        return out - value;
}

static int read_heading(XattrFile *file, const char *path, Error *error) {
        file->has_heading = true;
        file->node = NULL;

        int r = tree_lookup(file->tree, tree_root(file->tree), path, 0, &file->node, NULL);
        if (r == -ENOMEM)
                return error_oom(error);
        if (r < 0)
                print_warning("%s: the image has no '%s'", file->name, path);
        return 0;
}

/* The first mention of a name counts, so the draft remembers those that are set. */
static int set_xattr(XattrFile *file, const Xattr *xattr, Error *error) {
        if (!file->node || xattr_set_find(file->node->inode->xattrs, xattr->name) ||
            (file->has_labels && strcmp(xattr->name, "security.selinux") == 0))
                return 0;

        _cleanup_free_ char *path = node_path(file->node);
        if (!path)
                return error_oom(error);

        manifest_write_xattr(file->manifest, path, xattr);
        return tree_set_xattr(file->tree, file->node->inode, xattr, error);
}

static int read_line(char *line, void *userdata, Error *error) {
        XattrFile *file = userdata;
        char *value = text_strip(line);

        if (strncmp(line, HEADING, strlen(HEADING)) == 0)
                return read_heading(file, line + strlen(HEADING), error);
        if (*line == '#')
                return 0;

        const char *name = strsep(&value, "=");
        if (!value)
                return error_set(error, -EINVAL, "a line is NAME=VALUE");
        if (!file->has_heading)
                return error_set(error, -EINVAL, "a line '" HEADING "PATH' must come first");

        bool is_encoded = strncasecmp(value, "0x", 2) == 0 || strncasecmp(value, "0s", 2) == 0;
        ssize_t size = is_encoded ? manifest_decode_value(value) : (ssize_t) decode_text(value);
        if (size < 0)
                return error_set(error, -EINVAL, "the value is not valid hexadecimal or base64");
        return set_xattr(file, &(Xattr){ name, (const uint8_t *) value, size }, error);
}

static int write_manifest(FILE *stream, void *userdata, Error *error) {
        XattrFile *file = userdata;

        file->manifest = stream;
        return ng_read_lines(file->name, read_line, file, error);
}

int xattr_file_pass(Draft *draft, Command *command, const char *name, Error *error) {
        XattrFile file = { name, draft->tree, command->options.selinux.n > 0 };

        return generate_option_file(command, "manifest", name, write_manifest, &file, error);
}
