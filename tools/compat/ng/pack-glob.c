/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <dirent.h>
#include <fnmatch.h>
#include <fts.h>
#include <string.h>
#include <sys/sysmacros.h>

#include "compat/ng/pack-glob.h"
#include "compat/ng/text.h"

DEFINE_CLEANUP(FTS *, fts_close);

static int add_type(PackGlob *glob, const char *letter, Error *error) {
        static const char letters[] = "bcdpfls";
        static const uint8_t types[] = { DT_BLK, DT_CHR, DT_DIR, DT_FIFO, DT_REG, DT_LNK, DT_SOCK };
        const char *found = strlen(letter) == 1 ? strchr(letters, *letter) : NULL;

        if (!found)
                return error_set(error, -EINVAL, "-type takes one of the letters %s", letters);

        glob->types |= 1U << types[found - letters];
        return 0;
}

/* Either kind of quotes may surround it. Backslashes are the pattern's own. */
static int take_pattern(PackGlob *glob, char **text, Error *error) {
        char quote = **text;

        if (quote != '"' && quote != '\'') {
                glob->pattern = ng_take_word(text);
                return quote ? 0 : error_set(error, -EINVAL, "the pattern is missing");
        }

        ++*text;
        glob->pattern = strsep(text, (char[]){ quote, 0 });
        if (!*text)
                return error_set(error, -EINVAL, "the pattern has no closing quote");

        *text += strspn(*text, BLANKS);
        return 0;
}

int pack_glob_parse_options(PackGlob *glob, char **text, Error *error) {
        int r = 0;

        while (r >= 0 && **text == '-') {
                const char *option = ng_take_word(text);

                if (strcmp(option, "--") == 0)
                        break;
                if (strcmp(option, "-type") == 0)
                        r = add_type(glob, ng_take_word(text), error);
                else if (strcmp(option, "-xdev") == 0 || strcmp(option, "-mount") == 0)
                        glob->one_file_system = true;
                else if (strcmp(option, "-keeptime") == 0)
                        glob->keep_times = true;
                else if (strcmp(option, "-nonrecursive") == 0)
                        glob->shallow = true;
                else if (strcmp(option, "-name") == 0 || strcmp(option, "-path") == 0) {
                        glob->pattern_is_path = option[1] == 'p';
                        r = take_pattern(glob, text, error);
                } else
                        r = error_set(error, -EINVAL, "glob has no option %s", option);
        }
        return r;
}

/* Returns 1 or 0. */
static int matches(const PackGlob *glob, const Node *directory, const char *name, Error *error) {
        if (!glob->pattern || !glob->pattern_is_path)
                return !glob->pattern || fnmatch(glob->pattern, name, 0) == 0;

        _cleanup_free_ char *above = node_path(directory), *path = NULL;
        if (!above || asprintf(&path, "%s/%s", directory->parent ? above : "", name) < 0)
                return path = NULL, error_oom(error);
        return fnmatch(glob->pattern, path + 1, FNM_PATHNAME) == 0;
}

static int fill_by_type(Draft *draft, const FTSENT *entry, Inode *inode, Error *error) {
        char target[LIMIT_SYMLINK + 1] = "";
        dev_t device = entry->fts_statp->st_rdev;

        if (S_ISREG(inode->mode))
                return draft_set_host_path(draft, inode, entry->fts_path, error);
        if (S_ISBLK(inode->mode) || S_ISCHR(inode->mode))
                return inode_set_device(inode, major(device), minor(device), error);
        if (!S_ISLNK(inode->mode))
                return 0;
        if (readlink(entry->fts_path, target, LIMIT_SYMLINK) < 0)
                return error_set_errno(error, -errno, "cannot read %s", entry->fts_path);
        return tree_set_target(draft->tree, inode, target, error);
}

static int
add_inode(const PackGlob *glob, Draft *draft, const FTSENT *entry, TreeLocation *place, Error *error) {
        const struct stat *status = entry->fts_statp;

        Inode *inode = tree_new_inode(draft->tree, glob->has_mode ? (status->st_mode & S_IFMT) | glob->mode
                                                                  : status->st_mode);
        if (!inode)
                return error_oom(error);

        inode->uid = glob->has_uid ? glob->uid : status->st_uid;
        inode->gid = glob->has_gid ? glob->gid : status->st_gid;
        inode->mtime =
                glob->keep_times ? CLAMP((int64_t) status->st_mtime, 0, UINT32_MAX) : draft->defaults.mtime;
        return fill_by_type(draft, entry, inode, error) ?: draft_add(draft, place, inode, error);
}

/* A directory that is to be entered gets its node in `fts_pointer`. One whose type is not asked for is still
 * entered if an earlier line has made it, whatever the pattern; any other must match. */
static int visit(const PackGlob *glob, Draft *draft, FTSENT *entry, Error *error) {
        mode_t mode = entry->fts_statp->st_mode;
        TreeLocation place;

        int r = tree_locate(draft->tree, entry->fts_parent->fts_pointer, entry->fts_name, 0, &place, error);
        if (r < 0)
                return r;

        bool have_directory = S_ISDIR(mode) && place.node && S_ISDIR(place.node->inode->mode);
        if (glob->types && !(glob->types & 1U << IFTODT(mode))) {
                entry->fts_pointer = have_directory ? place.node : NULL;
                return 0;
        }

        r = matches(glob, place.directory, entry->fts_name, error);
        if (r <= 0)
                return r;

        r = have_directory && !place.node->inode->implicit ? 0
                                                           : add_inode(glob, draft, entry, &place, error);
        entry->fts_pointer = place.node;
        return r;
}

static int walk_host(const PackGlob *glob, Draft *draft, FTS *walk, dev_t device, Error *error) {
        for (FTSENT *entry; (errno = 0, entry = fts_read(walk));) {
                if (entry->fts_info == FTS_DNR || entry->fts_info == FTS_ERR || entry->fts_info == FTS_NS)
                        return error_set_errno(error, -entry->fts_errno, "cannot read %s", entry->fts_path);
                if (entry->fts_info == FTS_DP)
                        continue;

                int r = glob->one_file_system && entry->fts_statp->st_dev != device
                                ? 0
                                : visit(glob, draft, entry, error);
                if (r < 0)
                        return r;
                if (glob->shallow || !entry->fts_pointer)
                        (void) fts_set(walk, entry, FTS_SKIP);
        }
        return errno ? error_set_errno(error, -errno, "cannot list a directory") : 0;
}

int pack_glob_add(const PackGlob *glob, Draft *draft, Node *directory, const char *host_path, Error *error) {
        _cleanup_free_ char *top_path = realpath(host_path, NULL);
        _cleanup_(fts_closep) FTS *walk =
                top_path ? fts_open((char *[]){ top_path, NULL }, FTS_PHYSICAL | FTS_NOCHDIR, NULL) : NULL;

        FTSENT *top = walk ? fts_read(walk) : NULL;
        if (!top || top->fts_info != FTS_D)
                return error_set_errno(error, top ? -(top->fts_errno ?: ENOTDIR) : -errno, "cannot read %s",
                                       host_path);

        top->fts_pointer = directory;
        return walk_host(glob, draft, walk, top->fts_statp->st_dev, error);
}
