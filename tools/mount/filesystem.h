/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Answers the kernel's FUSE requests from an image. */

#include <stdatomic.h>

#include "mount/fuse-library.h"
#include "mount/read-ahead.h"

typedef struct Filesystem {
        Fuse fuse;
        struct fuse_session *session;
        Image *image;
        ReadAhead *read_ahead;
        const char *name; /* for messages */
        ImageInode root;  /* the directory that is mounted */
        int64_t uid, gid; /* of every entry; negative for the image's own */

        /* With an idle timeout the kernel must report every open, and these count what it does. */
        uint32_t timeout_sec;
        atomic_uint n_open, n_requests;

        /* The kernel can open files, or directories, without asking. */
        bool opens_files, opens_directories;
} Filesystem;

/* A process serves one image, so there is one of these. Fill it in before the session starts. */
extern Filesystem filesystem;

extern const struct fuse_lowlevel_ops filesystem_operations;

/* A ReadAheadStore that fills the kernel's page cache. It fails for a file that the kernel has not looked
 * up. */
int filesystem_store(const ImageInode *file, uint64_t offset, const void *bytes, size_t size);
