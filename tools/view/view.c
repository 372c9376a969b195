/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Looking things up. Each answer is the staging's if it has one, and otherwise the image's. */

#include <stdio.h>
#include <string.h>
#include <sys/sysmacros.h>

#include "view/internal.h"

int view_new(Image *image, Staging *staging, View **ret, Error *error) {
        View *view = malloc(sizeof(*view));
        if (!view)
                return error_oom(error);

        /* Otherwise a stream of reads would keep every change out. */
        *view = (View){
                .image = image,
                .staging = staging,
                .state = staging ? &staging->state : &view->no_changes,
                .lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP,
                .parents_mutex = PTHREAD_MUTEX_INITIALIZER,
        };
        *ret = view;
        return 0;
}

View *view_free(View *view) {
        if (view) {
                for (size_t i = 0; i < view->files.capacity; i++) {
                        ViewFile *file = VALUE_TO_PTR(view->files.slots[i].value);

                        if (file)
                                safe_close(file->data_fd);
                        free(file);
                }
                hashmap_done(&view->files);
                hashmap_done(&view->parents);
        }
        free(view);
        return NULL;
}

int view_errno(int result, const Error *error) {
        bool is_plain = result == -ENOMEM || result == -ENOSPC || result == -EDQUOT || result == -EFBIG ||
                        result == -EMFILE;

        return error->code == 0 || is_plain ? -result : EIO;
}

StagedTime staged_time_now(void) {
        struct timespec now;

        /* The clock from which the data files get their times. */
        (void) clock_gettime(CLOCK_REALTIME_COARSE, &now);
        return (StagedTime){ now.tv_sec, now.tv_nsec };
}

int view_node(const View *view, NodeId id, ViewNode *ret, Error *error) {
        const ImageInode *base = &ret->base;

        *ret = (ViewNode){ id, .staged = staged_node(view->state, id) };
        if (node_id_is_new(id) && !ret->staged)
                return -ENOENT;

        int r = node_id_is_new(id)
                        ? 0
                        : image_inode(view->image, node_id_reference(view->image, id), &ret->base, error);
        if (r < 0)
                return r;

        ret->attributes =
                ret->staged ? ret->staged->attributes
                            : (StagedAttributes){ image_inode_mode(base),
                                                  base->uid,
                                                  base->gid,
                                                  MAX(base->n_links, 1U), /* 0 is for the deleted */
                                                  base->device_major,
                                                  base->device_minor,
                                                  { base->mtime },
                                                  { base->mtime },
                                                  .base_size = base->type == INODE_FILE ? base->size : 0 };
        return 0;
}

int view_node_to_change(const View *view, NodeId id, ViewNode *ret, Error *error) {
        int r = view->staging ? view_node(view, id, ret, error) : -EROFS;

        ret->attributes.ctime = staged_time_now();
        return r;
}

int view_save_node(View *view, const ViewNode *node, Error *error) {
        _cleanup_(staging_update_done) StagingUpdate update = {};

        update_set_node(&update, node->id, &node->attributes);
        return staging_update(view->staging, &update, error);
}

static void drop_if_unused(View *view, NodeId id) {
        StagedNode *node = node_id_is_new(id) ? staged_node(view->state, id) : NULL;

        if (node && node->attributes.n_links == 0 && !hashmap_get(&view->files, id))
                staging_drop_node(view->staging, node);
}

void view_drop_if_unused(View *view, NodeId id) {
        if (!view->keeps_until_forgotten)
                drop_if_unused(view, id);
}

void view_keep_until_forgotten(View *view) {
        view->keeps_until_forgotten = true;
}

void view_forget(View *view, NodeId id) {
        VIEW_WRITE_SCOPE(view);

        drop_if_unused(view, id);
}

/* New inodes are numbered after the image's. */
static uint64_t number_of(const View *view, const ViewNode *node) {
        return node_id_is_new(node->id)
                       ? image_info(view->image)->super.n_inodes + 1 + (node->id - NODE_FIRST_NEW)
                       : node->base.number;
}

static struct timespec timespec_of(StagedTime time) {
        return (struct timespec){ .tv_sec = time.seconds, .tv_nsec = time.nanoseconds };
}

static int stat_content(const View *view, const ViewNode *node, struct stat *status, Error *error) {
        uint64_t base_size = node->attributes.base_size;
        struct stat data;

        status->st_size = S_ISREG(status->st_mode)               ? base_size
                          : node->staged && node->staged->target ? strlen(node->staged->target)
                                                                 : node->base.size;
        status->st_blocks = DIV_ROUND_UP(status->st_size - MIN(node->base.sparse, base_size), 512);
        if (!node->attributes.has_data)
                return 0;

        int fd = view_open_data_fd(view, node->id);
        int r = fd >= 0 && fstat(fd, &data) == 0 ? 0
                                                 : staging_stat_data(view->staging, node->id, &data, error);
        if (r < 0)
                return r;

        status->st_size = data.st_size;
        status->st_blocks = MIN(status->st_blocks + data.st_blocks, DIV_ROUND_UP(data.st_size, 512));
        status->st_mtim = data.st_mtim;
        if ((CMP(data.st_ctim.tv_sec, status->st_ctim.tv_sec)
                     ?: CMP(data.st_ctim.tv_nsec, status->st_ctim.tv_nsec)) > 0)
                status->st_ctim = data.st_ctim;
        return 0;
}

