/* SPDX-License-Identifier: LGPL-2.1-or-later */

#include <stdio.h>
#include <string.h>

#include "image/walk.h"
#include "source/image/tree.h"
#include "tree/block-list.h"
#include "tree/xattr.h"

#define BLOCKS_AT_ONCE 256

/* A stored metadata block takes at least three bytes and expands to 8 KiB. That bounds the size words which
 * an inode table of a given size can hold. */
#define WORDS_PER_STORED_BYTE (METADATA_SIZE / sizeof(uint32_t) / 3 + 1)

typedef struct TreeLoader {
        Image *image;
        ContentProvider *provider;
        Tree *tree;
        ImageInventory *inventory;

        Node *directory;    /* the one being filled */
        Hashmap xattr_sets; /* by the image's index */
        ImageXattr *xattr;
        BlockLists words;    /* of the file being loaded */
        uint64_t words_left; /* a damaged image could have every inode name the same long block list */
} TreeLoader;

void image_inventory_done(ImageInventory *inventory) {
        array_done(&inventory->files);
        hashmap_done(&inventory->inodes);
        hashmap_done(&inventory->fragment_ends);
}

static void loader_done(TreeLoader *loader) {
        hashmap_done(&loader->xattr_sets);
        free(loader->xattr);
        array_done(&loader->words);
}

static int read_xattrs(TreeLoader *loader, const ImageInode *from, const XattrSet **ret, Error *error) {
        _cleanup_(arena_done) Arena copies = {};
        _cleanup_array_ ARRAY(Xattr) items = {};
        ImageXattr *next = loader->xattr;
        XattrCursor cursor;
        int r;

        r = image_xattrs_begin(loader->image, from, &cursor, error);
        while (r >= 0 && (r = image_xattrs_next(loader->image, &cursor, next, error)) > 0) {
                Xattr xattr = {
                        .name = arena_copy(&copies, next->name, strlen(next->name)),
                        .value = (const uint8_t *) arena_copy(&copies, next->value, next->size),
                        .size = next->size,
                };

                if (!xattr.name || !xattr.value || array_append(&items, xattr) < 0)
                        return error_oom(error);
        }
        return r < 0 ? r : tree_intern_xattrs(loader->tree, items.items, items.n, ret, error);
}

static int load_metadata(TreeLoader *loader, const ImageInode *from, Inode *inode, Error *error) {
        int r;

        inode->mode = image_inode_mode(from);
        inode->uid = from->uid;
        inode->gid = from->gid;
        inode->mtime = from->mtime;
        inode->implicit = false;
        if (from->xattrs == NO_XATTRS)
                return 0;

        inode->xattrs = VALUE_TO_PTR(hashmap_get(&loader->xattr_sets, from->xattrs));
        if (inode->xattrs)
                return 0;

        r = read_xattrs(loader, from, &inode->xattrs, error);
        if (r < 0)
                return r;
        if (inode->xattrs && hashmap_add(&loader->xattr_sets, from->xattrs, PTR_TO_VALUE(inode->xattrs)) < 0)
                return error_oom(error);
        return 0;
}

static int load_words(TreeLoader *loader, const ImageInode *from, const uint32_t **ret, Error *error) {
        ImageBlock blocks[BLOCKS_AT_ONCE];
        BlockCursor cursor;
        int n;

        if (from->n_blocks > LIMIT_FILE_BLOCKS)
                return error_set(error, -EFBIG, "a file may have at most %u blocks", LIMIT_FILE_BLOCKS);
        if (from->n_blocks > loader->words_left)
                return error_set(error, -EBADMSG, "the block lists are longer than the inode table");
        loader->words_left -= from->n_blocks;

        loader->words.n = 0;
        n = image_blocks_begin(loader->image, from, 0, &cursor, error);
        while (n >= 0 && (n = image_blocks_next(loader->image, &cursor, blocks, BLOCKS_AT_ONCE, error)) > 0)
                for (int i = 0; i < n; i++)
                        if (block_list_append(&loader->words, 0, blocks[i].word ?: WORD_HOLE | 1) < 0)
                                return error_oom(error);
        if (n < 0)
                return n;

        size_t size = loader->words.n * sizeof(uint32_t);
        void *copy = arena_alloc(tree_arena(loader->tree), size);
        if (!copy)
                return error_oom(error);

        *ret = memcpy(copy, loader->words.items, size);
        return 0;
}

