/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <libgen.h>
#include <string.h>

#include "base/glob.h"
#include "compat/ng/pack-file.h"
#include "compat/ng/pack-glob.h"
#include "compat/ng/text.h"

typedef struct PackFile {
        Draft *draft;
        const char *folder;
} PackFile;

typedef struct PackLine {
        const char *keyword;
        char *path;
        PackGlob fields; /* the mode and the owner */
        char *rest;      /* as it stands, with any blanks at its end */
} PackLine;

/* Only a glob may give "*". */
static int
take_field(PackLine *line, int base, const char *what, bool *ret_given, uint32_t *ret, Error *error) {
        const char *word = ng_take_word(&line->rest);

        *ret_given = strcmp(word, "*") != 0 || strcmp(line->keyword, "glob") != 0;
        return *ret_given ? ng_parse_number(word, base, base == 8 ? 07777 : UINT32_MAX, what, ret, error)
                          : 0;
}

static int split_line(PackLine *line, Error *error) {
        PackGlob *fields = &line->fields;

        line->keyword = ng_take_word(&line->rest);
        line->path = ng_take_quoted(&line->rest);
        if (!line->path)
                return error_set(error, -EINVAL, "the path has no closing quote at its end");
        if (!path_normalize(line->path))
                return error_set(error, -EINVAL, "the path has '..'");

        int r = take_field(line, 8, "an octal mode", &fields->has_mode, &fields->mode, error);
        if (r >= 0)
                r = take_field(line, 10, "a user id", &fields->has_uid, &fields->uid, error);
        return r < 0 ? r : take_field(line, 10, "a group id", &fields->has_gid, &fields->gid, error);
}

/* NULL when memory runs out. */
static char *host_path_of(const PackFile *file, const char *location) {
        char *path;

        return asprintf(&path, "%s/%s", *location == '/' ? "" : file->folder,
                        location + (*location == '/')) < 0
                       ? NULL
                       : path;
}

static int fill_file(const PackFile *file, const char *location, Inode *inode, Error *error) {
        struct stat status, null;

        _cleanup_free_ char *given = host_path_of(file, location),
                            *path = given ? realpath(given, NULL) : NULL;
        if (!path || stat(path, &status) < 0)
                return error_set_errno(error, -errno, "cannot read %s", given ?: location);
        if (S_ISREG(status.st_mode))
                return draft_set_host_path(file->draft, inode, path, error);

        /* The usual way to ask for an empty file. */
        if (S_ISCHR(status.st_mode) && stat("/dev/null", &null) == 0 && status.st_rdev == null.st_rdev)
                return 0;
        return error_set(error, -EINVAL, "%s is not a regular file", given);
}

static int fill_device(char *text, Inode *inode, Error *error) {
        const char *kind = ng_take_word(&text);
        uint32_t major, minor;

        if (strcasecmp(kind, "b") != 0 && strcasecmp(kind, "c") != 0)
                return error_set(error, -EINVAL, "a device needs b or c, and its two numbers");
        inode->mode |= strcasecmp(kind, "b") == 0 ? S_IFBLK : S_IFCHR;

        int r = ng_parse_number(ng_take_word(&text), 10, UINT32_MAX, "a major number", &major, error);
        if (r >= 0)
                r = ng_parse_number(ng_take_word(&text), 10, UINT32_MAX, "a minor number", &minor, error);
        return r < 0 ? r : inode_set_device(inode, major, minor, error);
}

static int fill_by_keyword(const PackFile *file, const PackLine *line, Inode *inode, Error *error) {
        static const struct {
                const char *keyword;
                uint32_t type;
        } kinds[] = {
                { "file", S_IFREG },  { "dir", S_IFDIR },          { "pipe", S_IFIFO },
                { "sock", S_IFSOCK }, { "link", DRAFT_HARD_LINK }, { "slink", S_IFLNK },
        };

        if (strcmp(line->keyword, "nod") == 0)
                return fill_device(line->rest, inode, error);

        for (size_t i = 0; i < ELEMENTSOF(kinds); i++) {
                if (strcmp(line->keyword, kinds[i].keyword) != 0)
                        continue;

                inode->mode |= kinds[i].type;
                if (kinds[i].type == S_IFREG)
                        return fill_file(file, *line->rest ? line->rest : line->path, inode, error);
                if (kinds[i].type != S_IFLNK && kinds[i].type != DRAFT_HARD_LINK)
                        return 0;
                return *line->rest ? tree_set_target(file->draft->tree, inode, line->rest, error)
                                   : error_set(error, -EINVAL, "the target is missing");
        }
        return error_set(error, -EINVAL, "there is no kind of entry '%s'", line->keyword);
}

static int add_entry(const PackFile *file, const PackLine *line, TreeLocation *place, Error *error) {
        Inode *inode = tree_new_inode(file->draft->tree, line->fields.mode);
        if (!inode)
                return error_oom(error);

        inode->uid = line->fields.uid;
        inode->gid = line->fields.gid;
        inode->mtime = file->draft->defaults.mtime;
        return fill_by_keyword(file, line, inode, error) ?: draft_add(file->draft, place, inode, error);
}

static int add_glob(const PackFile *file, PackLine *line, TreeLocation *place, Error *error) {
        int r = pack_glob_parse_options(&line->fields, &line->rest, error);
        if (r < 0)
                return r;

        if (!place->node) {
                const Node *implied = tree_new_top(file->draft->tree);

                r = implied ? tree_put(file->draft->tree, place, implied->inode, error) : error_oom(error);
                if (r < 0)
                        return r;
        }
        if (!S_ISDIR(place->node->inode->mode))
                return error_set(error, -ENOTDIR, "/%s is not a directory", line->path);

        _cleanup_free_ char *path = host_path_of(file, line->rest);
        return path ? pack_glob_add(&line->fields, file->draft, place->node, path, error) : error_oom(error);
}

static int read_line(char *text, void *userdata, Error *error) {
        const PackFile *file = userdata;
        Tree *tree = file->draft->tree;
        PackLine line = { .rest = text };
        TreeLocation place;

        if (*text == '#')
                return 0;

        int r = split_line(&line, error);
        if (r >= 0)
                r = tree_locate(tree, tree_root(tree), line.path, PATH_MAKE_PARENTS, &place, error);
        if (r < 0)
                return r;
        return strcmp(line.keyword, "glob") == 0 ? add_glob(file, &line, &place, error)
                                                 : add_entry(file, &line, &place, error);
}

int pack_file_read(Draft *draft, const char *name, const char *folder, Error *error) {
        _cleanup_free_ char *copy = strdup(name);

        return copy ? ng_read_lines(name, read_line, &(PackFile){ draft, folder ?: dirname(copy) }, error)
                    : error_oom(error);
}
