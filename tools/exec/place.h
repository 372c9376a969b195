/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Paths, in a view that appears at a point of the host's tree. Directories on the way to that point which
 * the host lacks are made up: they have one entry each, and cannot change. Results are as in view.h. */

#include "exec/catalog.h"
#include "view/view.h"

typedef struct PlacedView {
        View *view;
        char *anchor_path;         /* without a slash at its end, so "" for the root */
        HostInode anchor, covered; /* see ExecSettings */
        ARRAY(char *) names;       /* from the anchor to the point; at least one */
        Catalog catalog;           /* gets each name that a walk finds */

        pthread_mutex_t mutex;
        Hashmap last_names; /* from a node to the name by which it was last found */
} PlacedView;

int placed_view_init(PlacedView *placed, View *view, const char *point, Error *error);
void placed_view_done(PlacedView *placed);

/* For a view that cannot change. */
void placed_start_catalog(PlacedView *placed);

/* What the anchor has under the first of the names. */
NodeId placed_top(const PlacedView *placed);

static inline bool node_is_made_up(NodeId id) {
        return id > UINT64_MAX - PATH_MAX;
}

int placed_stat(PlacedView *placed, NodeId id, struct stat *ret, Error *error);

typedef struct Place {
        NodeId node; /* NODE_NONE if only the last name is missing */
        struct stat status;
        NodeId directory;          /* NODE_NONE if it is not known */
        char name[LIMIT_NAME + 1]; /* empty if the path does not end in one */
        bool ends_in_slash;
} Place;

/* `place` has the node to start from, and its directory. Returns 0, or 1 if the path leaves the view; `path`
 * is then the host's. */
int placed_walk(PlacedView *placed, Place *place, char path[PATH_MAX], bool follow, Error *error);

/* Appends the absolute path, with a NUL. */
int placed_path(PlacedView *placed, const Place *place, Buffer *path, Error *error);

/* With "." and "..". */
int placed_list(PlacedView *placed, const Place *directory, ViewListing *listing, Error *error);
