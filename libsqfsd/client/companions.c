/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The daemon opens no path of a client's, so the client looks for the seal beside an input. */

#include <fcntl.h>
#include <sys/stat.h>

#include "client/internal.h"
#include "options/option-table.h"
#include "seal/companions.h"

static const char *const option_names[_COMPANION_MAX] = { "verity-file", "root-hash-file",
                                                          "signature-file" };

void request_forget_companions(sqfsd_request *request) {
        for (CompanionKind kind = 0; kind < _COMPANION_MAX; kind++)
                option_reset(option_find(option_names[kind]), &request->options);
}

/* Returns how many there are. */
static int open_beside(sqfsd_request *request, const char *image, Error *error) {
        int n = 0;

        for (CompanionKind kind = 0; kind < _COMPANION_MAX; kind++) {
                char path[PATH_MAX];
                struct stat status;

                if (!companion_name(image, kind, path, sizeof(path)) || stat(path, &status) < 0 ||
                    !S_ISREG(status.st_mode))
                        continue;

                int r = option_parse(option_find(option_names[kind]), &request->options, path, error);
                if (r < 0)
                        return r;
                n++;
        }
        return n;
}

int request_open_companions(sqfsd_request *request, const char *image, Error *error) {
        char target[PATH_MAX];

        int r = open_beside(request, image, error);

        /* An image that is written through a symlink gets them beside the link's target. */
        if (r == 0 && realpath(image, target))
                r = open_beside(request, target, error);
        return MIN(r, 0);
}

static bool is_same_file(const struct stat *status, const char *path) {
        struct stat other;

        return stat(path, &other) == 0 && other.st_dev == status->st_dev && other.st_ino == status->st_ino;
}

bool companion_is_beside_link(const char *image, char ret_by_link[PATH_MAX], char ret_by_target[PATH_MAX]) {
        char target[PATH_MAX];
        struct stat status;

        if (lstat(image, &status) < 0 || !S_ISLNK(status.st_mode) || !realpath(image, target))
                return false;

        for (CompanionKind kind = 0; kind < _COMPANION_MAX; kind++)
                if (companion_name(image, kind, ret_by_link, PATH_MAX) && stat(ret_by_link, &status) == 0 &&
                    companion_name(target, kind, ret_by_target, PATH_MAX) &&
                    !is_same_file(&status, ret_by_target))
                        return true;
        return false;
}

int request_check_linked_output(const sqfsd_request *request, const char *image, Error *error) {
        char by_link[PATH_MAX], by_target[PATH_MAX];
        bool seals = options_ask_for_seal(&request->options);

        for (CompanionKind kind = 0; kind < _COMPANION_MAX; kind++)
                seals = seals || request->options.companions[kind].n > 0;
        if (!seals || !companion_is_beside_link(image, by_link, by_target))
                return 0;

        return error_set(
                error, -EEXIST,
                "%s is a symlink, so the new seal would go beside its target and %s would not match; move that to %s",
                image, by_link, by_target);
}
