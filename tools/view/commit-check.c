/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The daemon that is to commit is asked, so that this and the commit cannot disagree. */

#include <fcntl.h>
#include <libgen.h>
#include <string.h>
#include <sys/stat.h>

#include "common/session.h"
#include "view/commit-check.h"

/* What a job finds out only at its end, when it renames the new image. */
static int check_replaceable(const char *path, Error *error) {
        _cleanup_free_ char *copy = strdup(path);
        struct stat directory;
        struct statx file;

        if (!copy)
                return error_oom(error);
        if (statx(AT_FDCWD, path, 0, STATX_UID, &file) < 0 || stat(dirname(copy), &directory) < 0)
                return 0;

        if (file.stx_attributes & STATX_ATTR_MOUNT_ROOT)
                return error_set(error, -EBUSY, "%s is a mount point; mount its directory instead", path);
        if (file.stx_attributes & (STATX_ATTR_IMMUTABLE | STATX_ATTR_APPEND))
                return error_set(error, -EPERM, "%s is immutable or append-only", path);

        uid_t user = geteuid();
        if (directory.st_mode & S_ISVTX && user != 0 && user != file.stx_uid && user != directory.st_uid)
                return error_set(error, -EPERM, "%s is another user's, in a sticky directory", path);
        return 0;
}

/* This takes the command's options. */
static int run_check(Command *command, const char *path, Error *error) {
        _cleanup_(session_done) Session session = {};

        command->options.force = command->options.check_edit = true;

        int r = session_begin_request(&session, command, JOB_REPACK, path, error);
        if (r >= 0)
                r = sqfsd_request_set_output(session.request, path, error);
        if (r >= 0)
                r = client_new_for_request(session.daemon, session.request, &session.client, error);
        if (r >= 0)
                r = sqfsd_client_submit(session.client, session.request, &session.job, error);
        if (r >= 0)
                r = client_job_follow(session.job, &(FollowSettings){}, error);
        return r < 0 ? r : sqfsd_job_get_result(session.job, error);
}

int commit_check(Command *command, const char *path, Error *error) {
        int64_t offset = command->options.offset; /* a verb may have it from elsewhere than its flag */

        int r = check_replaceable(path, error) ?: run_check(command, path, error);
        if (r < 0)
                return error_prefix(error, r, "changes could not be committed");

        r = command_apply_options(command, error);
        command->options.offset = offset;
        return r;
}
