/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <ctype.h>
#include <string.h>

#include "base/limits.h"
#include "options/option-table.h"

#define AT(member) offsetof(Options, member)
#define BUS_ONLY .no_flag = true, .no_recipe = true

static_assert(AT(owner_gid) == AT(owner_uid) + sizeof(int64_t), "OPTION_OWNER is two numbers in a row");

/* clang-format off */
const OptionInfo option_table[] = {
        { "strict", OPTION_SWITCH, AT(strict), FOR_ALL, NULL,
          "Fail on what cannot be stored or restored" },
        { "force", OPTION_SWITCH, AT(force), FOR_ALL, NULL,
          "Replace an existing output", .letter = 'f', .no_recipe = true },

        { "jobs", OPTION_NUMBER, AT(jobs), FOR_JOBS, "N",
          "Use at most N workers; 0 runs serially", .letter = 'j', .max = 1024, .heading = "The job" },
        { "io", OPTION_WORD, AT(io), FOR_JOBS, "MODE",
          "How to read and write", .choices = "auto uring sync" },
        { "idle", OPTION_SWITCH, AT(idle), FOR_JOBS, NULL,
          "Give way to every other job" },
        { "umask", OPTION_NUMBER, AT(umask), FOR_JOBS, "MASK",
          "Mode bits that a new output lacks", .max = 0777, BUS_ONLY },
        { "detach", OPTION_SWITCH, AT(detach), FOR_JOBS, NULL,
          "Outlive the client", BUS_ONLY },
        { "input-name", OPTION_NAME, AT(input_name), FOR_JOBS, "NAME",
          "What messages call the input", BUS_ONLY },
        { "output-name", OPTION_NAME, AT(output_name), FOR_JOBS, "NAME",
          "What messages call the output", BUS_ONLY },

        { "compressor", OPTION_WORD, AT(compressor), FOR_WRITERS, "NAME",
          "The codec", .letter = 'c', .choices = "zstd gzip xz lzma lzo lz4 none", .heading = "Encoding" },
        { "preset", OPTION_WORD, AT(preset), FOR_WRITERS, "NAME",
          "Trade time for size", .choices = "fast default compat high small" },
        { "level", OPTION_NUMBER, AT(level), FOR_WRITERS, "N",
          "The level of the codec's own library", .min = -(1 << 20), .max = 1 << 20 },
        { "block-size", OPTION_SIZE, AT(block_size), FOR_WRITERS, "SIZE",
          "A power of two from 4K to 1M", .letter = 'b', .min = KIB(4), .max = MIB(1), .power_of_two = true },
        { "bcj", OPTION_WORDS, AT(bcj), FOR_WRITERS, "ARCH",
          "Branch filters for xz", .choices = "x86 powerpc ia64 arm armthumb sparc arm64 riscv" },
        { "no-fragments", OPTION_SWITCH, AT(no_fragments), FOR_WRITERS, NULL,
          "Give each small file a block of its own" },
        { "no-tail-packing", OPTION_SWITCH, AT(no_tail_packing), FOR_WRITERS, NULL,
          "Keep the ends of large files out of fragments" },
        { "no-dedup", OPTION_SWITCH, AT(no_dedup), FOR_WRITERS, NULL,
          "Store every copy of equal files" },
        { "no-sparse", OPTION_SWITCH, AT(no_sparse), FOR_PACK | FOR_UNPACK, NULL,
          "Store blocks of zeros like any others", BUS_ONLY },
        { "exportable", OPTION_SWITCH, AT(exportable), FOR_WRITERS, NULL,
          "Add the table that NFS needs" },
        { "no-pad", OPTION_SWITCH, AT(no_pad), FOR_WRITERS, NULL,
          "Do not pad the image to a multiple of 4K" },
        { "pad-to", OPTION_SIZE, AT(pad_to), FOR_PACK, "SIZE",
          "Pad it to a multiple of SIZE instead", .min = KIB(1), .max = GIB(1) },
        { "cache", OPTION_SWITCH, AT(cache), FOR_WRITERS, NULL,
          "Reuse blocks that earlier builds compressed" },
        { "cache-dir", OPTION_DIRECTORY, AT(cache_dir), FOR_WRITERS, "DIR",
          "Use the cache in DIR" },
        { "cache-size", OPTION_SIZE, AT(cache_size), FOR_WRITERS, "SIZE",
          "Set the cache's limit, which stays (4G)", .max = INT64_MAX },

        { "exclude", OPTION_NAMES, AT(exclude), FOR_WRITERS, "GLOB",
          "Leave out what matches", .heading = "The source" },
        { "exclude-from", OPTION_FILES, AT(exclude_from), FOR_WRITERS, "FILE",
          "Leave out what matches a line of FILE" },
        { "exclude-shell", OPTION_NAMES, AT(exclude_shell), FOR_PACK, "GLOB",
          "Leave out what matches by the rules of mksquashfs", BUS_ONLY },
        { "exclude-regex", OPTION_NAMES, AT(exclude_regex), FOR_PACK, "REGEX",
          "The same with a regular expression for each name", BUS_ONLY },
        { "exclude-inode", OPTION_NAMES, AT(exclude_inode), FOR_PACK, "DEVICE:INODE",
          "Leave out a file of the host under all its names", BUS_ONLY },
        { "files-from", OPTION_FILE, AT(files_from), FOR_PACK, "FILE",
          "Pack only the entries that FILE lists" },
        { "file-list", OPTION_FILE, AT(file_list), FOR_PACK, "FILE",
          "The same, each under a path of its own", BUS_ONLY },
        { "members", OPTION_NAMES, AT(members), FOR_PACK, "PATH",
          "Pack only these entries, side by side in the root", BUS_ONLY },
        { "sort", OPTION_FILE, AT(sort), FOR_PACK, "FILE",
          "Store files in the order of FILE's priorities" },
        { "max-depth", OPTION_NUMBER, AT(max_depth), FOR_PACK, "N",
          "Leave out what lies deeper in a directory", .max = INT32_MAX, BUS_ONLY },
        { "one-file-system", OPTION_SWITCH, AT(one_file_system), FOR_WRITERS, NULL,
          "Keep mount points empty" },
        { "omit-mounts", OPTION_WORDS, AT(omit_mounts), FOR_PACK, "KIND",
          "Leave these mount points out", .choices = "files directories", BUS_ONLY },
        { "no-hard-links", OPTION_SWITCH, AT(no_hard_links), FOR_PACK | FOR_UNPACK, NULL,
          "Give each name of a file its own inode" },
        { "read-holes", OPTION_SWITCH, AT(read_holes), FOR_WRITERS, NULL,
          "Read what the file system calls a hole" },
        { "ignore-zeros", OPTION_SWITCH, AT(ignore_zeros), FOR_WRITERS, NULL,
          "Read joined tars, or one with no end marker" },
        { "compat-tar", OPTION_SWITCH, AT(compat_tar), FOR_PACK, NULL,
          "Treat a tar's odd members as sqfstar does", BUS_ONLY },
        { "skip-tar-root", OPTION_SWITCH, AT(skip_tar_root), FOR_PACK, NULL,
          "Pass over a tar's member for the root", BUS_ONLY },
        { "refuse-empty", OPTION_SWITCH, AT(refuse_empty), FOR_PACK, NULL,
          "Fail if the source holds nothing" },

        { "prefix", OPTION_NAME, AT(prefix), FOR_WRITERS, "PATH",
          "Put the source under PATH in the image", .heading = "The tree" },
        { "all-root", OPTION_SWITCH, AT(all_root), FOR_WRITERS, NULL,
          "Make root the owner of everything" },
        { "owner", OPTION_OWNER, AT(owner_uid), FOR_WRITERS, "UID:GID",
          "Set the owner of everything" },
        { "id-offset", OPTION_NUMBER, AT(id_offset), FOR_WRITERS, "N",
          "Add N to every user and group id", .max = UINT32_MAX },
        { "file-mode", OPTION_NAME, AT(file_mode), FOR_WRITERS, "MODE",
          "Change all but directories, as chmod does" },
        { "directory-mode", OPTION_NAME, AT(directory_mode), FOR_WRITERS, "MODE",
          "Change all directories, as chmod does" },
        { "mtime", OPTION_NUMBER, AT(mtime), FOR_WRITERS | FOR_UNPACK, "EPOCH",
          "Set every time, in seconds since 1970", .max = UINT32_MAX },
        { "source-date-epoch", OPTION_NUMBER, AT(source_date_epoch), FOR_WRITERS, "EPOCH",
          "Clamp later times to this one", .max = UINT32_MAX, .no_flag = true },
        { "no-xattrs", OPTION_SWITCH, AT(no_xattrs), FOR_WRITERS | FOR_UNPACK, NULL,
          "Leave out all extended attributes" },
        { "xattrs-exclude", OPTION_NAMES, AT(xattrs_exclude), FOR_WRITERS | FOR_UNPACK, "GLOB",
          "Leave out the extended attributes that match" },
        { "xattrs-exclude-regex", OPTION_NAME, AT(xattrs_exclude_regex), FOR_WRITERS | FOR_UNPACK, "REGEX",
          "The same with a regular expression", BUS_ONLY },
        { "xattrs-include-regex", OPTION_NAME, AT(xattrs_include_regex), FOR_WRITERS | FOR_UNPACK, "REGEX",
          "Leave out the extended attributes that do not match", BUS_ONLY },
        { "xattrs-add", OPTION_NAMES, AT(xattrs_add), FOR_WRITERS, "NAME=VALUE",
          "Give every entry this extended attribute" },
        { "action", OPTION_NAMES, AT(action), FOR_PACK, "RULE",
          "Exclude, change or move what passes tests" },
        { "action-socket", OPTION_FILE, AT(action_socket), FOR_PACK, "SOCKET",
          "Where the client answers for tests on the host", BUS_ONLY },
        { "selinux", OPTION_FILE, AT(selinux), FOR_WRITERS, "FILE",
          "Label entries from a file_contexts file" },
        { "selinux-companions", OPTION_FILES, AT(selinux_companions), FOR_WRITERS, "FILE",
          "Its .homedirs, .local, .subs and .subs_dist", BUS_ONLY },
        { "manifest", OPTION_FILES, AT(manifest), FOR_WRITERS, "FILE",
          "Add and change entries as FILE says" },
        { "manifest-yields", OPTION_SWITCH, AT(manifest_yields), FOR_PACK, NULL,
          "Let the source and the other options win over manifests", BUS_ONLY },
        { "pseudo", OPTION_FILES, AT(pseudo), FOR_PACK, "FILE",
          "Manifests that follow the rules of mksquashfs", BUS_ONLY },
        { "pseudo-data", OPTION_FILES, AT(pseudo_data), FOR_PACK, "FILE",
          "For each of those, the content of its files", BUS_ONLY },
        { "pseudo-links", OPTION_FILE, AT(pseudo_links), FOR_PACK, "DIR",
          "Where their lines of type l start", BUS_ONLY },
        { "pseudo-default", OPTION_NAME, AT(pseudo_default), FOR_PACK, "LINE",
          "Describes the parents that they do not define", BUS_ONLY },
        { "pseudo-overrides", OPTION_SWITCH, AT(pseudo_overrides), FOR_PACK, NULL,
          "Let their modes and owners win over the other options", BUS_ONLY },

        { "offset", OPTION_SIZE, AT(offset), FOR_UNPACK | FOR_REPACK | FOR_VERIFY | FOR_READER, "N",
          "Where the image starts in the file", .max = INT64_MAX, .heading = "Reading" },
        { "erase-block", OPTION_SIZE, AT(erase_block), FOR_REPACK | FOR_VERIFY | FOR_SCAN, "SIZE",
          "The flash's erase block, for overlay markers", .min = KIB(4), .max = MIB(2), .power_of_two = true },
        { "paths", OPTION_NAMES, AT(paths), FOR_UNPACK, "GLOB",
          "Unpack only what matches", .no_flag = true },
        { "contents-of", OPTION_NAME, AT(contents_of), FOR_UNPACK, "PATH",
          "Unpack what this directory holds; other paths count from it", BUS_ONLY },
        { "entry-list", OPTION_FILE, AT(entry_list), FOR_UNPACK, "FILE",
          "Unpack exactly the entries that FILE lists", BUS_ONLY },

        { "put", OPTION_PUTS, AT(put), FOR_REPACK, "HOSTPATH:IMAGEPATH",
          "Add or replace a file", .heading = "Edits" },
        { "remove", OPTION_NAMES, AT(remove), FOR_REPACK, "PATH",
          "Remove an entry and all below it" },
        { "overlay", OPTION_FILES, AT(overlay), FOR_REPACK, "DIR|TAR",
          "Apply a layer, with its whiteouts" },
        { "replace-image", OPTION_FILE, AT(replace_image), FOR_REPACK, "IMAGE",
          "Put a whole new image into the wrapper" },

        { "append-to", OPTION_FILE, AT(append_to), FOR_PACK, "IMAGE",
          "Start from all that IMAGE holds", BUS_ONLY },
        { "append-offset", OPTION_SIZE, AT(append_offset), FOR_PACK, "N",
          "Where that image starts in its file", .max = INT64_MAX, BUS_ONLY },
        { "append-root", OPTION_NAME, AT(append_root), FOR_PACK, "NAME",
          "Make its root a directory of this name", BUS_ONLY },
        { "append-renames", OPTION_SWITCH, AT(append_renames), FOR_PACK, NULL,
          "Give new entries other names than its root has", BUS_ONLY },

        { "keep-unchanged", OPTION_SWITCH, AT(keep_unchanged), FOR_WRITERS, NULL,
          "Leave an output with the same bytes untouched", .no_recipe = true, .heading = "The output" },
        { "tar", OPTION_SWITCH, AT(tar), FOR_UNPACK, NULL,
          "Write a tar to a file, or to - for standard output" },
        { "content-only", OPTION_SWITCH, AT(content_only), FOR_UNPACK, NULL,
          "Of a tar, write only the content of its files", BUS_ONLY },
        { "no-owners", OPTION_SWITCH, AT(no_owners), FOR_UNPACK, NULL,
          "Restore neither owners nor set-id bits" },
        { "keep-set-id", OPTION_SWITCH, AT(keep_set_id), FOR_UNPACK, NULL,
          "Restore set-id bits even so", BUS_ONLY },
        { "no-modes", OPTION_SWITCH, AT(no_modes), FOR_UNPACK, NULL,
          "Give entries plain modes, less the umask", BUS_ONLY },
        { "no-times", OPTION_SWITCH, AT(no_times), FOR_UNPACK, NULL,
          "Leave entries the time at which they are made", BUS_ONLY },
        { "keep-going", OPTION_SWITCH, AT(keep_going), FOR_UNPACK, NULL,
          "Only warn of an entry that cannot be written" },
        { "keep-existing", OPTION_SWITCH, AT(keep_existing), FOR_UNPACK, NULL,
          "Add to a directory only the names that it lacks", BUS_ONLY },
        { "file-umask", OPTION_NUMBER, AT(file_umask), FOR_UNPACK, "MASK",
          "Mode bits that unpacked files lack", .max = 0777, BUS_ONLY },
        { "streamed", OPTION_SWITCH, AT(streamed), FOR_PACK, NULL,
          "Put the superblock at the end, as mksquashfs -stream does", BUS_ONLY },
        { "max-size", OPTION_SIZE, AT(max_size), FOR_REPACK, "SIZE",
          "Refuse a larger result", .max = INT64_MAX },
        { "image-only", OPTION_SWITCH, AT(image_only), FOR_REPACK, NULL,
          "Write the image without its wrapper" },
        { "dry-run", OPTION_SWITCH, AT(dry_run), FOR_REPACK, NULL,
          "Say what would change, and write nothing" },

        /* For the front ends. */
        { "dictionary-size", OPTION_SIZE, AT(dictionary_size), FOR_PACK, "SIZE",
          "The dictionary of xz and lzma", .min = KIB(4), .max = MIB(1), BUS_ONLY },
        { "lc", OPTION_NUMBER, AT(lc), FOR_PACK, "BITS",
          "Literal context bits of xz and lzma", .max = 4, BUS_ONLY },
        { "lp", OPTION_NUMBER, AT(lp), FOR_PACK, "BITS",
          "Literal position bits of xz and lzma", .max = 4, BUS_ONLY },
        { "pb", OPTION_NUMBER, AT(pb), FOR_PACK, "BITS",
          "Position bits of xz and lzma", .max = 4, BUS_ONLY },
        { "extreme", OPTION_SWITCH, AT(extreme), FOR_PACK, NULL,
          "The slower variant of an xz or lzma level", BUS_ONLY },
        { "inexact-level", OPTION_SWITCH, AT(inexact_level), FOR_PACK, NULL,
          "Let the preset's parser stand in for the level", BUS_ONLY },
        { "window-bits", OPTION_NUMBER, AT(window_bits), FOR_PACK, "BITS",
          "The window of gzip", .min = 8, .max = 15, BUS_ONLY },
        { "strategies", OPTION_WORDS, AT(strategies), FOR_PACK, "NAME",
          "zlib's strategies, of which each block takes the best", .choices = "default filtered huffman_only run_length_encoded fixed", BUS_ONLY },
        { "lzo-algorithm", OPTION_WORD, AT(lzo_algorithm), FOR_PACK, "NAME",
          "One of lzo's fast algorithms", .choices = "lzo1x_1 lzo1x_1_11 lzo1x_1_12 lzo1x_1_15", BUS_ONLY },
        { "record-options", OPTION_SWITCH, AT(record_options), FOR_PACK, NULL,
          "Record even the settings that older tools refuse", BUS_ONLY },
        { "statistics", OPTION_SWITCH, AT(statistics), FOR_PACK, NULL,
          "Report the figures of mksquashfs's summary", BUS_ONLY },
        { "compat-layout", OPTION_SWITCH, AT(compat_layout), FOR_PACK, NULL,
          "Lay the data out as mksquashfs does", BUS_ONLY },
        { "uncompressed", OPTION_WORDS, AT(uncompressed), FOR_PACK, "PART",
          "Parts to store raw", .choices = "inodes ids data fragments xattrs", BUS_ONLY },
        { "uid", OPTION_NUMBER, AT(uid), FOR_PACK, "UID",
          "Set the user of everything", .max = UINT32_MAX - 1, BUS_ONLY },
        { "gid", OPTION_NUMBER, AT(gid), FOR_PACK, "GID",
          "Set the group of everything", .max = UINT32_MAX - 1, BUS_ONLY },
        { "root-mode", OPTION_NAME, AT(root.mode), FOR_PACK, "MODE",
          "Change the mode of the root", BUS_ONLY },
        { "root-uid", OPTION_NUMBER, AT(root.uid), FOR_PACK, "UID",
          "The user of the root", .max = UINT32_MAX - 1, BUS_ONLY },
        { "root-gid", OPTION_NUMBER, AT(root.gid), FOR_PACK, "GID",
          "The group of the root", .max = UINT32_MAX - 1, BUS_ONLY },
        { "root-time", OPTION_NUMBER, AT(root.time), FOR_PACK, "EPOCH",
          "The time of the root", .max = UINT32_MAX, BUS_ONLY },
        { "default-mode", OPTION_NAME, AT(defaults.mode), FOR_PACK, "MODE",
          "Change the mode of implicit directories", BUS_ONLY },
        { "default-uid", OPTION_NUMBER, AT(defaults.uid), FOR_PACK, "UID",
          "The user of implicit directories", .max = UINT32_MAX - 1, BUS_ONLY },
        { "default-gid", OPTION_NUMBER, AT(defaults.gid), FOR_PACK, "GID",
          "The group of implicit directories", .max = UINT32_MAX - 1, BUS_ONLY },
        { "default-time", OPTION_NUMBER, AT(defaults.time), FOR_PACK, "EPOCH",
          "The time of implicit directories", .max = UINT32_MAX, BUS_ONLY },
        { "newest-time", OPTION_WORDS, AT(newest_time), FOR_PACK, "ENTRIES",
          "Give these the newest entry's time", .choices = "implicit untimed root all", BUS_ONLY },
        { "image-time", OPTION_NUMBER, AT(image_time), FOR_PACK, "EPOCH",
          "The superblock's time", .max = UINT32_MAX, BUS_ONLY },
        { "tar-root", OPTION_NAME, AT(tar_root), FOR_PACK | FOR_UNPACK, "PATH",
          "What a tar calls the root; / leaves it out", BUS_ONLY },
        { "retarget-symlinks", OPTION_SWITCH, AT(retarget_symlinks), FOR_PACK, NULL,
          "Take that path off the targets of symbolic links too", BUS_ONLY },
        { "tar-strip", OPTION_NUMBER, AT(tar_strip), FOR_UNPACK, "N",
          "Drop the first N names of each path in a tar", .max = LIMIT_DEPTH, BUS_ONLY },
        {},
};
/* clang-format on */

const OptionInfo *option_find(const char *name) {
        for (const OptionInfo *option = option_table; option->name; option++)
                if (strcmp(option->name, name) == 0)
                        return option;
        return NULL;
}

const char *option_recipe_key(const OptionInfo *option, char buffer[OPTION_KEY_MAX]) {
        char *end = buffer;

        /* As systemd spells them. */
        if (option->offset == AT(io))
                return "IO";
        if (option->offset == AT(bcj))
                return "BCJ";
        if (option->offset == AT(selinux))
                return "SELinux";

        assert(strlen(option->name) < OPTION_KEY_MAX);
        for (const char *c = option->name; *c; c++)
                if (*c != '-')
                        *end++ = c == option->name || c[-1] == '-' ? toupper(*c) : *c;
        *end = 0;
        return buffer;
}

bool option_holds_files(const OptionInfo *option) {
        return option->type == OPTION_FILE || option->type == OPTION_DIRECTORY ||
               option->type == OPTION_FILES || option->type == OPTION_PUTS;
}

bool option_is_list(const OptionInfo *option) {
        return option->type == OPTION_NAMES || option->type == OPTION_FILES || option->type == OPTION_PUTS;
}
