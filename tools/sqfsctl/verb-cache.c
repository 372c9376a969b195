/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <string.h>

#include "base/cleanup.h"
#include "base/parse.h"
#include "cache/folder.h"
#include "sqfsctl/verbs.h"

typedef struct CacheRequest {
        const char *path;
        bool clear;
        int64_t limit; /* negative to leave it as it is */
} CacheRequest;

static int serve(const CacheRequest *request, CacheUsage *ret, Error *error) {
        bool create = request->limit >= 0;

        _cleanup_close_ int top_fd = cache_open_top(request->path, create, error);
        _cleanup_close_ int fd =
                top_fd < 0 ? top_fd : cache_folder_open(top_fd, request->path, create, error);
        if (fd == -ENOENT && !create) {
                sqfsd_error_done(error);
                *ret = (CacheUsage){ .limit = CACHE_LIMIT_DEFAULT };
                return 0;
        }
        if (fd < 0)
                return fd;

        int r = request->clear ? cache_folder_clear(fd) : 0;
        if (r >= 0 && request->limit >= 0)
                r = cache_folder_set_limit(fd, request->limit);
        if (r >= 0)
                r = cache_folder_measure(fd, ret);
        return r < 0 ? error_set_errno(error, r, "%s", request->path) : 0;
}

static void show(const Command *command, const char *path, const CacheUsage *usage) {
        if (command->json) {
                json_string(command->json, "path", path);
                json_unsigned(command->json, "version", CACHE_VERSION);
                json_unsigned(command->json, "blocks", usage->n_entries);
                json_unsigned(command->json, "bytes", usage->bytes);
                json_unsigned(command->json, "limit", usage->limit);
                return;
        }

        print_name(command->out, path);
        fprintf(command->out, ": %s %s, %s of %s\n", FORMAT_COUNT(usage->n_entries),
                PLURAL(usage->n_entries, "block", "blocks"), FORMAT_SIZE(usage->bytes),
                FORMAT_SIZE(usage->limit));
}

static int run(Command *command, Error *error) {
        const char *action = command_operand(command, 0), *size = command_flag(command, "cache-size");
        CacheRequest request = { .path = command_flag(command, "cache-dir"), .clear = action, .limit = -1 };
        _cleanup_free_ char *default_path = NULL;
        CacheUsage usage = {};

        if (action && strcmp(action, "clear") != 0)
                return command_misuse(command, error, "cache takes \"clear\" or nothing, not \"%s\"",
                                      action);
        if (size && (parse_size(size, &request.limit, NULL) < 0 || request.limit < 0))
                return command_misuse(command, error, "--cache-size: \"%s\" is not a size such as 4G", size);

        int r = request.path ? 0 : cache_default_path(&default_path, error);
        if (r < 0)
                return r;

        request.path = request.path ?: default_path;
        r = serve(&request, &usage, error);
        if (r >= 0 && (command->json || !command->quiet || !request.clear))
                show(command, request.path, &usage);
        return r;
}

const Verb verb_cache = {
        .name = "cache",
        .operands = "[clear]",
        .summary = "Show or empty the block cache",
        .max_operands = 1,
        .flags = (const Flag[]){ { "cache-dir", 0, "DIR", "The cache in DIR" },
                                 { "cache-size", 0, "SIZE", "Set its limit, which stays" },
                                 {} },
        .run = run,
};
