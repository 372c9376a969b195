/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* First each staged node changes its inode, or makes one. Then a walk from the root changes each directory's
 * entries just before it goes into them. So a directory is only ever moved below one that is already in its
 * final place, whatever the order of the renames was, and a loop shows as a directory that is met twice. */

#include "edit/staged.h"
#include "tree/xattr.h"

typedef struct StagedEdit {
        StagedContent *content;
        Tree *tree;
        Hashmap *image_inodes; /* by reference */
        Hashmap new_inodes;    /* by id */
        Hashmap nodes;         /* the StagedNode of each inode that has one */
        Hashmap entered;       /* directories */
} StagedEdit;

static void edit_done(StagedEdit *edit) {
        hashmap_done(&edit->new_inodes);
        hashmap_done(&edit->nodes);
        hashmap_done(&edit->entered);
}

static int damaged(NodeId id, const char *fault, Error *error) {
        return error_set(error, -EBADMSG, "its journal is damaged: node %" PRIx64 " %s", id, fault);
}

static Inode *find_inode(const StagedEdit *edit, NodeId id) {
        if (node_id_is_new(id))
                return VALUE_TO_PTR(hashmap_get(&edit->new_inodes, id));
        if (id == NODE_ROOT)
                return tree_root(edit->tree)->inode;
        return VALUE_TO_PTR(hashmap_get(edit->image_inodes, node_id_reference(edit->content->image, id)));
}

static int make_inode(StagedEdit *edit, const StagedNode *node, Error *error) {
        const StagedAttributes *attributes = &node->attributes;

        Inode *inode = tree_new_inode(edit->tree, attributes->mode);
        if (!inode || hashmap_add(&edit->new_inodes, node->id, PTR_TO_VALUE(inode)) < 0)
                return error_oom(error);

        if (S_ISLNK(inode->mode))
                return tree_set_target(edit->tree, inode, node->target ?: "", error);
        if (S_ISBLK(inode->mode) || S_ISCHR(inode->mode))
                return inode_set_device(inode, attributes->device_major, attributes->device_minor, error);
        return 0;
}

static int change_xattrs(Tree *tree, const StagedNode *node, Inode *inode, Error *error) {
        _cleanup_array_ ARRAY(Xattr) items = {};

        if (node->xattrs.n == 0)
                return 0;

        for (uint32_t i = 0; inode->xattrs && i < inode->xattrs->n; i++)
                if (!staged_xattr(node, inode->xattrs->items[i].name) &&
                    array_append(&items, inode->xattrs->items[i]) < 0)
                        return error_oom(error);

        for (size_t i = 0; i < node->xattrs.n; i++) {
                const StagedXattr *xattr = node->xattrs.items[i];

                if (!xattr->is_removed &&
                    array_append(&items, (Xattr){ xattr->name, xattr->value, xattr->size }) < 0)
                        return error_oom(error);
        }
        return tree_intern_xattrs(tree, items.items, items.n, &inode->xattrs, error);
}

static int change_inode(StagedEdit *edit, const StagedNode *node, Error *error) {
        const StagedAttributes *attributes = &node->attributes;

        int r = node_id_is_new(node->id) ? make_inode(edit, node, error) : 0;
        if (r < 0)
                return r;

        Inode *inode = find_inode(edit, node->id);
        if (!inode)
                return damaged(node->id, "is not in the image", error);
        if (hashmap_add(&edit->nodes, PTR_TO_VALUE(inode), PTR_TO_VALUE(node)) < 0)
                return error_oom(error);

        inode->mode = attributes->mode;
        inode->uid = attributes->uid;
        inode->gid = attributes->gid;
        inode->mtime = attributes->mtime.seconds;

        r = change_xattrs(edit->tree, node, inode, error);
        if (r < 0 || !S_ISREG(inode->mode))
                return r;
        return staged_content_attach(edit->content, node, tree_arena(edit->tree), inode, error);
}

static int change_entry(StagedEdit *edit, Node *directory, const StagedEntry *entry, Error *error) {
        if (entry->child == NODE_NONE) {
                Node *hidden = tree_child(edit->tree, directory, entry->name);

                if (hidden)
                        node_remove(hidden);
                return 0;
        }

        Inode *inode = find_inode(edit, entry->child);
        if (!inode)
                return damaged(entry->child, "has a name, but does not exist", error);
        if (hashmap_get(&edit->entered, PTR_TO_VALUE(inode)))
                return damaged(entry->child, "is a directory with two names", error);

        int r = tree_add(edit->tree, directory, entry->name, inode, NULL, error);
        return r < 0 ? node_error_prefix(directory, r, error) : 0;
}

static int enter_directory(Node *directory, void *userdata, Error *error) {
        uint64_t key = PTR_TO_VALUE(directory->inode);
        StagedEdit *edit = userdata;
        int r = 0;

        if (!S_ISDIR(directory->inode->mode))
                return 0;
        if (hashmap_get(&edit->entered, key))
                return node_error_prefix(
                        directory,
                        error_set(error, -EBADMSG, "the journal is damaged: this directory has two names"),
                        error);
        if (hashmap_add(&edit->entered, key, true) < 0)
                return error_oom(error);

        const StagedNode *node = VALUE_TO_PTR(hashmap_get(&edit->nodes, key));
        for (size_t i = 0; r >= 0 && node && i < node->entries.n; i++)
                r = change_entry(edit, directory, node->entries.items[i], error);
        return r;
}

/* A file that was renamed or written to is neither content that was removed, nor a copy of any. */
static void forget_changed_files(const StagedEdit *edit, ImageInventory *inventory) {
        size_t n = 0;

        for (size_t i = 0; i < inventory->files.n; i++) {
                const InventoryFile *file = &inventory->files.items[i];
                const StagedNode *node = VALUE_TO_PTR(hashmap_get(&edit->nodes, PTR_TO_VALUE(file->inode)));

                if (!node || node->attributes.n_links == 0)
                        inventory->files.items[n++] = *file;
        }
        inventory->files.n = n;
}

int staged_apply(StagedContent *content, ImageInventory *inventory, Tree *tree, Error *error) {
        const StagedState *state = &content->staging->state;
        _cleanup_(edit_done) StagedEdit edit = { content, tree, &inventory->inodes };
        int r = 0;

        for (size_t i = 0; r >= 0 && i < state->nodes.n; i++)
                r = change_inode(&edit, state->nodes.items[i], error);
        if (r >= 0)
                r = tree_walk(tree_root(tree), enter_directory, &edit, error);
        if (r < 0)
                return error_prefix(error, r, "%s", content->staging->name);

        forget_changed_files(&edit, inventory);
        return 0;
}
