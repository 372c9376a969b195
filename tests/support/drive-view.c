/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Stages changes to an image through the view, with no mount: drive-view IMAGE [NAME=VALUE...]
 *
 * It reads a call from each line of standard input, and answers with a line: "ok", or the errno number and a
 * message. The first answer is for opening the image. Paths are absolute, and have no spaces. Each
 * NAME=VALUE is an option for the commit. */

#include <fcntl.h>
#include <string.h>
#include <sys/sysmacros.h>

#include "common/session.h"
#include "view/staged-image.h"

#define WORDS_MAX 5

const EmbeddedDaemon session_embedded_daemon = NULL;

typedef struct Place {
        NodeId directory, id; /* the second is NODE_NONE if the name is free */
        const char *name;
} Place;

static int find(View *view, char *path, Place *ret, Error *error) {
        *ret = (Place){ NODE_NONE, NODE_ROOT };

        for (char *name; (name = strsep(&path, "/"));) {
                if (!*name)
                        continue;

                *ret = (Place){ ret->id, NODE_NONE, name };
                int r = view_lookup(view, ret->directory, name, &ret->id, error);
                if (r < 0)
                        return r == -ENOENT && !path ? 0 : r;
        }
        return 0;
}

static int64_t number(const char *word) {
        return strtoll(word, NULL, 0);
}

/* Writes all of a host's file at an offset, and syncs it. */
static int write_from(View *view, NodeId id, uint64_t offset, const char *source, Error *error) {
        _cleanup_close_ int fd = open(source, O_RDONLY | O_CLOEXEC);
        static uint8_t bytes[MIB(1)];
        ViewFile *file = NULL;
        int64_t n;

        int r = fd < 0 ? -errno : view_open(view, id, &file, error);
        if (r < 0)
                return r;

        for (uint64_t done = 0; (n = pread(fd, bytes, sizeof(bytes), done)) > 0; done += n)
                if ((n = view_write(view, file, offset + done, bytes, n, error)) < 0)
                        break;

        r = n < 0 ? (int) n : view_flush(view, file, error);
        view_close(view, file);
        return r;
}

static int change_names(View *view, const Place *at, char **words, Error *error) {
        Place to;

        int r = find(view, words[2], &to, error);
        if (r < 0)
                return r;
        if (strcmp(words[0], "link") == 0)
                return view_link(view, at->id, to.directory, to.name, error);
        return view_rename(view, at->directory, at->name, to.directory, to.name, number(words[3]), error);
}

static int change(View *view, char **words, Error *error) {
        const char *call = words[0];
        Place at;

        int r = find(view, words[1], &at, error);
        if (r < 0)
                return r;

        if (strcmp(call, "create") == 0) {
                ViewNewNode new = { number(words[2]),
                                    .device = makedev(number(words[3]), number(words[4])) };

                new.target = S_ISLNK(new.mode) ? words[3] : NULL;
                return view_create(view, at.directory, at.name, &new, &at.id, error);
        }
        if (at.id == NODE_NONE)
                return -ENOENT;
        if (strcmp(call, "link") == 0 || strcmp(call, "rename") == 0)
                return change_names(view, &at, words, error);
        if (strcmp(call, "unlink") == 0 || strcmp(call, "rmdir") == 0)
                return view_remove(view, at.directory, at.name, strcmp(call, "rmdir") == 0, error);
        if (strcmp(call, "write") == 0)
                return write_from(view, at.id, number(words[2]), words[3], error);
        if (strcmp(call, "truncate") == 0)
                return view_truncate(view, at.id, number(words[2]), error);
        if (strcmp(call, "xattr") == 0)
                return view_set_xattr(view, at.id, words[2], *words[3] ? words[3] : NULL, strlen(words[3]),
                                      0, error);

        ViewAttributes wanted = VIEW_ATTRIBUTES_KEPT;
        if (strcmp(call, "chmod") == 0)
                wanted.permissions = number(words[2]);
        else if (strcmp(call, "chown") == 0)
                wanted.uid = number(words[2]), wanted.gid = number(words[3]);
        else if (strcmp(call, "touch") == 0)
                wanted.mtime = (struct timespec){ .tv_sec = number(words[2]) };
        else
                return -ENOSYS;
        return view_set_attributes(view, at.id, &wanted, error);
}

static void answer(int result, Error *error) {
        if (result >= 0)
                puts("ok");
        else
                printf("%d %s\n", -result, error->code < 0 ? sqfsd_error_message(error) : "");
        fflush(stdout);
        sqfsd_error_done(error);
}

static void serve(StagedImage *staged, Command *command, Error *error) {
        char line[2 * PATH_MAX], none[] = "";

        while (fgets(line, sizeof(line), stdin)) {
                char *words[WORDS_MAX], *rest = line;

                for (size_t i = 0; i < WORDS_MAX; i++)
                        words[i] = strsep(&rest, " \n") ?: none;

                if (strcmp(words[0], "commit") == 0) {
                        answer(staged_image_commit(staged, command, error), error);
                        return;
                }
                answer(change(staged->view, words, error), error);
        }
}

int main(int argc, char **argv) {
        _cleanup_(staged_image_done) StagedImage staged = STAGED_IMAGE_NONE;
        _cleanup_error_ Error error = SQFSD_ERROR_NULL;
        _cleanup_(command_done) Command command;

        command_init(&command);
        command.out = stderr;

        int r = argc < 2 ? -EINVAL : array_append(&command.given, (GivenFlag){ "writable", "" });
        for (int i = 2; r >= 0 && i < argc; i++) {
                const char *name = strsep(&argv[i], "=");

                r = array_append(&command.given, (GivenFlag){ name, argv[i], option_find(name) });
        }
        if (r >= 0)
                r = command_apply_options(&command, &error)
                            ?: staged_image_open(&staged, &command, argv[1], &error);

        answer(r, &error);
        if (r >= 0)
                serve(&staged, &command, &error);
        return r < 0;
}
