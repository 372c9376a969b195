/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include <pthread.h>

#include "view/view.h"

struct ViewFile {
        NodeId id;
        unsigned n_opens;
        int data_fd;     /* open whenever the node has a data file */
        ImageInode base; /* unless the node is new */
};

struct View {
        Image *image;
        Staging *staging;
        const StagedState *state; /* the staging's, or `no_changes` */
        StagedState no_changes;
        bool keeps_until_forgotten;

        pthread_rwlock_t lock; /* guards the staging and the open files */
        Hashmap files;

        pthread_mutex_t parents_mutex;
        Hashmap parents; /* of each directory that was handed out */
};

static inline void rwlock_unlockp(pthread_rwlock_t **lock) {
        pthread_rwlock_unlock(*lock);
}

#define VIEW_SCOPE(view, take)                        \
        _unused_ _cleanup_(rwlock_unlockp)            \
        pthread_rwlock_t *view_lock_ = &(view)->lock; \
        take(view_lock_)
#define VIEW_READ_SCOPE(view) VIEW_SCOPE(view, pthread_rwlock_rdlock)
#define VIEW_WRITE_SCOPE(view) VIEW_SCOPE(view, pthread_rwlock_wrlock)

static inline int data_error(int code, const char *action, Error *error) {
        return error_set_errno(error, code, "cannot %s a staged file", action);
}

/* All below needs the lock. */

typedef struct ViewNode {
        NodeId id;
        StagedAttributes attributes; /* a copy, for an update to start from */
        StagedNode *staged;          /* or NULL */
        ImageInode base;             /* zeroed if the node is new */
} ViewNode;

int view_node(const View *view, NodeId id, ViewNode *ret, Error *error);

/* The same for a node that is to change. Its ctime is set to now. */
int view_node_to_change(const View *view, NodeId id, ViewNode *ret, Error *error);

/* Returns 1, or 0 if there is no such name. The second looks only at the image. */
int view_find(const View *view, const ViewNode *directory, const char *name, NodeId *ret, Error *error);
int view_find_in_image(
        const View *view, const ViewNode *directory, const char *name, NodeId *ret, Error *error);

/* Stops at the first entry for which `visit` does not return 0, and returns that. */
typedef int (*ViewVisitor)(View *view, const ViewEntry *entry, void *userdata, Error *error);
int view_visit(View *view, const ViewNode *directory, ViewVisitor visit, void *userdata, Error *error);

int view_note_parent(View *view, NodeId directory, NodeId parent, Error *error);

/* An update that sets one node's attributes. */
int view_save_node(View *view, const ViewNode *node, Error *error);

/* Frees a new node that has neither a name nor an open file, unless that is left to view_forget(). */
void view_drop_if_unused(View *view, NodeId id);

/* The descriptor of a node's data file if the node is open, or else a negative number. It is borrowed. */
static inline int view_open_data_fd(const View *view, NodeId id) {
        const ViewFile *file = VALUE_TO_PTR(hashmap_get(&view->files, id));

        return file ? file->data_fd : -EBADF;
}

/* A new data file. Returns a descriptor for reading and writing. */
int view_create_data(View *view, NodeId id, Error *error);

StagedTime staged_time_now(void);
