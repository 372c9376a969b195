/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Answers the kernel's FUSE requests from an image. */

#include "fuse-library.h"
#include "image/image.h"

typedef struct Filesystem {
        Fuse fuse;
        struct fuse_session *session;
        Image *image;
        const char *name; /* for messages */

        /* The kernel can open files, or directories, without asking. */
        bool opens_files, opens_directories;

        _Atomic uint32_t last_fragment_ahead;
} Filesystem;

/* A process serves one image, so there is one of these. Fill it in before the session starts. */
extern Filesystem filesystem;

extern const struct fuse_lowlevel_ops filesystem_operations;
