/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* With SourceSettings.compat_tar, two kinds of member that are otherwise errors are treated as sqfstar
 * treats them: a leading "../" is dropped, and a hard link to what is not in the image is left out. */

#include <string.h>

#include "source/tar/entry.h"
#include "tree/path.h"

static int copy_path(const TarEntry *entry, const char *path, char **ret, Error *error) {
        if (entry->source->settings.compat_tar)
                path = path_skip_leading_dots(path);

        *ret = strdup(path);
        if (!*ret)
                return error_oom(error);

        return path_normalize(*ret) ? 0 : error_set(error, -EINVAL, "a path in a tar must not have '..'");
}

/* Takes SourceSettings.tar_root off a normalised path. Returns false if the path is outside of it. */
static bool strip_root(const TarEntry *entry, char *path) {
        const char *root = entry->source->settings.tar_root ?: "";
        size_t length = strlen(root);

        if (length == 0)
                return true;
        if (strncmp(path, root, length) != 0 || (path[length] != 0 && path[length] != '/'))
                return false;

        length += path[length] == '/';
        memmove(path, path + length, strlen(path + length) + 1);
        return true;
}

static int set_symlink_target(const TarEntry *entry, Inode *inode, Error *error) {
        const char *target = entry->library->archive_entry_symlink(entry->header) ?: "";
        _cleanup_free_ char *moved = NULL;

        if (entry->source->settings.retarget_symlinks) {
                if (asprintf(&moved, "/%s", target) < 0)
                        return moved = NULL, error_oom(error);
                if (path_normalize(moved + 1) && strip_root(entry, moved + 1) && moved[1])
                        target = moved;
        }
        return tree_set_target(entry->source->tree, inode, target, error);
}

/* An inode like the target's. A stream's content has passed, so the copy gets only its location, later. */
static int copy_inode(Source *source, const Inode *target, Inode **ret, Error *error) {
        Inode *inode = *ret = tree_new_inode(source->tree, target->mode);
        if (!inode)
                return error_oom(error);

        if (!target->queued) {
                *inode = *target;
                return 0;
        }

        /* Other threads may be writing to the rest of the target. */
        inode_copy_metadata(inode, target);
        inode->file.size = target->file.size;
        inode->queued = true;
        return array_append(&source->copies, (struct FileCopy){ inode, target }) < 0 ? error_oom(error) : 0;
}

/* Leaves `ret` alone if the link is to be left out. */
static int find_link_target(const TarEntry *entry, const char *target, Inode **ret, Error *error) {
        _cleanup_free_ char *path = NULL;
        Node *node;

        int r = copy_path(entry, target, &path, error);
        if (r < 0)
                return r;
        if (!strip_root(entry, path))
                return error_set(error, -ENOENT, "it is a hard link to %s, which is outside the new root",
                                 target);
        if (entry->source->settings.compat_tar &&
            tree_lookup(entry->source->tree, entry->top, path, 0, &node, NULL) < 0)
                return report_warn(entry->source->report, "unresolved-link",
                                   "a hard link is left out, as its target is excluded or missing",
                                   entry->name, error);
        if (glob_set_covers(entry->source->settings.exclude, path))
                return error_set(error, -ENOENT,
                                 "it is a hard link to %s, which is excluded; exclude both or neither",
                                 target);
        if (tree_lookup(entry->source->tree, entry->top, path, 0, &node, NULL) < 0)
                return error_set(error, -ENOENT,
                                 "it is a hard link to %s, which the tar does not have before it", target);
        if (S_ISDIR(node->inode->mode))
                return error_set(error, -EISDIR, "it is a hard link to %s, which is a directory", target);

        if (entry->source->settings.no_hard_links)
                return copy_inode(entry->source, node->inode, ret, error);

        *ret = node->inode;
        return 0;
}

static int fill_by_type(const TarEntry *entry, Inode *inode, Error *error) {
        const Libarchive *library = entry->library;
        int64_t size = library->archive_entry_size(entry->header);

        switch (inode->mode & S_IFMT) {
        case S_IFREG:
                inode->file.size = size;
                return size < 0 ? error_set(error, -EBADMSG, "its size is negative") : 0;
        case S_IFLNK:
                /* Linux gives every symlink mode 777, whatever the system that wrote the tar did. */
                inode->mode = S_IFLNK | ACCESSPERMS;
                return set_symlink_target(entry, inode, error);
        case S_IFBLK:
        case S_IFCHR:
                return inode_set_device(inode, library->archive_entry_rdevmajor(entry->header),
                                        library->archive_entry_rdevminor(entry->header), error);
        case S_IFDIR:
        case S_IFIFO:
        case S_IFSOCK:
                return 0;
        default:
                return error_set(error, -EBADMSG, "its type is unknown");
        }
}

