/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <grp.h>
#include <pwd.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

#include "common/inspect.h"
#include "compat/unpack/listing.h"

/* The owner, the group and the size share this many columns. */
#define OWNER_AND_SIZE_WIDTH 25

static struct tm split_time(const UnsquashfsListing *listing, time_t seconds) {
        struct tm parts = {};

        (listing->utc ? gmtime_r : localtime_r)(&seconds, &parts);
        return parts;
}

static const char *name_of_id(UnsquashfsListing *listing, uint32_t id, bool is_user) {
        CachedName *cached = (is_user ? listing->users : listing->groups) + id % ELEMENTSOF(listing->users);

        if (cached->known && cached->id == id)
                return cached->text;

        const struct passwd *user = is_user && !listing->numeric ? getpwuid(id) : NULL;
        const struct group *group = !is_user && !listing->numeric ? getgrgid(id) : NULL;

        *cached = (CachedName){ true, id };
        if (user || group)
                snprintf(cached->text, sizeof(cached->text), "%s", user ? user->pw_name : group->gr_name);
        else
                snprintf(cached->text, sizeof(cached->text), "%" PRIu32, id);
        return cached->text;
}

static void print_details(UnsquashfsListing *listing, const ImageInode *inode) {
        const char *user = name_of_id(listing, inode->uid, true),
                   *group = name_of_id(listing, inode->gid, false);
        int width = OWNER_AND_SIZE_WIDTH - (int) (strlen(user) + strlen(group));
        uint32_t mode = image_inode_mode(inode);
        struct tm parts = split_time(listing, listing_time(listing, inode));
        char time[32];

        print_inode_mode(stdout, inode);
        printf(" %s/%s ", user, group);
        if (S_ISCHR(mode) || S_ISBLK(mode))
                printf("%*s%3" PRIu32 ",%3" PRIu32, MAX(width - 7, 0), " ", inode->device_major,
                       inode->device_minor);
        else
                printf("%*" PRIu64, MAX(width, 0), inode->size);

        strftime(time, sizeof(time), listing->seconds ? "%Y-%m-%d %H:%M:%S" : "%Y-%m-%d %H:%M", &parts);
        printf(" %s ", time);
}

/* Programs get a name's own bytes, as from the original. A terminal does not. */
static void print_text(const UnsquashfsListing *listing, const char *text) {
        if (listing->terminal)
                print_name(stdout, text);
        else
                fputs(text, stdout);
}

int listing_print_entry(UnsquashfsListing *listing,
                        const char *path,
                        const ImageInode *inode,
                        Error *error) {
        char target[LIMIT_SYMLINK + 1];
        bool with_target = listing->details && inode->type == INODE_SYMLINK;

        if (listing->concise && inode->type == INODE_DIRECTORY && inode->size > DOT_ENTRIES_SIZE)
                return 0;

        int r = with_target ? image_read_link(listing->image, inode, target, error) : 0;
        if (r < 0)
                return r;

        if (listing->details)
                print_details(listing, inode);
        print_text(listing, listing->top);
        if (*path) {
                putchar('/');
                print_text(listing, path);
        }
        if (with_target) {
                fputs(" -> ", stdout);
                print_text(listing, target);
        }
        putchar('\n');
        return 0;
}

/* `names` has spaces between its words, one for each bit from the lowest up. */
static void print_bits(const char *label, unsigned bits, const char *names) {
        for (const char *separator = label; *names; bits >>= 1) {
                size_t length = strcspn(names, " ");

                if (bits & 1)
                        printf("%s%.*s", TAKE_VALUE(separator, ", "), (int) length, names);
                names += length + !!names[length];
        }
        putchar('\n');
}

