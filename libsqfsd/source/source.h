/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* A source fills a tree from directories and tars, and hands out the regular files in the order in which
 * they are to be stored. It is used in one of two ways:
 *
 *   - Whole: source_add_*() read all the metadata, and source_finish() edits the tree and orders its files.
 *     Then source_next() hands them out.
 *   - As a stream: after source_stream_tar(), each source_next() reads on to the next file of the tar, whose
 *     content must be read before the next call. The tree is finished only when the tar ends. */

#include "action/stages.h"
#include "base/glob.h"
#include "base/hashmap.h"
#include "source/sort-list.h"
#include "tree/edits.h"

typedef struct Source Source;

/* Borrowed. There is none if `name` is NULL. */
typedef struct ListFile {
        int fd;
        const char *name;
} ListFile;

typedef struct SourceSettings {
        GlobSet *exclude;   /* owned */
        TreeEdits edits;    /* owned; its xattr filter also applies while reading */
        ActionRun *actions; /* owned; for a directory that becomes the root */
        SortList *sort;     /* owned; not for a stream */
        bool reverse_ties;  /* files of equal priority go last to first, as in mksquashfs */
        bool by_similarity; /* not for a stream */
        bool one_file_system, read_holes, ignore_zeros, refuse_empty, no_hard_links;
        bool quiet_excludes; /* no warning for one that matches nothing */
        bool compat_tar;     /* see tar/entry.c */
        bool skip_root;      /* a tar's member for the root is passed over */
        unsigned n_threads;  /* for a scan, and for listing layers */
        uint32_t block_size; /* of the image, which limits the size of a file */

        /* What a user has named to be packed as it is, and is warned of if it holds a container image. */
        enum {
                PLAIN_UNKNOWN,
                PLAIN_DIRECTORY,
                PLAIN_TAR
        } plain_input;

        /* If set, a tar gives only this directory, as the root. It is like "a/b". */
        const char *tar_root;
        bool retarget_symlinks; /* one to "a/b/c" or "/a/b/c" then leads to "/c" */

        /* If any: the entries that a scan takes, in place of all that the directory holds.
         * See directory/file-list.h. */
        ListFile files_from, file_map;
        char *const *members;
        size_t n_members;

        ListFile host_links; /* the directory where pseudo files of type l start */
        const Node
                *reserved; /* if set, entries of the root that have a name of this directory get another */

        /* What a scan leaves out. */
        Hashmap excluded_inodes; /* owned */
        uint32_t depth_limit;    /* entries with this many names in their path, or 0 */
        bool omit_mounted_files, omit_mounted_directories;
        const struct Output *output;
        struct FileIdentity {
                dev_t device;
                ino_t number;
        } own_files[3]; /* the cache's two folders, and an output that has no name */
        size_t n_own_files;
        struct FileIdentity signing_key; /* it is an error to meet it; zeroed if there is none */
} SourceSettings;

#define SOURCE_SETTINGS_NONE ((SourceSettings){ .edits = TREE_EDITS_NONE })

void source_settings_done(SourceSettings *settings);

/* A source with no input yet. It takes over what the settings own. */
int source_new(Tree *tree, SourceSettings *settings, Report *report, Source **ret, Error *error);

/* These read a directory or a tar into `top`, which is empty: the tree's root, or from tree_new_top(). The
 * files can then be read in any order, for which a compressed or piped tar is copied to a temporary file.
 * Whiteouts stay as they are. The descriptor and the name are borrowed for the source's life. */
int source_add_directory(Source *source, Node *top, int fd, const char *name, Error *error);
int source_add_tar(Source *source, Node *top, int fd, const char *name, Error *error);

/* Has source_next() read a tar into the root as it goes, in one pass, and then call source_finish(). */
int source_stream_tar(Source *source, int fd, const char *name, Error *error);

/* Applies the edits, finishes the tree, and orders its files for source_next(). */
int source_finish(Source *source, Error *error);

/* After that: drops from the order the files that have lost their provider, as their content is stored. */
void source_skip_stored(Source *source);

/* Content providers stay valid until the source is freed. */
Source *source_free(Source *source);
DEFINE_CLEANUP(Source *, source_free);

/* Returns 1 and a non-empty file that has a provider, each inode once; or 0 at the end, when the tree has
 * been edited and finished. One thread at a time. It never again touches the size, content or location of
 * a file that it has handed out. The source sets the report's bytes_total where it can tell it, in bytes of
 * file content. */
int source_next(Source *source, Inode **ret, Error *error);

/* The highest fragment group of any file. A stream has none. */
unsigned source_n_fragment_groups(const Source *source);

/* Once all files have their locations: passes those on to what stands for a stream's hard links. */
void source_share_locations(Source *source);

/* Wakes a call that waits for a pipe, which then fails with -ECANCELED. From any thread. */
void source_interrupt(Source *source);