static int make_inode(const TarEntry *entry, Inode **ret, Error *error) {
        const Libarchive *library = entry->library;
        uint64_t uid = library->archive_entry_uid(entry->header),
                 gid = library->archive_entry_gid(entry->header);

        if (uid > UINT32_MAX || gid > UINT32_MAX)
                return error_set(error, -ERANGE,
                                 "its owner %" PRIi64 ":%" PRIi64 " is past the limit of 32 bits",
                                 (int64_t) uid, (int64_t) gid);

        mode_t mode = library->archive_entry_mode(entry->header) & (S_IFMT | ALLPERMS);
        Inode *inode = *ret = tree_new_inode(entry->source->tree, mode);
        if (!inode)
                return error_oom(error);

        inode->uid = uid;
        inode->gid = gid;
        inode->mtime = library->archive_entry_mtime(entry->header);

        int r = fill_by_type(entry, inode, error);
        return r < 0 ? r : tar_entry_read_xattrs(entry, inode, error);
}

static int
warn_of_oddities(const TarEntry *entry, const TreeLocation *place, const Inode *inode, Error *error) {
        Report *report = entry->source->report;

        if (entry->top == tree_root(entry->source->tree) &&
            strncmp(place->name, ".wh.", strlen(".wh.")) == 0)
                report_note(report, "whiteout",
                            "whiteouts are stored as they are; to apply a container layer, use --layer",
                            entry->name);

        if (place->node && S_ISDIR(place->node->inode->mode) && !S_ISDIR(inode->mode) &&
            !node_is_empty(place->node))
                return report_warn(report, "replaced-directory",
                                   "a later entry replaced a directory and all that was in it", entry->name,
                                   error);
        return 0;
}

int tar_entry_add(const TarEntry *entry, Node **ret, Error *error) {
        const char *link_target = entry->library->archive_entry_hardlink(entry->header);
        Tree *tree = entry->source->tree;
        _cleanup_free_ char *path = NULL;
        Inode *inode = NULL;
        TreeLocation place;

        int r = copy_path(entry, entry->name, &path, error);
        if (r < 0 || !strip_root(entry, path))
                return r;
        if (*path ? glob_set_covers(entry->source->settings.exclude, path)
                  : entry->source->settings.skip_root)
                return 0;

        r = link_target ? find_link_target(entry, link_target, &inode, error)
                        : make_inode(entry, &inode, error);
        if (r < 0 || !inode)
                return r;

        r = tree_locate(tree, entry->top, path, PATH_MAKE_PARENTS, &place, error);
        if (r >= 0)
                r = warn_of_oddities(entry, &place, inode, error);
        if (r >= 0)
                r = tree_put(tree, &place, inode, error);
        if (r < 0)
                return r;

        /* In pax a hard link may have content. A copy of its target's can be skipped, but the target may
         * also be empty and leave the content to the link. */
        if (link_target && entry->library->archive_entry_size(entry->header) > 0 && S_ISREG(inode->mode) &&
            inode->file.size == 0)
                return error_set(error, -EOPNOTSUPP,
                                 "a hard link that brings its target's content is not supported");

        *ret = place.node;
        return !link_target && S_ISREG(inode->mode) && inode->file.size > 0;
}

static int keep_path(const TarEntry *entry, const char *path, Arena *arena, char **ret, Error *error) {
        _cleanup_free_ char *normal = NULL;

        int r = copy_path(entry, path, &normal, error);
        if (r < 0)
                return r;

        *ret = arena_copy(arena, normal, strlen(normal));
        return *ret ? 0 : error_oom(error);
}

int tar_entry_describe(const TarEntry *entry, Arena *paths, LayerMember *ret, Error *error) {
        const char *link_target = entry->library->archive_entry_hardlink(entry->header);

        *ret = (LayerMember){ .link_has_content =
                                      link_target && entry->library->archive_entry_size(entry->header) > 0 };

        int r = keep_path(entry, entry->name, paths, &ret->path, error);
        if (r < 0)
                return r;
        return link_target ? keep_path(entry, link_target, paths, &ret->link_target, error)
                           : make_inode(entry, &ret->inode, error);
}