static void print_codec_options(const ImageInfo *info) {
        CodecOptions options;

        if (info->options_size == 0 ||
            codec_parse_options(info->codec, info->options, info->options_size, &options, NULL) < 0)
                return;

        switch (info->codec) {
        case CODEC_GZIP:
                printf("\tcompression-level %d\n\twindow-size %u\n", options.level, options.window_bits);
                print_bits("\tStrategies selected: ", options.strategies ?: 1,
                           "default filtered huffman_only run_length_encoded fixed");
                break;
        case CODEC_LZO:
                printf("\talgorithm %s\n", options.algorithm);
                if (strcmp(options.algorithm, "lzo1x_999") == 0)
                        printf("\tcompression level %d\n", options.level);
                break;
        case CODEC_XZ:
                printf("\tDictionary size %" PRIu32 "\n", options.dictionary_size);
                if (options.bcj)
                        print_bits("\tFilters selected: ", options.bcj, option_find("bcj")->choices);
                else
                        puts("\tNo filters specified");
                break;
        case CODEC_LZ4:
                if (options.high_compression)
                        puts("\tHigh Compression option specified (-Xhc)");
                break;
        case CODEC_ZSTD:
                printf("\tcompression-level %d\n", options.level);
                break;
        default:
                break;
        }
}

static const char *compression(uint16_t flags, uint16_t uncompressed) {
        return flags & uncompressed ? "uncompressed" : "compressed";
}

static void print_flags(uint16_t flags, bool old) {
        printf("Filesystem is %sexportable via NFS\n", flags & SUPER_EXPORTABLE ? "" : "not ");
        printf("Inodes are %s\n", compression(flags, SUPER_UNCOMPRESSED_INODES));
        printf("Data is %s\n", compression(flags, SUPER_UNCOMPRESSED_DATA));
        if (!old)
                printf("Uids/Gids (Id table) are %s\n",
                       compression(flags, SUPER_UNCOMPRESSED_INODES | SUPER_UNCOMPRESSED_IDS));

        if (flags & SUPER_NO_FRAGMENTS)
                puts("Fragments are not stored");
        else {
                printf("Fragments are %s\n", compression(flags, SUPER_UNCOMPRESSED_FRAGMENTS));
                printf(old ? "Always-use-fragments option is %sspecified\n"
                           : "Tailends are %spacked into fragments\n",
                       flags & SUPER_TAIL_PACKING ? "" : "not ");
        }

        if (old)
                printf("Check data is %spresent in the filesystem\n",
                       flags & SUPER_CHECK_DATA ? "" : "not ");
        else
                printf("Xattrs are %s\n", flags & SUPER_NO_XATTRS
                                                  ? "not stored"
                                                  : compression(flags, SUPER_UNCOMPRESSED_XATTRS));
        printf("Duplicates are %sremoved\n", flags & SUPER_DEDUPLICATED ? "" : "not ");
}

void listing_print_superblock(const UnsquashfsListing *listing, const char *file_name) {
        const ImageInfo *info = image_info(listing->image);
        const Superblock *super = &info->super;
        struct tm parts = split_time(listing, super->mtime);
        bool old = info->dialect.major < 4;
        char time[32];

        strftime(time, sizeof(time), "%a %b %e %H:%M:%S %Y", &parts);
        printf("Found a valid %sSQUASHFS %u:%u superblock on ",
               info->dialect.big_endian ? "big endian "
               : old                    ? "little endian "
                                        : "",
               info->dialect.major, info->dialect.minor);
        print_text(listing, file_name);
        printf(".\nCreation or last append time %s\n", time);
        printf("Filesystem size %" PRIu64 " bytes (%.2f Kbytes / %.2f Mbytes)\n", super->bytes_used,
               super->bytes_used / 1024.0, super->bytes_used / (1024.0 * 1024.0));
        if (!old)
                printf("Compression %s\n", codec_name(info->codec));
        print_codec_options(info);
        printf("Block size %" PRIu32 "\n", super->block_size);
        print_flags(super->flags, old);

        printf("Number of fragments %" PRIu32 "\nNumber of inodes %" PRIu32 "\n", super->n_fragments,
               super->n_inodes);
        if (old)
                printf("Number of uids %u\nNumber of gids %u\n", info->n_uids, super->n_ids - info->n_uids);
        else
                printf("Number of ids %u\n", super->n_ids);
        if (!old && !(super->flags & SUPER_NO_XATTRS))
                printf("Number of xattr ids %" PRIu32 "\n", info->n_xattr_sets);
}
