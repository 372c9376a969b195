/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* fts(3), for a walk with a root in the image. It never changes the working directory, and always calls
 * stat(): the interface leaves both open. */

#include "preload/preload.h"

#include <dirent.h>
#include <fts.h>

/* In fts_options, above glibc's own. */
#define OURS 0x10000

typedef struct OwnFts {
        FTS fts;
        FTSENT *top; /* the parent of the roots */
} OwnFts;

/* One allocation holds the status, the entry and its path. */
typedef struct OwnFtsEntry {
        struct stat status;
        FTSENT entry;
} OwnFtsEntry;

static FTSENT *entry_new(FTSENT *parent, const char *name) {
        size_t kept = parent ? parent->fts_pathlen : 0, name_size = strlen(name);

        OwnFtsEntry *own = calloc(1, sizeof(*own) + kept + 2 * (name_size + 1));
        if (!own)
                return NULL;

        FTSENT *entry = &own->entry;
        char *own_name = (char *) own + offsetof(OwnFtsEntry, entry.fts_name),
             *path = own_name + name_size + 1;
        char *end = kept > 0 ? mempcpy(path, parent->fts_path, kept) : path;
        if (kept > 0 && end[-1] != '/')
                *end++ = '/';

        entry->fts_pathlen = stpcpy(end, name) - path;
        entry->fts_path = entry->fts_accpath = path;
        entry->fts_namelen = stpcpy(own_name, name) - own_name;
        entry->fts_parent = parent;
        entry->fts_level = parent ? parent->fts_level + 1 : FTS_ROOTPARENTLEVEL;
        entry->fts_instr = FTS_NOINSTR;
        entry->fts_statp = &own->status;
        return entry;
}

static void entry_free(FTSENT *entry) {
        free(CONTAINER_OF(entry, OwnFtsEntry, entry));
}

static FTSENT *list_free(FTSENT *first) {
        for (FTSENT *next; first; first = next) {
                next = first->fts_link;
                entry_free(first);
        }
        return NULL;
}

static bool is_dots(const char *name) {
        return strcmp(name, ".") == 0 || strcmp(name, "..") == 0;
}

static int classify(const FTS *fts, FTSENT *entry, bool follow) {
        struct stat *status = entry->fts_statp;

        follow = follow || fts->fts_options & FTS_LOGICAL;
        if ((follow ? stat : lstat)(entry->fts_path, status) < 0) {
                int code = errno;

                if (follow && lstat(entry->fts_path, status) == 0)
                        return FTS_SLNONE;
                entry->fts_errno = code;
                return FTS_NS;
        }
        if (!S_ISDIR(status->st_mode))
                return S_ISREG(status->st_mode) ? FTS_F : S_ISLNK(status->st_mode) ? FTS_SL : FTS_DEFAULT;

        entry->fts_dev = status->st_dev;
        entry->fts_ino = status->st_ino;
        entry->fts_nlink = status->st_nlink;
        if (entry->fts_level > FTS_ROOTLEVEL && is_dots(entry->fts_name))
                return FTS_DOT;

        for (FTSENT *above = entry->fts_parent; above->fts_level >= FTS_ROOTLEVEL; above = above->fts_parent)
                if (above->fts_ino == entry->fts_ino && above->fts_dev == entry->fts_dev) {
                        entry->fts_cycle = above;
                        return FTS_DC;
                }
        return FTS_D;
}

static int sort_list(const FTS *fts, FTSENT **first) {
        size_t n = 0, i = 0;

        for (const FTSENT *entry = *first; entry; entry = entry->fts_link)
                n++;
        if (!fts->fts_compar || n < 2)
                return 0;

        _cleanup_free_ FTSENT **all = calloc(n, sizeof(*all));
        if (!all)
                return -1;

        for (FTSENT *entry = *first; entry; entry = entry->fts_link)
                all[i++] = entry;
        qsort(all, n, sizeof(*all), fts->fts_compar);
        for (*first = NULL; n-- > 0; *first = all[n])
                all[n]->fts_link = *first;
        return 0;
}

/* Returns where the next one goes, or NULL. */
static FTSENT **append(const FTS *fts, FTSENT **end, FTSENT *parent, const char *name, bool follow) {
        *end = entry_new(parent, name);
        if (!*end)
                return NULL;

        (*end)->fts_info = classify(fts, *end, follow);
        return &(*end)->fts_link;
}

/* NULL with errno 0 for an empty one. */
static FTSENT *read_children(const FTS *fts, FTSENT *parent) {
        FTSENT *first = NULL, **end = &first;

        DIR *directory = opendir(parent->fts_path);
        if (!directory)
                return NULL;

        for (const struct dirent *found; end && (errno = 0, found = readdir(directory));)
                if (fts->fts_options & FTS_SEEDOT || !is_dots(found->d_name))
                        end = append(fts, end, parent, found->d_name, false);

        int code = errno ?: sort_list(fts, &first) < 0 ? ENOMEM : 0;
        (void) closedir(directory);
        first = code ? list_free(first) : first;
        errno = code;
        return first;
}

