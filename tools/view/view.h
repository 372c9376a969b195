/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* An image with staged changes on top, as a file system. The mount and exec both serve this.
 *
 * Any thread may call any function. Inodes are named by ids (staging/state.h), starting from NODE_ROOT.
 * Permissions are for the caller to check. A failure is the negative errno value that the system call would
 * give, and sets no error; but damage in the image and a failure of the staging folder do set one, which the
 * caller logs. view_errno() gives what a program is to see in either case. */

#include "base/arena.h"
#include "staging/staging.h"

typedef struct View View;

/* Both are borrowed. Without a staging, every change fails with -EROFS. */
int view_new(Image *image, Staging *staging, View **ret, Error *error);

/* Closes the files that are still open. */
View *view_free(View *view);
DEFINE_CLEANUP(View *, view_free);

/* For a caller that uses an id some time after looking it up. An inode then outlasts its last name until
 * view_forget(), which says that the id is no longer in use. Call the first before anything else. */
void view_keep_until_forgotten(View *view);
void view_forget(View *view, NodeId id);

/* Positive. */
int view_errno(int result, const Error *error);

/* Looking. */

int view_stat(View *view, NodeId id, struct stat *ret, Error *error);

/* One name, which is neither "." nor "..". */
int view_lookup(View *view, NodeId directory, const char *name, NodeId *ret, Error *error);

/* Of a directory whose id the view has handed out. The root is its own. */
NodeId view_parent(View *view, NodeId directory);

typedef struct ViewEntry {
        const char *name;
        NodeId id;
        uint64_t number; /* st_ino */
        uint32_t type;   /* S_IF* */
} ViewEntry;

/* A copy, without "." and "..". Zeroed, it is empty. */
typedef struct ViewListing {
        ARRAY(ViewEntry) entries;
        Arena names;
} ViewListing;

int view_list(View *view, NodeId directory, ViewListing *listing, Error *error);
void view_listing_done(ViewListing *listing);

int view_read_link(View *view, NodeId id, char ret[LIMIT_SYMLINK + 1], Error *error);

/* Both append to the buffer; the names each with a NUL. */
int view_get_xattr(View *view, NodeId id, const char *name, Buffer *value, Error *error);
int view_list_xattrs(View *view, NodeId id, Buffer *names, Error *error);

/* Names. */

typedef struct ViewNewNode {
        uint32_t mode; /* with its type, less the umask */
        uint32_t uid, gid;
        dev_t device;
        const char *target; /* of a symlink */
} ViewNewNode;

int view_create(
        View *view, NodeId directory, const char *name, const ViewNewNode *new, NodeId *ret, Error *error);
int view_link(View *view, NodeId id, NodeId directory, const char *name, Error *error);
int view_remove(View *view, NodeId directory, const char *name, bool is_directory, Error *error);

/* The flags are RENAME_NOREPLACE or RENAME_EXCHANGE. */
int view_rename(View *view,
                NodeId from,
                const char *from_name,
                NodeId to,
                const char *to_name,
                unsigned flags,
                Error *error);

/* Attributes. */

/* What is negative, or has UTIME_OMIT, stays. UTIME_NOW works too. */
typedef struct ViewAttributes {
        int64_t permissions, uid, gid;
        struct timespec mtime;
} ViewAttributes;

#define VIEW_ATTRIBUTES_KEPT ((ViewAttributes){ -1, -1, -1, { .tv_nsec = UTIME_OMIT } })

int view_set_attributes(View *view, NodeId id, const ViewAttributes *wanted, Error *error);

/* The flags are those of setxattr(2). A NULL value removes. */
int view_set_xattr(
        View *view, NodeId id, const char *name, const void *value, size_t size, int flags, Error *error);

/* Content. */

typedef struct ViewFile ViewFile;

/* An inode of any type. It outlasts its last name until it is closed as often as it was opened. Opening
 * changes nothing. */
int view_open(View *view, NodeId id, ViewFile **ret, Error *error);
void view_close(View *view, ViewFile *file);

/* Returns the number of bytes, which is below `size` only at the end of the file. */
int64_t view_read(View *view, ViewFile *file, uint64_t offset, void *bytes, size_t size, Error *error);

/* Returns the number of bytes, which is below `size` only if the disk has filled up. */
int64_t
view_write(View *view, ViewFile *file, uint64_t offset, const void *bytes, size_t size, Error *error);
int view_truncate(View *view, NodeId id, uint64_t size, Error *error);

/* The mode is that of fallocate(2): it may punch a hole, zero a range and keep the size. */
int view_allocate(View *view, ViewFile *file, int mode, uint64_t offset, uint64_t size, Error *error);

/* For SEEK_DATA and SEEK_HOLE. */
int64_t view_seek(View *view, ViewFile *file, uint64_t offset, int whence, Error *error);

/* For close(2): what was written then survives the death of this process. */
int view_flush(View *view, ViewFile *file, Error *error);

/* For fsync(2): the file's content, and all changes to names and attributes, then survive a power cut. For a
 * directory, `file` is NULL. */
int view_sync(View *view, ViewFile *file, Error *error);

/* Returns 1 and the image's inode if a regular file's content is all the image's, else 0. */
int view_image_content(View *view, NodeId id, ImageInode *ret, Error *error);

/* Stages all of a regular file, and returns a descriptor for its data file. What is written through that is
 * the file's content at once, with its size and time. `flags` are those of open(2); O_TRUNC spares the copy.
 */
int view_open_whole(View *view, NodeId id, int flags, Error *error);
