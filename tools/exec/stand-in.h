/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* The real files that stand in for nodes; see preload/protocol.h. */

#include "exec/folder.h"
#include "exec/place.h"

typedef struct StandIns {
        const ExecFolder *empty_folder, *programs_folder;
        pthread_mutex_t mutex;
        Hashmap nodes, directories; /* by the stand-in's device and inode number */

        pthread_mutex_t programs_mutex;
        Hashmap programs; /* from the hash of a path to that of the version which was copied there */
} StandIns;

void stand_ins_init(StandIns *all, const ExecFolder *empty_folder, const ExecFolder *programs_folder);
void stand_ins_done(StandIns *all);

/* Makes an open file the stand-in of this node. */
int stand_in_adopt(StandIns *all, int fd, const Place *place, HostInode *ret);

/* Sets the node and its directory. */
bool stand_in_find(StandIns *all, HostInode inode, Place *ret);

/* An empty directory, a FIFO, or for any other type an empty file. */
int stand_in_empty(StandIns *all, const Place *place, HostInode *ret);

/* Appends its path, with a NUL. */
int stand_in_empty_path(const StandIns *all, NodeId id, Buffer *path);

/* A copy that can be run, under the path that the file has for programs. Appends its own path, with a NUL.
 * Without `content_fd` it fails with -ESTALE, unless the copy is there already. */
int stand_in_program(StandIns *all, const Place *place, const char *seen_path, int content_fd, Buffer *path);
