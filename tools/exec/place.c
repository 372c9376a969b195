/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <stdio.h>
#include <string.h>
#include <sys/sysmacros.h>

#include "exec/place.h"

/* The last of the numbers that Linux gives to file systems without a device. */
#define IMAGE_DEVICE makedev(0, 0xfffff)

/* Takes the last name off `path`, and puts it first in the list. */
static int take_name(PlacedView *placed, char *path) {
        char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;

        if (!*name || strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
                return -ENOENT;
        if (strlen(name) > NAME_MAX)
                return -ENAMETOOLONG;

        _cleanup_free_ char *copy = strdup(name);
        if (!copy || array_reserve(&placed->names, 1) < 0)
                return -ENOMEM;

        memmove(placed->names.items + 1, placed->names.items, placed->names.n++ * sizeof(char *));
        placed->names.items[0] = TAKE_PTR(copy);
        *name = '\0';
        return 0;
}

static void trim_slashes(char *path) {
        for (size_t n = strlen(path); n > 1 && path[n - 1] == '/';)
                path[--n] = '\0';
}

static int find_anchor(PlacedView *placed, const char *point) {
        char path[PATH_MAX];
        struct stat status;

        if (snprintf(path, sizeof(path), "%s", point) >= PATH_MAX)
                return -ENAMETOOLONG;
        if (stat(path, &status) == 0 && !S_ISDIR(status.st_mode))
                return -ENOTDIR;

        /* The last name is taken as it is, even a symlink's, unless it is dots. */
        trim_slashes(path);
        int r = take_name(placed, path);
        if (r == -ENOENT)
                r = realpath(point, path) ? take_name(placed, path) : -errno;

        while (r >= 0 && !(placed->anchor_path = realpath(*path ? path : ".", NULL))) {
                trim_slashes(path);
                r = errno == ENOENT ? take_name(placed, path) : -errno;
        }
        if (r < 0 || stat(placed->anchor_path, &status) < 0)
                return r < 0 ? r : -errno;

        placed->anchor = HOST_INODE(&status);
        if (snprintf(path, sizeof(path), "%s/%s", placed->anchor_path, placed->names.items[0]) < PATH_MAX &&
            lstat(path, &status) == 0 && S_ISDIR(status.st_mode))
                placed->covered = HOST_INODE(&status);
        if (strcmp(placed->anchor_path, "/") == 0)
                *placed->anchor_path = '\0';
        return 0;
}

int placed_view_init(PlacedView *placed, View *view, const char *point, Error *error) {
        _cleanup_free_ char *real = realpath(point, NULL);

        *placed = (PlacedView){ view, .mutex = PTHREAD_MUTEX_INITIALIZER };
        if (real && strcmp(real, "/") == 0)
                return error_set(error, -EINVAL, "an image cannot take the place of the root directory");

        int r = find_anchor(placed, point);
        return r < 0 ? error_set_errno(error, r, "cannot show the image at %s", point) : 0;
}

void placed_view_done(PlacedView *placed) {
        for (size_t i = 0; i < placed->names.n; i++)
                free(placed->names.items[i]);
        for (size_t i = 0; i < placed->last_names.capacity; i++)
                free(VALUE_TO_PTR(placed->last_names.slots[i].value));
        array_done(&placed->names);
        hashmap_done(&placed->last_names);
        catalog_done(&placed->catalog);
        free(placed->anchor_path);
}

/* The node that has the name with this index. */
static NodeId node_at(const PlacedView *placed, size_t depth) {
        return depth + 1 == placed->names.n ? NODE_ROOT : UINT64_MAX - depth;
}

static size_t depth_of(const PlacedView *placed, NodeId id) {
        return id == NODE_ROOT ? placed->names.n - 1 : UINT64_MAX - id;
}

static bool has_given_name(NodeId id) {
        return id == NODE_ROOT || node_is_made_up(id);
}

NodeId placed_top(const PlacedView *placed) {
        return node_at(placed, 0);
}

/* NODE_NONE for the top. */
static NodeId parent_of(PlacedView *placed, NodeId id) {
        if (!has_given_name(id))
                return view_parent(placed->view, id);
        return id == placed_top(placed) ? NODE_NONE : node_at(placed, depth_of(placed, id) - 1);
}

int placed_stat(PlacedView *placed, NodeId id, struct stat *ret, Error *error) {
        int r = view_stat(placed->view, node_is_made_up(id) ? NODE_ROOT : id, ret, error);

        ret->st_dev = IMAGE_DEVICE;
        if (node_is_made_up(id)) {
                ret->st_ino = (uint32_t) id;
                ret->st_mode = S_IFDIR | 0555;
                ret->st_nlink = 3;
        }
        return r;
}

void placed_start_catalog(PlacedView *placed) {
        struct stat status;

        catalog_init(&placed->catalog);
        if (placed_stat(placed, placed_top(placed), &status, NULL) >= 0)
                (void) catalog_add(&placed->catalog, catalog_stand_in_key(&(HostInode){}),
                                   placed_top(placed), &status, NULL, 0);
}

static int look_up(PlacedView *placed, NodeId directory, const char *name, NodeId *ret, Error *error) {
        if (!node_is_made_up(directory))
                return view_lookup(placed->view, directory, name, ret, error);

        size_t depth = depth_of(placed, directory) + 1;
        *ret = node_at(placed, depth);
        return strcmp(name, placed->names.items[depth]) == 0 ? 0 : -ENOENT;
}

/* `rest` may be a part of `path`. */
static int splice_path(char path[PATH_MAX], const char *head, const char *rest) {
        size_t size = strlen(head);

        if (size + strlen(rest) >= PATH_MAX)
                return -ENAMETOOLONG;

        memmove(path + size, rest, strlen(rest) + 1);
        memcpy(path, head, size); /* NOLINT(bugprone-not-null-terminated-result): `rest` has the NUL */
        return 0;
}

/* Moves on by one name. Returns 1 if that leads above the top. */
static int step(PlacedView *placed, Place *place, const char *name, size_t size, Error *error) {
        if (place->node == NODE_NONE || !S_ISDIR(place->status.st_mode))
                return place->node == NODE_NONE ? -ENOENT : -ENOTDIR;
        if (size > LIMIT_NAME)
                return -ENAMETOOLONG;

        if (size <= 2 && strspn(name, ".") == size) {
                *place->name = '\0';
                place->node = size == 2 ? parent_of(placed, place->node) : place->node;
                return place->node == NODE_NONE ? 1
                                                : placed_stat(placed, place->node, &place->status, error);
        }

        *(char *) mempcpy(place->name, name, size) = '\0';
        place->directory = place->node;

        int r = look_up(placed, place->directory, place->name, &place->node, error);
        if (r == -ENOENT) {
                place->node = NODE_NONE;
                return 0;
        }
        if (r >= 0)
                r = placed_stat(placed, place->node, &place->status, error);
        if (r >= 0)
                (void) catalog_add(&placed->catalog, catalog_entry_key(place->directory, name, size),
                                   place->node, &place->status, NULL, 0);
        return r;
}

static int
enter_link(PlacedView *placed, Place *place, char path[PATH_MAX], const char *rest, Error *error) {
        char target[LIMIT_SYMLINK + 1];

        int r = view_read_link(placed->view, place->node, target, error) ?: splice_path(path, target, rest);
        if (r < 0 || *path == '/')
                return r < 0 ? r : 1;

        place->node = place->directory;
        return placed_stat(placed, place->node, &place->status, error);
}

int placed_walk(PlacedView *placed, Place *place, char path[PATH_MAX], bool follow, Error *error) {
        const char *rest = path;
        unsigned n_links = 0;

        int r = placed_stat(placed, place->node, &place->status, error);
        while (r == 0 && rest[strspn(rest, "/")]) {
                const char *name = rest + strspn(rest, "/");

                rest = strchrnul(name, '/');
                r = step(placed, place, name, rest - name, error);
                if (r > 0)
                        return splice_path(path, *placed->anchor_path ? placed->anchor_path : "/", rest)
                                       ?: 1;
                if (r == 0 && place->node != NODE_NONE && S_ISLNK(place->status.st_mode) &&
                    (*rest || follow)) {
                        r = ++n_links > EXEC_LINKS_MAX ? -ELOOP
                                                       : enter_link(placed, place, path, rest, error);
                        rest = path;
                }
        }
        if (r != 0)
                return r;

        place->ends_in_slash = *rest;
        return *rest && place->node != NODE_NONE && !S_ISDIR(place->status.st_mode) ? -ENOTDIR : 0;
}

/* A search of the directory would make a path cost as much as listing all that is above it. */
static int
find_name(PlacedView *placed, NodeId directory, NodeId id, char ret[LIMIT_NAME + 1], Error *error) {
        _cleanup_(view_listing_done) ViewListing listing = {};
        LOCK_SCOPE(&placed->mutex);
        char *last = VALUE_TO_PTR(hashmap_get(&placed->last_names, id));
        NodeId found;

        if (last && view_lookup(placed->view, directory, last, &found, NULL) >= 0 && found == id) {
                strcpy(ret, last);
                return 0;
        }
        if (last)
                hashmap_remove(&placed->last_names, id, PTR_TO_VALUE(last));
        free(last);

        int r = view_list(placed->view, directory, &listing, error);
        for (size_t i = 0; r >= 0 && i < listing.entries.n; i++)
                if (listing.entries.items[i].id == id) {
                        last = strdup(strcpy(ret, listing.entries.items[i].name));
                        if (last && hashmap_add(&placed->last_names, id, PTR_TO_VALUE(last)) < 0)
                                free(last);
                        return 0;
                }
        return r < 0 ? r : -ENOENT;
}

static int prepend(char *start, char **at, const char *text) {
        size_t size = strlen(text);

        if (size > (size_t) (*at - start))
                return -ENAMETOOLONG;

        *at = memcpy(*at - size, text, size);
        return 0;
}

int placed_path(PlacedView *placed, const Place *place, Buffer *path, Error *error) {
        char text[PATH_MAX], *at = text + sizeof(text) - 1, found[LIMIT_NAME + 1];
        NodeId directory =
                S_ISDIR(place->status.st_mode) ? parent_of(placed, place->node) : place->directory;
        int r = 0;

        *at = '\0';
        for (NodeId id = place->node; r >= 0 && id != NODE_NONE; id = directory) {
                const char *name = found;

                if (id != place->node)
                        directory = parent_of(placed, id);
                if (has_given_name(id))
                        name = placed->names.items[depth_of(placed, id)];
                else if (id == place->node && *place->name)
                        name = place->name;
                else
                        r = find_name(placed, directory, id, found, error);
                r = r ?: prepend(text, &at, name) ?: prepend(text, &at, "/");
        }
        return r ?: prepend(text, &at, placed->anchor_path) ?: buffer_append(path, at, strlen(at) + 1);
}

static int
prepend_directory(PlacedView *placed, const char *name, NodeId id, ViewListing *listing, Error *error) {
        struct stat status;

        int r = placed_stat(placed, id, &status, error) ?: array_reserve(&listing->entries, 1);
        if (r < 0)
                return r;

        memmove(listing->entries.items + 1, listing->entries.items,
                listing->entries.n++ * sizeof(ViewEntry));
        listing->entries.items[0] = (ViewEntry){ name, id, status.st_ino, S_IFDIR };
        return 0;
}

int placed_list(PlacedView *placed, const Place *directory, ViewListing *listing, Error *error) {
        NodeId id = directory->node;
        int r;

        if (node_is_made_up(id)) {
                size_t depth = depth_of(placed, id) + 1;

                r = prepend_directory(placed, placed->names.items[depth], node_at(placed, depth), listing,
                                      error);
        } else
                r = view_list(placed->view, id, listing, error);
        if (r >= 0)
                r = prepend_directory(placed, "..", parent_of(placed, id) ?: id, listing, error);
        return r < 0 ? r : prepend_directory(placed, ".", id, listing, error);
}
