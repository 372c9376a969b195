/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* libfuse3, loaded on first use. */

#define FUSE_USE_VERSION 35
#include <fuse_lowlevel.h>

#include "base/library.h"

#define FUSE_FUNCTIONS(X)                   \
        X(fuse_add_direntry_plus)           \
        X(fuse_lowlevel_notify_inval_inode) \
        X(fuse_lowlevel_notify_store)       \
        X(fuse_opt_free_args)               \
        X(fuse_reply_attr)                  \
        X(fuse_reply_buf)                   \
        X(fuse_reply_create)                \
        X(fuse_reply_entry)                 \
        X(fuse_reply_err)                   \
        X(fuse_reply_lseek)                 \
        X(fuse_reply_none)                  \
        X(fuse_reply_open)                  \
        X(fuse_reply_readlink)              \
        X(fuse_reply_statfs)                \
        X(fuse_reply_write)                 \
        X(fuse_reply_xattr)                 \
        X(fuse_req_ctx)                     \
        X(fuse_session_destroy)             \
        X(fuse_session_fd)                  \
        X(fuse_session_mount)               \
        X(fuse_session_process_buf)         \
        X(fuse_session_receive_buf)         \
        X(fuse_session_unmount)             \
        X(fuse_set_log_func)

typedef struct Fuse {
        FUSE_FUNCTIONS(LIBRARY_MEMBER)

        /* Newer headers make this one a macro. */
        struct fuse_session *(*session_new)(struct fuse_args *,
                                            const struct fuse_lowlevel_ops *,
                                            size_t,
                                            void *);
} Fuse;

static inline int fuse_library_load(Fuse *ret, Error *error) {
        static const char *const names[] = { FUSE_FUNCTIONS(LIBRARY_NAME) "fuse_session_new", NULL };

        return library_load(SONAME_FUSE, names, ret, error);
}