int view_stat(View *view, NodeId id, struct stat *ret, Error *error) {
        VIEW_READ_SCOPE(view);
        ViewNode node;

        int r = view_node(view, id, &node, error);
        if (r < 0)
                return r;

        const StagedAttributes *attributes = &node.attributes;
        *ret = (struct stat){
                .st_ino = number_of(view, &node),
                .st_mode = attributes->mode,
                .st_nlink = attributes->n_links,
                .st_uid = attributes->uid,
                .st_gid = attributes->gid,
                .st_rdev = makedev(attributes->device_major, attributes->device_minor),
                .st_blksize = image_info(view->image)->super.block_size,
                .st_mtim = timespec_of(attributes->mtime),
                .st_ctim = timespec_of(attributes->ctime),
        };

        r = stat_content(view, &node, ret, error);
        ret->st_atim = ret->st_mtim;
        return r;
}

int view_note_parent(View *view, NodeId directory, NodeId parent, Error *error) {
        LOCK_SCOPE(&view->parents_mutex);
        NodeId known = hashmap_get(&view->parents, directory);

        if (known == parent)
                return 0;
        if (known != NODE_NONE)
                hashmap_remove(&view->parents, directory, known);
        return parent != NODE_NONE && hashmap_add(&view->parents, directory, parent) < 0 ? error_oom(error)
                                                                                         : 0;
}

NodeId view_parent(View *view, NodeId directory) {
        LOCK_SCOPE(&view->parents_mutex);

        return directory == NODE_ROOT ? NODE_ROOT : hashmap_get(&view->parents, directory) ?: NODE_ROOT;
}

int view_find_in_image(
        const View *view, const ViewNode *directory, const char *name, NodeId *ret, Error *error) {
        ImageInode inode;

        int r = node_id_is_new(directory->id)
                        ? 0
                        : image_find(view->image, &directory->base, name, &inode, error);
        if (r > 0)
                *ret = node_id_of(view->image, inode.reference);
        return r;
}

int view_find(const View *view, const ViewNode *directory, const char *name, NodeId *ret, Error *error) {
        if (!S_ISDIR(directory->attributes.mode))
                return -ENOTDIR;
        if (strlen(name) > LIMIT_NAME)
                return -ENAMETOOLONG;

        const StagedEntry *entry = staged_entry(view->state, directory->id, name);
        if (!entry)
                return view_find_in_image(view, directory, name, ret, error);

        *ret = entry->child;
        return entry->child != NODE_NONE;
}

int view_lookup(View *view, NodeId directory, const char *name, NodeId *ret, Error *error) {
        VIEW_READ_SCOPE(view);
        ViewNode node;

        int r = view_node(view, directory, &node, error) ?: view_find(view, &node, name, ret, error);
        if (r <= 0)
                return r ?: -ENOENT;

        r = view_node(view, *ret, &node, error);
        return r < 0 || !S_ISDIR(node.attributes.mode) ? r : view_note_parent(view, *ret, directory, error);
}

static int
visit_image_entries(View *view, const ViewNode *directory, ViewVisitor visit, void *userdata, Error *error) {
        DirectoryCursor cursor;

        int r = image_directory_begin(view->image, &directory->base, &cursor, error);
        while (r == 0) {
                r = image_directory_next(view->image, &cursor, error);
                if (r <= 0)
                        break;

                const ImageEntry *found = &cursor.entry;
                const ViewEntry entry = { found->name, node_id_of(view->image, found->reference),
                                          found->number,
                                          image_inode_mode(&(ImageInode){ .type = found->type }) };

                r = directory->staged && staged_entry(view->state, directory->id, found->name)
                            ? 0
                            : visit(view, &entry, userdata, error);
        }
        return r;
}

int view_visit(View *view, const ViewNode *directory, ViewVisitor visit, void *userdata, Error *error) {
        if (!S_ISDIR(directory->attributes.mode))
                return -ENOTDIR;

        int r = node_id_is_new(directory->id) ? 0
                                              : visit_image_entries(view, directory, visit, userdata, error);
        for (size_t i = 0; r == 0 && directory->staged && i < directory->staged->entries.n; i++) {
                const StagedEntry *entry = directory->staged->entries.items[i];
                ViewNode child;

                if (entry->child == NODE_NONE)
                        continue;

                r = view_node(view, entry->child, &child, error);
                if (r == 0)
                        r = visit(view,
                                  &(ViewEntry){ entry->name, child.id, number_of(view, &child),
                                                child.attributes.mode & S_IFMT },
                                  userdata, error);
        }
        return r;
}

static int copy_entry(_unused_ View *view, const ViewEntry *entry, void *userdata, Error *error) {
        ViewListing *listing = userdata;
        ViewEntry copy = *entry;

        copy.name = arena_copy(&listing->names, entry->name, strlen(entry->name));
        return !copy.name || array_append(&listing->entries, copy) < 0 ? error_oom(error) : 0;
}

int view_list(View *view, NodeId directory, ViewListing *listing, Error *error) {
        VIEW_READ_SCOPE(view);
        ViewNode node;

        int r = view_node(view, directory, &node, error)
                        ?: view_visit(view, &node, copy_entry, listing, error);
        for (size_t i = 0; r >= 0 && i < listing->entries.n; i++)
                if (S_ISDIR(listing->entries.items[i].type))
                        r = view_note_parent(view, listing->entries.items[i].id, directory, error);
        return r;
}

void view_listing_done(ViewListing *listing) {
        array_done(&listing->entries);
        arena_done(&listing->names);
}

int view_read_link(View *view, NodeId id, char ret[LIMIT_SYMLINK + 1], Error *error) {
        VIEW_READ_SCOPE(view);
        ViewNode node;

        int r = view_node(view, id, &node, error);
        if (r < 0 || !S_ISLNK(node.attributes.mode))
                return r < 0 ? r : -EINVAL;
        if (!node_id_is_new(id))
                return image_read_link(view->image, &node.base, ret, error);

        (void) snprintf(ret, LIMIT_SYMLINK + 1, "%s", node.staged->target ?: "");
        return 0;
}
