/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Changes to directories. Each is one update, so a crash leaves it done or not done. */

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/sysmacros.h>

#include "view/internal.h"

/* A name in a directory that is to change. */
typedef struct NameSlot {
        ViewNode *directory;
        const char *name;
        bool is_taken;
        ViewNode child; /* if it is */
} NameSlot;

static int open_directory(const View *view, NodeId id, ViewNode *ret, Error *error) {
        int r = view_node_to_change(view, id, ret, error);

        ret->attributes.mtime = ret->attributes.ctime;
        return r < 0 ? r : ret->attributes.n_links == 0 ? -ENOENT : 0;
}

static int open_slot(const View *view, ViewNode *directory, const char *name, NameSlot *ret, Error *error) {
        NodeId child;

        if (!*name || strchr(name, '/') || strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
                return -EINVAL;

        int r = view_find(view, directory, name, &child, error);
        *ret = (NameSlot){ directory, name, r > 0 };
        if (r == 0 && strlen(name) > NAME_MAX)
                return -ENAMETOOLONG;
        if (r > 0)
                r = view_node_to_change(view, child, &ret->child, error);
        return MIN(r, 0);
}

static bool is_directory(const ViewNode *node) {
        return S_ISDIR(node->attributes.mode);
}

/* Other writers count a directory's links in other ways, so this never takes it to 0. */
static void count_subdirectory(ViewNode *directory, const ViewNode *child, int change) {
        if (is_directory(child))
                directory->attributes.n_links = MAX((int64_t) directory->attributes.n_links + change, 2);
}

static void drop_link(ViewNode *node) {
        node->attributes.n_links = is_directory(node) ? 0 : MAX(node->attributes.n_links, 1) - 1;
}

/* Only a name that the image has needs an entry to hide it. The directory must be in the update already. */
static int remove_name(const View *view, StagingUpdate *update, const NameSlot *slot, Error *error) {
        int r = view_find_in_image(view, slot->directory, slot->name, &(NodeId){ 0 }, error);

        if (r > 0)
                update_set_entry(update, slot->directory->id, slot->name, NODE_NONE);
        else
                update_forget_entry(update, slot->directory->id, slot->name);
        return MIN(r, 0);
}

static int check_new_node(const View *view, const ViewNewNode *new) {
        switch (new->mode &S_IFMT) {
        case S_IFLNK:
                return !*new->target ? -ENOENT : strlen(new->target) > LIMIT_SYMLINK ? -ENAMETOOLONG : 0;
        case S_IFBLK:
        case S_IFCHR:
                if (major(new->device) > LIMIT_DEVICE_MAJOR ||
                    minor(new->device) >
                            (image_info(view->image)->dialect.major < 4 ? 0xff : LIMIT_DEVICE_MINOR))
                        return -EINVAL;
                return 0;
        case S_IFREG:
        case S_IFDIR:
        case S_IFIFO:
        case S_IFSOCK:
                return 0;
        default:
                return -EINVAL;
        }
}

static StagedAttributes new_attributes(const ViewNode *directory, const ViewNewNode *new) {
        bool inherits = directory->attributes.mode & S_ISGID,
             is_device = S_ISBLK(new->mode) || S_ISCHR(new->mode);

        return (StagedAttributes){
                .mode = new->mode | (inherits && S_ISDIR(new->mode) ? S_ISGID : 0) |
                        (S_ISLNK(new->mode) ? ACCESSPERMS : 0),
                .uid = new->uid,
                .gid = inherits ? directory->attributes.gid : new->gid,
                .n_links = S_ISDIR(new->mode) ? 2 : 1,
                .device_major = is_device ? major(new->device) : 0,
                .device_minor = is_device ? minor(new->device) : 0,
                .mtime = directory->attributes.ctime,
                .ctime = directory->attributes.ctime,
                .has_data = S_ISREG(new->mode),
        };
}

int view_create(
        View *view, NodeId directory, const char *name, const ViewNewNode *new, NodeId *ret, Error *error) {
        _cleanup_(staging_update_done) StagingUpdate update = {};
        VIEW_WRITE_SCOPE(view);
        ViewNode parent;
        NameSlot slot;

        int r = open_directory(view, directory, &parent, error)
                        ?: open_slot(view, &parent, name, &slot, error);
        if (r >= 0)
                r = slot.is_taken ? -EEXIST : check_new_node(view, new);
        if (r < 0)
                return r;

        ViewNode node = { view->state->next_id, new_attributes(&parent, new) };
        if (node.attributes.has_data) {
                _cleanup_close_ int fd = view_create_data(view, node.id, error);
                if (fd < 0)
                        return fd;
        }

        count_subdirectory(&parent, &node, 1);
        update_set_node(&update, node.id, &node.attributes);
        if (S_ISLNK(new->mode))
                update_set_target(&update, node.id, new->target);
        update_set_node(&update, parent.id, &parent.attributes);
        update_set_entry(&update, parent.id, name, node.id);

        *ret = node.id;
        r = staging_update(view->staging, &update, error);
        return r < 0 || !is_directory(&node) ? r : view_note_parent(view, node.id, parent.id, error);
}

int view_link(View *view, NodeId id, NodeId directory, const char *name, Error *error) {
        _cleanup_(staging_update_done) StagingUpdate update = {};
        VIEW_WRITE_SCOPE(view);
        ViewNode parent, node;
        NameSlot slot;

        int r = open_directory(view, directory, &parent, error)
                        ?: open_slot(view, &parent, name, &slot, error);
        if (r >= 0)
                r = slot.is_taken ? -EEXIST : view_node_to_change(view, id, &node, error);
        if (r < 0 || is_directory(&node))
                return r < 0 ? r : -EPERM;

        node.attributes.n_links++;
        update_set_node(&update, node.id, &node.attributes);
        update_set_node(&update, parent.id, &parent.attributes);
        update_set_entry(&update, parent.id, name, id);
        return staging_update(view->staging, &update, error);
}

static int refuse_entry(_unused_ View *view,
                        _unused_ const ViewEntry *entry,
                        _unused_ void *userdata,
                        _unused_ Error *error) {
        return -ENOTEMPTY;
}

/* Whether a node may be removed, or replaced, by a call that expects a directory or does not. */
static int check_removable(View *view, const ViewNode *node, bool as_directory, Error *error) {
        if (is_directory(node) != as_directory)
                return as_directory ? -ENOTDIR : -EISDIR;
        return as_directory ? view_visit(view, node, refuse_entry, NULL, error) : 0;
}

static void after_removal(View *view, const ViewNode *node) {
        if (is_directory(node))
                (void) view_note_parent(view, node->id, NODE_NONE, NULL);
        view_drop_if_unused(view, node->id);
}

int view_remove(View *view, NodeId directory, const char *name, bool as_directory, Error *error) {
        _cleanup_(staging_update_done) StagingUpdate update = {};
        VIEW_WRITE_SCOPE(view);
        ViewNode parent;
        NameSlot slot;

        int r = open_directory(view, directory, &parent, error)
                        ?: open_slot(view, &parent, name, &slot, error);
        if (r >= 0)
                r = slot.is_taken ? check_removable(view, &slot.child, as_directory, error) : -ENOENT;
        if (r < 0)
                return r;

        drop_link(&slot.child);
        count_subdirectory(&parent, &slot.child, -1);
        update_set_node(&update, slot.child.id, &slot.child.attributes);
        update_set_node(&update, parent.id, &parent.attributes);

        r = remove_name(view, &update, &slot, error) ?: staging_update(view->staging, &update, error);
        if (r >= 0)
                after_removal(view, &slot.child);
        return r;
}

/* A damaged image may have a loop, which counts as lying within. */
static bool lies_within(View *view, NodeId directory, const ViewNode *top) {
        for (unsigned depth = 0; is_directory(top) && directory != NODE_ROOT; depth++) {
                if (directory == top->id || depth > 2 * LIMIT_DEPTH)
                        return true;
                directory = view_parent(view, directory);
        }
        return false;
}

/* Returns 1 if there is anything to do. */
static int check_rename(View *view, const NameSlot *from, const NameSlot *to, unsigned flags, Error *error) {
        if (flags != 0 && flags != RENAME_NOREPLACE && flags != RENAME_EXCHANGE)
                return -EINVAL;
        if (!from->is_taken || (flags == RENAME_EXCHANGE && !to->is_taken))
                return -ENOENT;
        if (flags == RENAME_NOREPLACE && to->is_taken)
                return -EEXIST;
        if (lies_within(view, to->directory->id, &from->child))
                return -EINVAL;
        if (!to->is_taken)
                return 1;
        if (lies_within(view, from->directory->id, &to->child))
                return flags == RENAME_EXCHANGE ? -EINVAL : -ENOTEMPTY;
        if (from->child.id == to->child.id)
                return 0;
        return flags == RENAME_EXCHANGE ? 1 : check_removable(view, &to->child, is_directory(&from->child), error) ?: 1;
}

static int rename_slots(View *view, NameSlot *from, NameSlot *to, bool exchanges, Error *error) {
        _cleanup_(staging_update_done) StagingUpdate update = {};

        count_subdirectory(to->directory, &from->child, 1);
        if (exchanges)
                count_subdirectory(from->directory, &to->child, 1);
        else if (to->is_taken)
                drop_link(&to->child);
        count_subdirectory(from->directory, &from->child, -1);
        if (to->is_taken) {
                count_subdirectory(to->directory, &to->child, -1);
                update_set_node(&update, to->child.id, &to->child.attributes);
        }

        update_set_node(&update, from->child.id, &from->child.attributes);
        update_set_node(&update, from->directory->id, &from->directory->attributes);
        update_set_node(&update, to->directory->id, &to->directory->attributes);
        update_set_entry(&update, to->directory->id, to->name, from->child.id);
        if (exchanges)
                update_set_entry(&update, from->directory->id, from->name, to->child.id);

        int r = exchanges ? 0 : remove_name(view, &update, from, error);
        return r < 0 ? r : staging_update(view->staging, &update, error);
}

int view_rename(View *view,
                NodeId from,
                const char *from_name,
                NodeId to,
                const char *to_name,
                unsigned flags,
                Error *error) {
        VIEW_WRITE_SCOPE(view);
        ViewNode old_parent, other_parent, *new_parent = to == from ? &old_parent : &other_parent;
        NameSlot old, new;

        int r = open_directory(view, from, &old_parent, error)
                        ?: open_directory(view, to, new_parent, error);
        if (r >= 0)
                r = open_slot(view, &old_parent, from_name, &old, error)
                            ?: open_slot(view, new_parent, to_name, &new, error);
        if (r >= 0)
                r = check_rename(view, &old, &new, flags, error);
        if (r <= 0)
                return r;

        r = rename_slots(view, &old, &new, flags == RENAME_EXCHANGE, error);
        if (r >= 0 && is_directory(&old.child))
                r = view_note_parent(view, old.child.id, to, error);
        if (r < 0 || !new.is_taken)
                return r;
        if (flags == RENAME_EXCHANGE)
                return is_directory(&new.child) ? view_note_parent(view, new.child.id, from, error) : 0;

        after_removal(view, &new.child);
        return 0;
}