static int load_location(TreeLoader *loader, const ImageInode *from, Location *ret, Error *error) {
        Hashmap *ends = &loader->inventory->fragment_ends;
        uint32_t tail_size = image_tail_size(loader->image, from);
        int r;

        *ret = (Location){ .start = from->start, .fragment = NO_FRAGMENT };
        if (tail_size > 0) {
                uint64_t end = (uint64_t) from->fragment_offset + tail_size;
                uint64_t known_end = hashmap_get(ends, from->fragment);

                r = image_check_tail(loader->image, from, image_info(loader->image)->super.block_size,
                                     error);
                if (r < 0)
                        return r;

                ret->fragment = from->fragment;
                ret->fragment_offset = from->fragment_offset;
                if (end > known_end) {
                        if (known_end > 0)
                                hashmap_remove(ends, from->fragment, known_end);
                        if (hashmap_add(ends, from->fragment, end) < 0)
                                return error_oom(error);
                }
        }
        return from->n_blocks > 0 ? load_words(loader, from, &ret->words, error) : 0;
}

static int load_file(TreeLoader *loader, const ImageInode *from, Inode *inode, Error *error) {
        inode->file.size = from->size;
        if (!loader->provider || from->size == 0)
                return load_location(loader, from, &inode->file.location, error);

        inode->file.content = (Content){
                .provider = loader->provider,
                .offset = from->reference,
                .has_holes = from->sparse > 0 || from->n_blocks > BLOCKS_AT_ONCE,
        };
        return 0;
}

static int load_inode(TreeLoader *loader, const ImageInode *from, Inode **ret, Error *error) {
        Inode *inode = tree_new_inode(loader->tree, image_inode_mode(from));
        char target[LIMIT_SYMLINK + 1];
        int r;

        if (!inode)
                return error_oom(error);
        if (hashmap_add(&loader->inventory->inodes, from->reference, PTR_TO_VALUE(inode)) < 0)
                return error_oom(error);
        *ret = inode;

        r = load_metadata(loader, from, inode, error);
        if (r < 0)
                return r;

        switch (from->type) {
        case INODE_FILE:
                return load_file(loader, from, inode, error);
        case INODE_SYMLINK:
                r = image_read_link(loader->image, from, target, error);
                return r < 0 ? r : tree_set_target(loader->tree, inode, target, error);
        case INODE_BLOCK_DEVICE:
        case INODE_CHAR_DEVICE:
                return inode_set_device(inode, from->device_major, from->device_minor, error);
        default:
                return 0;
        }
}

static uint64_t hash_content(const ImageInode *file) {
        const uint64_t place[] = {
                file->size,
                file->n_blocks > 0 ? file->start : 0,
                file->fragment,
                file->fragment != NO_FRAGMENT ? file->fragment_offset : 0,
        };

        return hash_bytes(place, sizeof(place), 0);
}

static int load_entry(TreeLoader *loader, const WalkEntry *entry, Error *error) {
        const ImageInode *from = &entry->inode;
        Inode *inode = VALUE_TO_PTR(hashmap_get(&loader->inventory->inodes, from->reference));
        Node *node;
        int r;

        if (entry->leaving) {
                loader->directory = loader->directory->parent;
                return 0;
        }
        if (entry->depth == 0)
                return load_metadata(loader, from, loader->directory->inode, error);

        if (!inode || from->type == INODE_DIRECTORY) {
                r = load_inode(loader, from, &inode, error);
                if (r < 0)
                        return r;
        }
        r = tree_add(loader->tree, loader->directory, entry->name, inode, &node, error);
        if (r < 0)
                return r;

        if (from->type == INODE_DIRECTORY)
                loader->directory = node;
        if (from->type == INODE_FILE && from->size > 0 &&
            array_append(&loader->inventory->files,
                         (InventoryFile){ node, inode, from->reference, hash_content(from) }) < 0)
                return error_oom(error);
        return 0;
}

