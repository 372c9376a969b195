/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/inspect.h"

/* A whole number of blocks of any size, so that none is expanded twice. */

/* A JSON string is made in memory. */
#define JSON_CONTENT_MAX MIB(64)

static int write_json(Image *image, const ImageInode *file, const char *path, Json *json, Error *error) {
        if (file->size > JSON_CONTENT_MAX)
                return error_set(error, -EFBIG, "--json takes files of up to %s; leave it out",
                                 FORMAT_SIZE(JSON_CONTENT_MAX));

        _cleanup_free_ char *content = calloc(1, file->size + 1);
        if (!content)
                return error_oom(error);

        int64_t n = image_read(image, file, 0, content, file->size, error);
        if (n < 0)
                return n;

        int r = json_path(json, "path", path, error);
        json_unsigned(json, "size", file->size);
        json_bytes(json, "content", content, file->size);
        return r;
}

static int run(Command *command, Error *error) {
        const char *name = command_operand(command, 0), *path = command_operand(command, 1);
        _cleanup_(image_freep) Image *image = NULL;
        _cleanup_free_ char *resolved = NULL;
        ImageInode file;

        int r = inspect_open(command, name, &image, error);
        if (r < 0)
                return r;

        r = image_lookup(image, path, true, &file, &resolved, error);
        if (r < 0)
                return error_prefix(error, r, "%s", name);

        if (file.type == INODE_DIRECTORY)
                r = error_set(error, -EISDIR, "it is a directory; sqfsctl ls lists it");
        else if (file.type != INODE_FILE)
                r = error_set(error, -EINVAL, "it is a %s, which has no content",
                              inode_type_name(file.type));
        else if (command->json)
                r = write_json(image, &file, resolved, command->json, error);
        else
                r = inspect_write_content(image, &file, command->out, error);
        return r < 0 ? error_prefix(error, r, "%s: /%s", name, resolved) : 0;
}

const Verb verb_cat = {
        .name = "cat",
        .operands = "IMAGE PATH",
        .summary = "Print a file of an image",
        .min_operands = 2,
        .max_operands = 2,
        .uses = FOR_READER,
        .run = run,
};
