/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* An image file with its staging folder and its view, from opening them to the commit. */

#include "common/command.h"
#include "view/view.h"

/* For the flags of a verb that opens one. */
#define STAGED_IMAGE_FLAGS                                                                   \
        { "writable", 0, NULL, "Stage changes, and commit them to the image at the end" }, { \
                "changes", 0, "DIR", "Stage them in DIR, and not beside the image"           \
        }

typedef struct StagedImage {
        Image *image;
        View *view;

        /* Unless it is read-only. The paths are absolute. */
        Staging *staging;
        char *path, *folder;
        int lock_fd;
        struct stat status; /* of the image's file, when it was opened */
        bool owns_folder;   /* it is removed with the changes */
} StagedImage;

#define STAGED_IMAGE_NONE ((StagedImage){ .lock_fd = -EBADF })

/* Refuses, as wrong usage, the flags that mean nothing without --writable. */
int staged_image_check_flags(Command *command, Error *error);

/* Goes by the command's --writable, --changes and --offset. `staged` is STAGED_IMAGE_NONE, and is released
 * by the caller even on failure. For a writer it runs a short job, which refuses what could never be
 * committed. A writer's locks belong to descriptors, so they last across a fork; only the process that goes
 * on may then call staged_image_done(). */
int staged_image_open(StagedImage *staged, Command *command, const char *name, Error *error);

/* Changes stay staged. A folder without any is removed. */
void staged_image_done(StagedImage *staged);

/* For these two nothing may use the view any more, and only staged_image_done() may follow. */

/* Runs a repack job and reports it, as a verb does. With no change it does nothing, and returns 0; else 1.
 * After a failure the changes are still staged. */
int staged_image_commit(StagedImage *staged, Command *command, Error *error);
int staged_image_discard(StagedImage *staged, Error *error);
