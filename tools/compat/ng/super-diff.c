/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <inttypes.h>
#include <stdio.h>

#include "codec/codec.h"
#include "compat/ng/super-diff.h"

/* Prints the heading before the first difference. */
static bool differs(bool *any, uint64_t old, uint64_t new) {
        if (old != new && !TAKE_VALUE(*any, true))
                puts("======== super blocks are different ========");
        return old != new;
}

static void compare_number(bool *any, const char *name, uint64_t old, uint64_t new) {
        if (differs(any, old, new))
                printf("%s: %c%" PRIu64 "\n", name, old < new ? '+' : '-', MAX(old, new) - MIN(old, new));
}

static void compare_location(bool *any, const char *name, uint64_t old, uint64_t new) {
        if (differs(any, old, new))
                printf("Location of %s differs\n", name);
}

static void print_flags(unsigned old, unsigned new) {
        static const struct {
                unsigned bit;
                const char *name;
        } flags[] = {
                { SUPER_UNCOMPRESSED_INODES, "uncompressed inodes" },
                { SUPER_UNCOMPRESSED_DATA, "uncompressed data" },
                { SUPER_UNCOMPRESSED_FRAGMENTS, "uncompressed fragments" },
                { SUPER_NO_FRAGMENTS, "no fragments" },
                { SUPER_TAIL_PACKING, "always fragments" },
                { SUPER_DEDUPLICATED, "no duplicates" },
                { SUPER_EXPORTABLE, "exportable" },
                { SUPER_UNCOMPRESSED_XATTRS, "uncompressed xattrs" },
                { SUPER_NO_XATTRS, "no xattrs" },
                { SUPER_CODEC_OPTIONS, "compressor options" },
                { SUPER_UNCOMPRESSED_IDS, "uncompressed ids" },
        };
        unsigned changed = old ^ new;

        puts("flags:");
        for (size_t i = 0; i < ELEMENTSOF(flags); changed &= ~flags[i++].bit)
                if (changed & flags[i].bit)
                        printf("\t%c%s\n", old & flags[i].bit ? '<' : '>', flags[i].name);
        for (; changed; changed &= changed - 1)
                printf("\t%c additional unknown\n", old & changed & -changed ? '<' : '>');
}

bool super_diff_print(const Superblock *old, const Superblock *new) {
        bool any = false;

        compare_number(&any, "inode count", old->n_inodes, new->n_inodes);
        compare_number(&any, "modification time", old->mtime, new->mtime);
        compare_number(&any, "block size", old->block_size, new->block_size);
        compare_number(&any, "block log", __builtin_ctz(old->block_size), __builtin_ctz(new->block_size));
        compare_number(&any, "fragment table entries", old->n_fragments, new->n_fragments);
        compare_number(&any, "ID table entries", old->n_ids, new->n_ids);
        if (differs(&any, old->codec_id, new->codec_id))
                printf("compressor: %s vs %s\n", codec_name(old->codec_id), codec_name(new->codec_id));
        if (differs(&any, old->flags, new->flags))
                print_flags(old->flags, new->flags);

        compare_number(&any, "total bytes used", old->bytes_used, new->bytes_used);
        compare_location(&any, "root inode", old->root_inode, new->root_inode);
        compare_location(&any, "ID table", old->id_table, new->id_table);
        compare_location(&any, "xattr ID table", old->xattr_table, new->xattr_table);
        compare_location(&any, "inode table", old->inode_table, new->inode_table);
        compare_location(&any, "directory table", old->directory_table, new->directory_table);
        compare_location(&any, "fragment table", old->fragment_table, new->fragment_table);
        compare_location(&any, "export table", old->export_table, new->export_table);
        return any;
}
