/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* A job's options. One table describes them for flags, D-Bus, recipes, --help and completions. */

#include <limits.h>

#include "base/array.h"
#include "base/xattr-filter.h"

typedef enum JobKind {
        JOB_PACK,
        JOB_UNPACK,
        JOB_REPACK,
        JOB_VERIFY,
} JobKind;

#define OPTION_UNSET INT64_MIN
#define DEFAULT_COMPRESSOR "zstd"

typedef ARRAY(char *) OptionStrings;

/* A file that the client has opened, so that the daemon never resolves a client's path. */
typedef struct OptionFile {
        int fd;
        char *name;       /* for messages */
        char *image_path; /* --put only */
} OptionFile;

typedef ARRAY(OptionFile) OptionFiles;

/* Numbers that were not given are OPTION_UNSET, strings NULL. */
typedef struct Options {
        bool strict, force, idle;
        int64_t jobs;
        char *io;
        int64_t umask;
        bool detach;
        char *input_name, *output_name; /* for messages */

        char *compressor, *preset, *bcj;
        int64_t level, block_size, pad_to;
        bool no_fragments, no_tail_packing, no_dedup, no_sparse, exportable, no_pad;
        bool cache;
        OptionFiles cache_dir;
        int64_t cache_size;
        Error cache_dir_error; /* why it did not open; no reason to give up the job */

        OptionStrings members, exclude, exclude_shell, exclude_regex, exclude_inode;
        OptionFiles files_from, file_map, exclude_from, sort;
        int64_t max_depth;
        char *omit_mounts;
        bool no_hard_links, compat_tar, skip_tar_root;
        bool one_file_system, read_holes, ignore_zeros;

        bool container;
        char *container_tag, *platform, *oci_config;
        OptionFiles layer;

        char *prefix;
        bool all_root;
        int64_t owner_uid, owner_gid;
        int64_t mtime, source_date_epoch;
        bool no_xattrs;
        OptionStrings xattrs_exclude, xattrs_add;
        char *xattrs_exclude_regex, *xattrs_include_regex;
        char *file_mode, *directory_mode, *newest_time;
        int64_t id_offset;
        struct DirectoryOptions {
                char *mode;
                int64_t uid, gid, time;
        } root, defaults;
        OptionFiles selinux, selinux_companions, manifest;
        bool manifest_yields;
        OptionFiles pseudo, pseudo_data, pseudo_links;
        char *pseudo_default;
        bool pseudo_overrides;

        OptionFiles append_to;
        int64_t append_offset;
        char *append_root;
        bool append_renames, streamed;

        OptionStrings action;
        OptionFiles action_socket;

        bool verity, ddi, sha256;
        char *architecture, *root_hash;
        OptionFiles sign_key, sign_cert;
        OptionFiles companions[3]; /* of the input, by CompanionKind */

        /* What recipes ask for. */
        bool keep_unchanged, refuse_empty;

        int64_t offset, erase_block;

        bool tar;
        OptionStrings paths;
        OptionFiles entry_list;
        bool no_owners, keep_existing, keep_going, content_only;
        bool keep_set_id, no_modes, no_times;
        int64_t file_umask;
        char *contents_of;

        OptionFiles put, overlay, replace_image, staged_changes;
        OptionStrings remove;
        int64_t max_size;
        bool image_only, dry_run, check_edit;

        /* What the front ends ask for. */
        int64_t dictionary_size, lc, lp, pb, window_bits;
        bool extreme, inexact_level, compat_layout, record_options, statistics;
        char *strategies, *lzo_algorithm;
        char *uncompressed;
        int64_t uid, gid, image_time;
        char *tar_root;
        bool retarget_symlinks;
        int64_t tar_strip;
} Options;

void options_init(Options *options);
void options_done(Options *options);

/* Sets an option by its name in the table, as a flag would: "block-size" and "1M". A switch takes NULL or
 * a word such as "no". A list grows by one item. A file is opened here and now. Returns -EINVAL for an
 * unknown name or a bad value. */
int options_set(Options *options, const char *name, const char *value, Error *error);

/* Takes the process's umask and $SOURCE_DATE_EPOCH for a job that writes, unless they are set already. */
int options_inherit(Options *options, JobKind kind, Error *error);

/* Refuses options that this kind of job does not take, with -EINVAL. */
int options_check(const Options *options, JobKind kind, Error *error);

/* Refuses, with -EINVAL, paths and combinations that suit no input. The codecs judge their own settings. */
int options_check_values(const Options *options, JobKind kind, Error *error);

bool options_ask_for_seal(const Options *options);

/* Fills in a zeroed filter, which borrows from the options. The caller releases it, even on failure. */
int options_xattr_filter(const Options *options, XattrFilter *ret, Error *error);

/* How many descriptors the options hold. A bus carries only so many in one message. */
size_t options_count_files(const Options *options);

/* One of those, or NULL past the last. */
int *options_descriptor(const Options *options, size_t index);

/* "pack", "unpack", "repack" or "verify". */
const char *job_kind_name(JobKind kind);
