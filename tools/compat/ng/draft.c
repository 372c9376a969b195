/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <string.h>

#include "compat/ng/draft.h"
#include "compat/ng/generated.h"
#include "tree/manifest-format.h"

#define LINK_CHAIN_MAX 40

typedef struct DraftWriter {
        Draft *draft;
        FILE *stream;
} DraftWriter;

void draft_done(Draft *draft) {
        draft->tree = tree_free(draft->tree);
}

int draft_add(Draft *draft, TreeLocation *place, Inode *inode, Error *error) {
        if (place->node && !(place->node->inode->implicit && S_ISDIR(inode->mode)))
                return node_error_prefix(place->node, error_set(error, -EEXIST, "the name is taken"), error);

        int r = tree_put(draft->tree, place, inode, error);
        if (r >= 0)
                place->node->inode->implicit = false;
        return r;
}

int draft_set_host_path(Draft *draft, Inode *file, const char *path, Error *error) {
        file->file.content.cookie = arena_copy(tree_arena(draft->tree), path, strlen(path));
        return file->file.content.cookie ? 0 : error_oom(error);
}

static const char *host_path_of(const Inode *inode) {
        return S_ISREG(inode->mode) ? inode->file.content.cookie : NULL;
}

static bool is_hard_link(const Node *node) {
        return (node->inode->mode & S_IFMT) == DRAFT_HARD_LINK;
}

static int list_file(Node *node, void *stream, Error *error) {
        if (!host_path_of(node->inode))
                return 0;

        _cleanup_free_ char *path = node_path(node);
        if (!path)
                return error_oom(error);

        fprintf(stream, "%c%s%c%s%c", 0, host_path_of(node->inode), 0, path, 0);
        return 0;
}

static int write_file_map(FILE *stream, void *tree, Error *error) {
        return tree_walk(tree_root(tree), list_file, stream, error);
}

static Inode final_inode(const Draft *draft, const Inode *drafted) {
        Inode inode = *drafted;

        if (inode.implicit)
                inode = (Inode){ S_IFDIR | draft->defaults.mode, draft->defaults.uid, draft->defaults.gid,
                                 .mtime = draft->defaults.mtime };
        if (draft->uid >= 0)
                inode.uid = draft->uid;
        if (draft->gid >= 0)
                inode.gid = draft->gid;
        return inode;
}

static int describe_entry(Node *node, void *userdata, Error *error) {
        const DraftWriter *writer = userdata;
        const Inode inode = final_inode(writer->draft, node->inode);

        if (is_hard_link(node))
                return 0;

        _cleanup_free_ char *path = node_path(node);
        if (!path)
                return error_oom(error);

        if (S_ISREG(inode.mode) && !host_path_of(&inode))
                manifest_write_empty_file(writer->stream, path);
        manifest_write_entry(writer->stream, path, &inode);
        return 0;
}

static int follow_hard_links(Tree *tree, Node **node, Error *error) {
        for (unsigned n = 0; is_hard_link(*node); n++) {
                int r = n < LINK_CHAIN_MAX
                                ? tree_lookup(tree, tree_root(tree), (*node)->inode->target, 0, node, error)
                                : error_set(error, -ELOOP, "it leads through more than %u others", n);
                if (r < 0)
                        return r;
        }
        return S_ISDIR((*node)->inode->mode) ? error_set(error, -EISDIR, "its target is a directory") : 0;
}

static int describe_hard_link(Node *node, void *userdata, Error *error) {
        const DraftWriter *writer = userdata;
        Node *target = node;

        if (!is_hard_link(node))
                return 0;

        int r = follow_hard_links(writer->draft->tree, &target, error);
        _cleanup_free_ char *path = node_path(node), *target_path = node_path(target);
        if (!path || !target_path)
                return error_oom(error);
        if (r < 0)
                return error_prefix(error, r, "the hard link %s", path);

        manifest_write_link(writer->stream, path, target_path);
        return 0;
}

static int write_manifest(FILE *stream, void *draft, Error *error) {
        DraftWriter writer = { draft, stream };
        Node *root = tree_root(writer.draft->tree);

        return tree_walk(root, describe_entry, &writer, error)
                       ?: tree_walk(root, describe_hard_link, &writer, error);
}

int draft_pass_entries(Draft *draft, Command *command, const char *name, Error *error) {
        return generate_option_file(command, "file-map", name, write_file_map, draft->tree, error)
                       ?: generate_option_file(command, "manifest", name, write_manifest, draft, error);
}
