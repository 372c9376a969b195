/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Answers the kernel's FUSE requests from a view. A node's id is the same for both. */

#include <pthread.h>

#include "mount/fuse-library.h"
#include "view/staged-image.h"

typedef struct Writable {
        Fuse fuse;
        struct fuse_session *session;
        StagedImage staged;
        int folder_fd; /* of the staging folder, whose path the mount may hide */
        bool has_coherent_direct_io;

        /* The kernel drops releases that are under way at unmount, so open directories are listed here. */
        pthread_mutex_t mutex;
        Hashmap directories;
} Writable;

/* A process serves one image, so there is one of these. Fill it in before the session starts. */
extern Writable writable;

void writable_operations(struct fuse_lowlevel_ops *ret);

/* The rest is for the files that answer requests. */

void writable_add_file_operations(struct fuse_lowlevel_ops *operations);
void writable_add_directory_operations(struct fuse_lowlevel_ops *operations);
void writable_add_xattr_operations(struct fuse_lowlevel_ops *operations);
void writable_close_directories(void);

/* For the result of a call to the view. What is wrong with the image or the folder goes to standard error.
 */
void writable_reply_status(fuse_req_t request, int result, const Error *error);

int writable_entry(NodeId id, struct fuse_entry_param *ret, Error *error);

/* The node belongs to whoever made the request. */
int writable_create(
        fuse_req_t request, NodeId parent, const char *name, ViewNewNode new, NodeId *ret, Error *error);