int image_read_tree(Image *image,
                    ContentProvider *provider,
                    Tree *tree,
                    Report *report,
                    ImageInventory *ret,
                    Error *error) {
        const ImageLayout *layout = &image_info(image)->layout;
        _cleanup_(image_walk_freep) ImageWalk *walk = NULL;
        _cleanup_(image_inventory_done) ImageInventory inventory = {};
        _cleanup_(loader_done) TreeLoader loader = {
                .image = image,
                .provider = provider,
                .tree = tree,
                .inventory = &inventory,
                .directory = tree_root(tree),
                .xattr = malloc(sizeof(ImageXattr)),
                .words_left = (layout->directories - layout->inodes) * WORDS_PER_STORED_BYTE,
        };
        const WalkEntry *entry;
        int r;

        if (!loader.xattr)
                return error_oom(error);

        r = image_walk_new(image, image_root(image), "", &walk, error);
        while (r >= 0 && (r = image_walk_next(walk, &entry, error)) > 0) {
                r = load_entry(&loader, entry, error);
                if (r < 0)
                        return image_prefix_path(error, r, entry->path);
                r = report_check_canceled(report, error);
        }
        if (r < 0)
                return r;

        *ret = TAKE_VALUE(inventory, (ImageInventory){});
        return 0;
}

static int collect_file_node(Node *node, void *nodes, Error *error) {
        if (S_ISREG(node->inode->mode) &&
            hashmap_add(nodes, PTR_TO_VALUE(node), PTR_TO_VALUE(node->inode)) < 0)
                return error_oom(error);
        return 0;
}

static bool is_still_named(const Hashmap *nodes, const InventoryFile *file) {
        return hashmap_get(nodes, PTR_TO_VALUE(file->node)) == PTR_TO_VALUE(file->inode);
}

static int warn_remaining(const Node *gone, const Node *keeper, Report *report, Error *error) {
        _cleanup_free_ char *gone_path = node_path(gone), *keeper_path = node_path(keeper), *example = NULL;

        if (!gone_path || !keeper_path || asprintf(&example, "%s, as %s", gone_path, keeper_path) < 0) {
                example = NULL;
                return error_oom(error);
        }
        report_note(report, "content-kept",
                    "removed or replaced content is still in the image under another name", example);
        return 0;
}

/* A "keeper" is a name that the image had for some content, and that the edits have left alone. */
int image_inventory_warn_of_remaining(const ImageInventory *inventory,
                                      Tree *tree,
                                      Report *report,
                                      Error *error) {
        _cleanup_(hashmap_done) Hashmap nodes = {}, keepers = {};
        int r;

        r = tree_walk(tree_root(tree), collect_file_node, &nodes, error);
        if (r < 0)
                return r;

        for (size_t i = 0; i < inventory->files.n; i++) {
                const InventoryFile *file = &inventory->files.items[i];

                if (is_still_named(&nodes, file) && !hashmap_get(&keepers, file->content_hash) &&
                    hashmap_add(&keepers, file->content_hash, PTR_TO_VALUE(file->node)) < 0)
                        return error_oom(error);
        }

        for (size_t i = 0; i < inventory->files.n && r >= 0; i++) {
                const InventoryFile *file = &inventory->files.items[i];
                const Node *keeper = VALUE_TO_PTR(hashmap_get(&keepers, file->content_hash));

                if (keeper && !is_still_named(&nodes, file))
                        r = warn_remaining(file->node, keeper, report, error);
        }
        return r;
}
