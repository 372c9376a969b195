/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <string.h>

#include "base/text-file.h"
#include "tree/host-file.h"
#include "tree/manifest.h"
#include "tree/path.h"
#include "tree/xattr.h"

struct Manifest {
        const char *name;
        Report *report;
        bool is_pseudo;
        Arena paths;
        InternTable xattrs; /* many lines may set the same large value */
        ARRAY(ManifestLine) lines;

        /* The content of the files of type R, which follows the lines. */
        HostFileContent data;
        uint64_t data_start, data_size;
};

Manifest *manifest_free(Manifest *manifest) {
        if (!manifest)
                return NULL;

        arena_done(&manifest->paths);
        intern_table_done(&manifest->xattrs);
        array_done(&manifest->lines);
        free(manifest);
        return NULL;
}

/* Gives a parsed line its own copy of the strings that point into the text. */
static int copy_strings(Manifest *manifest, ManifestLine *line) {
        line->path = arena_copy(&manifest->paths, line->path, strlen(line->path));
        if (!line->path)
                return -ENOMEM;
        if (line->namesake &&
            !(line->namesake = arena_copy(&manifest->paths, line->namesake, strlen(line->namesake))))
                return -ENOMEM;
        if (line->action == MANIFEST_SET_XATTR)
                return xattr_intern(&manifest->xattrs, &line->xattr);
        if (line->action != MANIFEST_LINK && !S_ISLNK(line->mode))
                return 0;

        line->target = arena_copy(&manifest->paths, line->target, strlen(line->target));
        return line->target ? 0 : -ENOMEM;
}

static int add_line(Manifest *manifest, char *text, unsigned number, Error *error) {
        ManifestLine line;

        int r = manifest_line_parse(text, &line, error);
        if (r >= 0 && line.namesake && !manifest->is_pseudo)
                r = error_set(error, -EINVAL, "'%s' is too much for type 'l'", line.namesake);
        if (r < 0)
                return error_prefix(error, r, "%s:%u", manifest->name, number);

        line.number = number;
        if (copy_strings(manifest, &line) < 0 || array_append(&manifest->lines, line) < 0)
                return error_oom(error);
        return 0;
}

/* `unsquashfs -pf` writes a line of "#" between MANIFEST_DATA_MARKER and the data. */
static int open_data(Manifest *manifest, const TextFile *file, Error *error) {
        struct stat status;
        char rule[2];

        if (fstat(file->fd, &status) < 0 || !S_ISREG(status.st_mode))
                return text_file_error(file, error, "a manifest with data must be a regular file");
        if (host_file_read(file->fd, file->offset, rule, sizeof(rule)) < 0 || memcmp(rule, "#\n", 2) != 0)
                return text_file_error(file, error, "the data is damaged; were its line ends converted?");

        manifest->data = host_file_content(file->fd, file->name, &status);
        manifest->data_start = file->offset + sizeof(rule);
        manifest->data_size = status.st_size - manifest->data_start;
        return 0;
}

static int
read_lines(int fd, const char *name, Report *report, bool is_pseudo, Manifest **ret, Error *error) {
        _cleanup_(text_file_done) TextFile file = { .fd = fd, .name = name, .report = report };
        _cleanup_array_ Buffer joined = {};
        char *line;
        int r;

        _cleanup_(manifest_freep) Manifest *manifest = calloc(1, sizeof(*manifest));
        if (!manifest)
                return error_oom(error);
        manifest->name = name;
        manifest->report = report;
        manifest->is_pseudo = is_pseudo;

        while ((r = text_file_next(&file, &line, error)) > 0) {
                unsigned number = file.line;

                if (strcmp(line, MANIFEST_DATA_MARKER) == 0) {
                        r = open_data(manifest, &file, error);
                        break;
                }
                line += strspn(line, " \t");
                if (*line == 0 || *line == '#')
                        continue;

                r = manifest_line_join(&file, line, &joined, error);
                if (r >= 0)
                        r = add_line(manifest, (char *) joined.items, number, error);
                if (r < 0)
                        break;
        }
        if (r < 0)
                return r;

        *ret = TAKE_PTR(manifest);
        return 0;
}

int manifest_read(int fd, const char *name, Report *report, Manifest **ret, Error *error) {
        return read_lines(fd, name, report, false, ret, error);
}

int manifest_read_pseudo(int fd, const char *name, Report *report, Manifest **ret, Error *error) {
        return read_lines(fd, name, report, true, ret, error);
}

int manifest_use_data(Manifest *manifest, int fd, Error *error) {
        off_t start = lseek(fd, 0, SEEK_CUR);
        struct stat status;

        if (start < 0 || fstat(fd, &status) < 0 || !S_ISREG(status.st_mode))
                return error_set(error, -EINVAL, "the data of %s must be a regular file", manifest->name);

        manifest->data = host_file_content(fd, manifest->name, &status);
        manifest->data_start = start;
        manifest->data_size = MAX(status.st_size - start, 0);
        return 0;
}

