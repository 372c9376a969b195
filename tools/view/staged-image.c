/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>

#include "common/inspect.h"
#include "common/session.h"
#include "tree/host-file.h"
#include "view/commit-check.h"
#include "view/staged-image.h"
#include "wrapper/open.h"

#define FOLDER_SUFFIX ".changes"

/* Nobody may be listening when a commit fails, so the reason stays in the folder with the changes. */
#define FAILURE_NAME "failure"

/* The image is locked as well as the folder, since two writers may name different folders. */
static int open_locked(StagedImage *staged, const Command *command, const char *name, Error *error) {
        struct stat named;

        staged->path = strcmp(name, "-") == 0 ? NULL : realpath(name, NULL);
        if (!staged->path)
                return strcmp(name, "-") == 0
                               ? error_set(error, -EINVAL, "an image on standard input cannot be written")
                               : error_set_errno(error, -errno, "cannot open %s", name);

        int fd = staged->lock_fd = open(staged->path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
        if (fd < 0 || fstat(fd, &staged->status) < 0)
                return error_set_errno(error, -errno, "cannot open %s", name);
        if (!S_ISREG(staged->status.st_mode))
                return error_set(error, -EINVAL,
                                 "%s cannot be written, as only a regular file can be replaced whole", name);

        /* A commit that ended just now has replaced the file that was opened. */
        if ((flock(fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK) || stat(staged->path, &named) < 0 ||
            named.st_ino != staged->status.st_ino)
                return error_set(error, -EBUSY, "%s is in use by another writer", name);

        return image_open_within(fd, name, command->options.offset, NULL, &staged->image, error);
}

/* Where all may write, anyone could have put changes beside the image. */
static int check_folder_owner(const StagedImage *staged, int fd, Error *error) {
        struct stat status;

        if (fstat(fd, &status) < 0)
                return error_set_errno(error, -errno, "cannot open %s", staged->folder);
        if (status.st_uid != geteuid() && status.st_uid != staged->status.st_uid)
                return error_set(error, -EPERM,
                                 "%s is another user's; to go on from it, name it with --changes",
                                 staged->folder);
        return 0;
}

static int open_folder(StagedImage *staged, const char *given, Error *error) {
        _cleanup_free_ char *beside = NULL;

        if (!given && asprintf(&beside, "%s" FOLDER_SUFFIX, staged->path) < 0)
                return beside = NULL, error_oom(error);

        const char *path = given ?: beside;
        int code = mkdir(path, 0700) < 0 ? -errno : 0;

        staged->owns_folder = code == 0 || !given;
        staged->folder = realpath(path, NULL);
        if (!staged->folder)
                return error_set_errno(error, code ?: -errno, "cannot create %s%s", path,
                                       given ? "" : " (--changes names another place)");

        _cleanup_close_ int fd = open(staged->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        if (fd < 0)
                return error_set_errno(error, -errno, "cannot open %s", path);

        int r = given || code == 0 ? 0 : check_folder_owner(staged, fd, error);
        if (r >= 0)
                r = staging_open(fd, path, staged->image, STAGING_WRITE, &staged->staging, error);
        if (r < 0 && code == 0)
                (void) rmdir(path);
        return r;
}

static int open_failure(const StagedImage *staged, int flags) {
        return openat(staged->staging->folder_fd, FAILURE_NAME, flags | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC,
                      0600);
}

static void note_failure(const StagedImage *staged, const Error *error) {
        _cleanup_close_ int fd = open_failure(staged, O_WRONLY | O_CREAT | O_TRUNC);

        if (fd >= 0)
                (void) dprintf(fd, "%s\n", sqfsd_error_message(error));
}

static void recall_failure(const StagedImage *staged, Command *command) {
        _cleanup_close_ int fd = open_failure(staged, O_RDONLY);
        char text[1024] = {};

        if (fd < 0 || read(fd, text, sizeof(text) - 1) < 0)
                return;

        text[strcspn(text, "\n")] = '\0';
        command_warn(command, "commit-failed", "the last commit failed", text, 1);
}

int staged_image_check_flags(Command *command, Error *error) {
        static const char *const names[] = { "changes", "preset", "level" };

        for (size_t i = 0; i < ELEMENTSOF(names); i++)
                if (command_flag(command, names[i]) && !command_flag(command, "writable"))
                        return command_misuse(command, error, "--%s goes with --writable", names[i]);
        return 0;
}

int staged_image_open(StagedImage *staged, Command *command, const char *name, Error *error) {
        const char *changes = command_flag(command, "changes");

        if (!command_flag(command, "writable"))
                return inspect_open(command, name, &staged->image, error)
                               ?: view_new(staged->image, NULL, &staged->view, error);

        int r = open_locked(staged, command, name, error);
        if (r >= 0)
                r = commit_check(command, staged->path, error);
        if (r >= 0)
                r = open_folder(staged, changes, error);
        if (r < 0)
                return r;

        if (staged->staging->lost_records)
                command_warn(command, "lost-changes",
                             "the journal of staged changes was damaged, and the latest are lost",
                             staged->folder, 1);
        if (!staging_is_empty(staged->staging))
                command_warn(command, "resumed", "going on from changes that were staged earlier",
                             staged->folder, 1);
        recall_failure(staged, command);
        return view_new(staged->image, staged->staging, &staged->view, error);
}

int staged_image_discard(StagedImage *staged, Error *error) {
        (void) unlinkat(staged->staging->folder_fd, FAILURE_NAME, 0);

        int r = staging_destroy(staged->staging, error);
        if (r >= 0 && staged->owns_folder)
                (void) rmdir(staged->folder);
        staged->view = view_free(staged->view);
        staged->staging = staging_free(staged->staging);
        return r;
}

void staged_image_done(StagedImage *staged) {
        if (staged->staging && staging_is_empty(staged->staging))
                (void) staged_image_discard(staged, NULL);
        else if (staged->staging)
                (void) staging_save_all(staged->staging, NULL);

        view_free(staged->view);
        staging_free(staged->staging);
        image_free(staged->image);
        safe_close(staged->lock_fd);
        free(staged->path);
        free(staged->folder);
        *staged = STAGED_IMAGE_NONE;
}

/* The job would notice most such changes, but it knows the image only by samples of its data. */
static int check_same_file(const StagedImage *staged, Error *error) {
        struct stat now;

        if (stat(staged->path, &now) < 0)
                return error_set_errno(error, -errno, "cannot find %s", staged->path);
        if (now.st_dev != staged->status.st_dev || now.st_ino != staged->status.st_ino ||
            file_version_of(&now).data != file_version_of(&staged->status).data)
                return error_set(error, -ESTALE,
                                 "%s was replaced or changed meanwhile, and is left as it is", staged->path);
        return 0;
}

int staged_image_commit(StagedImage *staged, Command *command, Error *error) {
        _cleanup_(session_done) Session session = {};

        if (staging_is_empty(staged->staging))
                return staged_image_discard(staged, error);

        command->options.force = true;

        int r = staging_hand_over(staged->staging, error) ?: check_same_file(staged, error);
        if (r >= 0)
                r = options_set(&command->options, "staged-changes", staged->folder, error);
        if (r >= 0)
                r = session_run_job(&session, command, JOB_REPACK, staged->path, staged->path, error);
        if (r < 0) {
                note_failure(staged, error);
                (void) staging_sync_all(staged->staging, NULL);
                return error_prefix(error, r, "the changes stay staged in %s", staged->folder);
        }

        _cleanup_error_ Error failure = SQFSD_ERROR_NULL;
        if (staged_image_discard(staged, &failure) < 0)
                command_warn(command, "changes-left",
                             "the changes are in the image, but their folder remains",
                             sqfsd_error_message(&failure), 1);
        return 1;
}