WRAPPER int fts_close(FTS *fts) {
        if (!(fts->fts_options & OURS))
                return NEXT(fts_close)(fts);

        list_free(fts->fts_child);
        for (FTSENT *entry = fts->fts_cur, *parent; entry && entry->fts_parent; entry = parent) {
                parent = entry->fts_parent;
                list_free(entry);
        }
        entry_free(((OwnFts *) fts)->top);
        free(fts);
        return 0;
}

WRAPPER FTS *fts_open(char *const *paths, int options, int (*compare)(const FTSENT **, const FTSENT **)) {
        bool is_needed = false;

        for (char *const *path = paths; *path && !is_needed; path++)
                is_needed = touches_image(AT_FDCWD, *path);
        if (!is_needed || options & ~FTS_OPTIONMASK)
                return NEXT(fts_open)(paths, options, compare);

        _cleanup_free_ OwnFts *own = calloc(1, sizeof(*own));
        if (!own || !(own->top = entry_new(NULL, "")))
                return NULL;

        /* The walk begins at an entry that is never returned, and whose siblings are the roots. */
        FTS *fts = &TAKE_PTR(own)->fts;
        FTSENT *top = ((OwnFts *) fts)->top, *start = fts->fts_cur = entry_new(top, "");
        FTSENT **end = start ? &start->fts_link : NULL;

        fts->fts_options = options | FTS_NOCHDIR | OURS;
        fts->fts_compar = (__compar_fn_t) compare;
        for (; end && *paths; paths++)
                end = append(fts, end, top, *paths, options & FTS_COMFOLLOW);
        if (!end || sort_list(fts, &start->fts_link) < 0) {
                (void) fts_close(fts);
                return NULL;
        }

        start->fts_info = FTS_INIT;
        return fts;
}

static FTSENT *arrive(FTS *fts, FTSENT *entry) {
        if (entry->fts_instr == FTS_FOLLOW) {
                entry->fts_info = classify(fts, entry, true);
                entry->fts_instr = FTS_NOINSTR;
        }

        /* Until now a root's name was its whole path, for the order. */
        const char *slash = strrchr(entry->fts_path, '/');
        if (entry->fts_level == FTS_ROOTLEVEL && slash && entry->fts_pathlen > 1) {
                entry->fts_namelen = strlen(slash + 1);
                memcpy((char *) entry + offsetof(FTSENT, fts_name), slash + 1, entry->fts_namelen + 1);
        }
        if (entry->fts_level == FTS_ROOTLEVEL)
                fts->fts_dev = entry->fts_dev;
        return fts->fts_cur = entry;
}

static FTSENT *descend(FTS *fts, FTSENT *directory, bool skips) {
        skips = skips || (fts->fts_options & FTS_XDEV && directory->fts_dev != fts->fts_dev);
        if (skips)
                fts->fts_child = list_free(fts->fts_child);

        FTSENT *first = skips ? NULL : TAKE_PTR(fts->fts_child) ?: read_children(fts, directory);
        if (first)
                return arrive(fts, first);

        directory->fts_errno = skips ? 0 : errno;
        directory->fts_info = directory->fts_errno ? FTS_DNR : FTS_DP;
        return directory;
}

static FTSENT *move_on(FTS *fts, FTSENT *entry) {
        FTSENT *parent = entry->fts_parent;

        do {
                FTSENT *next = entry->fts_link;

                entry_free(entry);
                entry = next;
        } while (entry && entry->fts_instr == FTS_SKIP);
        if (entry)
                return arrive(fts, entry);

        errno = 0;
        parent->fts_info = FTS_DP;
        return fts->fts_cur = parent->fts_parent ? parent : NULL;
}

WRAPPER FTSENT *fts_read(FTS *fts) {
        if (!(fts->fts_options & OURS))
                return NEXT(fts_read)(fts);

        FTSENT *entry = fts->fts_cur;
        if (!entry)
                return NULL;

        int instruction = TAKE_VALUE(entry->fts_instr, FTS_NOINSTR);
        bool is_link = entry->fts_info == FTS_SL || entry->fts_info == FTS_SLNONE;
        if (instruction == FTS_AGAIN || (instruction == FTS_FOLLOW && is_link)) {
                entry->fts_info = classify(fts, entry, instruction == FTS_FOLLOW);
                return entry;
        }
        return entry->fts_info == FTS_D ? descend(fts, entry, instruction == FTS_SKIP) : move_on(fts, entry);
}

/* glibc's fts_set() only stores the instruction, so it serves as it is. */
WRAPPER FTSENT *fts_children(FTS *fts, int instruction) {
        if (!(fts->fts_options & OURS))
                return NEXT(fts_children)(fts, instruction);

        FTSENT *entry = fts->fts_cur;
        errno = 0;
        if (!entry || entry->fts_info != FTS_D)
                return entry && entry->fts_info == FTS_INIT ? entry->fts_link : NULL;

        list_free(fts->fts_child);
        return fts->fts_child = read_children(fts, entry);
}