const ManifestLine *manifest_line_at(const Manifest *manifest, size_t index) {
        return index < manifest->lines.n ? &manifest->lines.items[index] : NULL;
}

static void set_metadata(Inode *inode, const ManifestLine *line) {
        if (!S_ISLNK(inode->mode))
                inode->mode = (inode->mode & S_IFMT) | (line->mode & ALLPERMS);
        inode->uid = line->uid;
        inode->gid = line->gid;
        inode->implicit = false;
        if (line->has_mtime)
                inode->mtime = line->mtime;
}

static int set_content(Manifest *manifest, const ManifestLine *line, Inode *inode, Error *error) {
        if (line->file.size == 0)
                return 0;
        if (line->file.offset + line->file.size > manifest->data_size)
                return error_set(error, -EINVAL, "its content lies past the end of the manifest's data");

        inode->file.size = line->file.size;
        inode->file.content.provider = &manifest->data.provider;
        inode->file.content.offset = manifest->data_start + line->file.offset;
        return 0;
}

int manifest_make_inode(
        Manifest *manifest, Tree *tree, const ManifestLine *line, int64_t mtime, Inode **ret, Error *error) {
        Inode *inode = *ret = tree_new_inode(tree, line->mode);
        if (!inode)
                return error_oom(error);

        inode->mtime = mtime;
        set_metadata(inode, line);

        switch (line->mode & S_IFMT) {
        case S_IFREG:
                return set_content(manifest, line, inode, error);
        case S_IFLNK:
                return tree_set_target(tree, inode, line->target, error);
        case S_IFBLK:
        case S_IFCHR:
                return inode_set_device(inode, line->device.major, line->device.minor, error);
        default:
                return 0;
        }
}

static int find_link_target(Tree *tree, const char *path, Inode **ret, Error *error) {
        Node *node;

        int r = tree_lookup(tree, tree_root(tree), path, PATH_FOLLOW, &node, error);
        if (r < 0)
                return r;
        if (S_ISDIR(node->inode->mode))
                return error_set(error, -EISDIR, "%s is a directory, which cannot have a hard link", path);

        *ret = node->inode;
        return 0;
}

/* Parents that had to be made get the time that the options give new entries. */
static void date_new_parents(Node *directory, int64_t mtime) {
        for (; directory; directory = directory->parent)
                if (directory->inode->implicit && directory->inode->mtime == 0)
                        directory->inode->mtime = mtime;
}

static int
create(Manifest *manifest, Tree *tree, const ManifestLine *line, const ManifestRules *rules, Error *error) {
        PathFlags flags = PATH_FOLLOW | PATH_MAKE_PARENTS | (S_ISDIR(line->mode) ? PATH_FOLLOW_LAST : 0);
        Inode *inode;
        TreeLocation place;

        int r = tree_locate(tree, tree_root(tree), line->path, flags, &place, error);
        if (r < 0)
                return r;
        date_new_parents(place.directory, rules->mtime);

        if (rules->yields && place.node && !place.node->inode->implicit) {
                report_note(manifest->report, "manifest-yields",
                            "a pseudo file is ignored, since the source has an entry of that name",
                            line->path);
                return 0;
        }

        if (place.node && S_ISDIR(place.node->inode->mode)) {
                if (!S_ISDIR(line->mode))
                        return error_set(error, -EISDIR, "a directory is there; exclude it to replace it");
                set_metadata(place.node->inode, line);
                return 0;
        }

        r = line->action == MANIFEST_LINK
                    ? find_link_target(tree, line->target, &inode, error)
                    : manifest_make_inode(manifest, tree, line, rules->mtime, &inode, error);
        return r < 0 ? r : tree_put(tree, &place, inode, error);
}

static int modify(Tree *tree, const ManifestLine *line, Error *error) {
        Node *node;

        int r = tree_lookup(tree, tree_root(tree), line->path, PATH_FOLLOW, &node, error);
        if (r < 0)
                return r;
        if (line->action == MANIFEST_SET_XATTR)
                return tree_set_xattr(tree, node->inode, &line->xattr, error);

        set_metadata(node->inode, line);
        return 0;
}

static int
apply_lines(Manifest *manifest, Tree *tree, bool creating, const ManifestRules *rules, Error *error) {
        for (size_t i = 0; i < manifest->lines.n; i++) {
                const ManifestLine *line = &manifest->lines.items[i];

                if (creating != (line->action == MANIFEST_CREATE || line->action == MANIFEST_LINK))
                        continue;

                int r = creating ? create(manifest, tree, line, rules, error) : modify(tree, line, error);
                if (r < 0)
                        return error_prefix(error, r, "%s:%u: %s", manifest->name, line->number, line->path);
        }
        return 0;
}

int manifest_apply(Manifest *manifest, Tree *tree, const ManifestRules *rules, Error *error) {
        /* As in mksquashfs, a line may change an entry that a later line makes. */
        int r = apply_lines(manifest, tree, true, rules, error);

        return r < 0 ? r : apply_lines(manifest, tree, false, rules, error);
}
