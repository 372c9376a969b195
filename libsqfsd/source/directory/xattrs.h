/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Reads the xattrs of a directory's entries. Linux before 6.13 has no call that takes a directory and a
 * name, so each thread uses the first of these methods that the host allows. */

#include "source/directory/host-path.h"
#include "source/internal.h"

typedef enum XattrMethod {
        XATTRS_BY_OWN_CWD, /* the thread has a working directory of its own */
        XATTRS_BY_PROC,    /* through /proc/self/fd/N/NAME */
        XATTRS_BY_OPENING, /* which is safe only for regular files and directories */
} XattrMethod;

typedef struct XattrReader {
        Source *source;
        const Node *top;
        XattrMethod method;

        const HostPath *directory;
        int directory_fd;

        unsigned warned;
        char *names;
        Buffer values;
        ARRAY(Xattr) xattrs;
} XattrReader;

/* Call it on the thread that is to use the reader, and that does nothing else with paths. */
XattrReader xattr_reader_make(Source *source, const Node *top);
void xattr_reader_done(XattrReader *reader);

int xattr_reader_enter(XattrReader *reader, const HostPath *directory, int fd, Error *error);

/* Gives the inode the xattrs of an entry in that directory. A NULL name is the directory itself. */
int xattr_reader_read(XattrReader *reader, const char *name, Inode *inode, Error *error);
