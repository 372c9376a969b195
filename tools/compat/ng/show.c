/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <string.h>
#include <time.h>

#include "common/inspect.h"
#include "compat/ng/show.h"
#include "compat/ng/text.h"
#include "image/storage-details.h"

typedef struct ListingWidths {
        int uid, gid, size;
} ListingWidths;

static bool is_device(const ImageInode *inode) {
        return inode->type == INODE_BLOCK_DEVICE || inode->type == INODE_CHAR_DEVICE;
}

static const char *format_size_column(char buffer[FORMAT_MAX], const ImageInode *inode) {
        if (!is_device(inode))
                return ng_format_size(buffer, inode->size);

        snprintf(buffer, FORMAT_MAX, "%" PRIu32 ":%" PRIu32, inode->device_major, inode->device_minor);
        return buffer;
}

static int
measure_row(_unused_ const Subtree *subtree, const WalkEntry *entry, void *userdata, _unused_ Error *error) {
        ListingWidths *widths = userdata;
        char text[FORMAT_MAX];

        widths->uid = MAX(widths->uid, snprintf(text, sizeof(text), "%" PRIu32, entry->inode.uid));
        widths->gid = MAX(widths->gid, snprintf(text, sizeof(text), "%" PRIu32, entry->inode.gid));
        widths->size = MAX(widths->size, (int) strlen(format_size_column(text, &entry->inode)));
        return 0;
}

static int print_row(const Subtree *subtree, const WalkEntry *entry, void *userdata, Error *error) {
        const ListingWidths *widths = userdata;
        const ImageInode *inode = &entry->inode;
        char size[FORMAT_MAX], target[LIMIT_SYMLINK + 1];

        *target = 0;
        int r = inode->type == INODE_SYMLINK ? image_read_link(subtree->image, inode, target, error) : 0;
        if (r < 0)
                return r;

        print_inode_mode(stdout, inode);
        ng_print(" %*" PRIu32 "/%-*" PRIu32 " %*s %s%s%s\n", widths->uid, inode->uid, widths->gid,
                 inode->gid, widths->size, format_size_column(size, inode), entry->name,
                 *target ? " -> " : "", target);
        return 0;
}

int show_listing(const Subtree *subtree, Error *error) {
        ListingWidths widths = {};

        return subtree_visit(subtree, false, measure_row, &widths, error)
                       ?: subtree_visit(subtree, false, print_row, &widths, error);
}

/* The original's test, which is looser than UTF-8: a first byte must have the bytes that it announces, and
 * of the control characters, NUL and those from BEL to CR pass. */
static bool passes_for_text(const uint8_t *bytes, size_t size) {
        unsigned n_announced = 0;

        for (const uint8_t *c = bytes; c < bytes + size; c++)
                if (n_announced > 0) {
                        if ((*c & 0xc0) != 0x80)
                                return false;
                        n_announced--;
                } else if (*c >= 0xc0 && *c < 0xfe)
                        n_announced = __builtin_clz(~((uint32_t) *c << 24)) - 1;
                else if (*c == 0x7f || (*c > 0 && *c < '\a') || (*c > '\r' && *c < ' '))
                        return false;
        return n_announced == 0;
}

int show_xattrs(const Subtree *subtree, Error *error) {
        XattrCursor cursor;
        ImageXattr xattr;

        int r = image_xattrs_begin(subtree->image, &subtree->top, &cursor, error);
        while (r >= 0 && (r = image_xattrs_next(subtree->image, &cursor, &xattr, error)) > 0) {
                if (passes_for_text(xattr.value, xattr.size)) {
                        ng_print("%s=%.*s\n", xattr.name, (int) xattr.size, (const char *) xattr.value);
                        continue;
                }

                ng_print("%s=0x", xattr.name);
                for (size_t i = 0; i < xattr.size; i++)
                        printf("%02X", xattr.value[i]);
                putchar('\n');
        }
        return r;
}

static int show_file(Image *image, const ImageInode *file, Error *error) {
        BlockCursor cursor;
        ImageBlock block;

        printf("Fragment index: 0x%" PRIX32 "\nFragment offset: %" PRIu32 "\nFile size: %" PRIu64 "\n",
               file->fragment, file->fragment_offset, file->size);
        if (file->extended)
                printf("Sparse: %" PRIu64 "\n", file->sparse);
        printf("Blocks start: %" PRIu64 "\nBlock count: %" PRIu32 "\n", file->start, file->n_blocks);

        int r = image_blocks_begin(image, file, 0, &cursor, error);
        for (uint32_t i = 0; r >= 0 && (r = image_blocks_next(image, &cursor, &block, 1, error)) > 0; i++)
                printf("\tBlock #%" PRIu32 " size: %" PRIu32 " (%scompressed)\n", i, WORD_SIZE(block.word),
                       block.word & WORD_UNCOMPRESSED ? "un" : "");
        return r;
}

static int show_directory(Image *image, const ImageInode *directory, Error *error) {
        IndexCursor cursor = INDEX_CURSOR(directory);
        int r;

        printf("Start block: %" PRIu32 "\nOffset: %" PRIu32 "\nListing size: %" PRIu64
               "\nParent inode: %" PRIu32 "\n",
               directory->listing_block, directory->listing_offset, directory->size, directory->parent);
        if (!directory->extended)
                return 0;

        printf("Directory index entries: %" PRIu32 "\n", directory->n_index);
        while ((r = directory_index_next(image, &cursor, error)) > 0) {
                putchar('\t');
                ng_print("'%s' -> block %" PRIu32 ", header offset %" PRIu32 "\n", cursor.name,
                         cursor.entry.block, cursor.entry.position);
        }
        return r;
}

static void show_common_fields(const Subtree *subtree) {
        static const char *const types[] = {
                [INODE_DIRECTORY] = "directory",
                [INODE_FILE] = "file",
                [INODE_SYMLINK] = "symbolic link",
                [INODE_BLOCK_DEVICE] = "block device",
                [INODE_CHAR_DEVICE] = "character device",
                [INODE_FIFO] = "named pipe",
                [INODE_SOCKET] = "socket",
        };
        const ImageInode *inode = &subtree->top;
        char date[sizeof("Thu, 01 Jan 1970 00:00:00 +0000")] = "";
        struct tm parts;

        if (gmtime_r(&(time_t){ inode->mtime }, &parts))
                (void) strftime(date, sizeof(date), "%a, %d %b %Y %T +0000", &parts);

        ng_print("Name: %s\n", subtree->name);
        printf("Inode type: %s%s\n", inode->extended ? "extended " : "", types[inode->type]);
        printf("Inode number: %" PRIu32 "\nAccess: 0%o\n", inode->number, inode->permissions);
        printf("UID: %" PRIu32 " (index = %u)\n", inode->uid, image_id_index(subtree->image, inode->uid));
        printf("GID: %" PRIu32 " (index = %u)\n", inode->gid, image_id_index(subtree->image, inode->gid));
        printf("Last modified: %s (%" PRIu32 ")\n", date, inode->mtime);
        if (inode->extended || inode->type != INODE_FILE)
                printf("Hard link count: %" PRIu32 "\n", inode->n_links);
        if (inode->extended)
                printf("Xattr index: 0x%" PRIX32 "\n", inode->xattrs);
}

int show_inode(const Subtree *subtree, Error *error) {
        const ImageInode *inode = &subtree->top;
        uint32_t major = inode->device_major, minor = inode->device_minor;
        char target[LIMIT_SYMLINK + 1];

        show_common_fields(subtree);
        if (inode->type == INODE_FILE)
                return show_file(subtree->image, inode, error);
        if (inode->type == INODE_DIRECTORY)
                return show_directory(subtree->image, inode, error);
        if (is_device(inode))
                printf("Device number: %" PRIu32 ":%" PRIu32 " (%" PRIu32 ")\n", major, minor,
                       (minor & 0xff) | major << 8 | (minor >> 8) << 20);
        if (inode->type != INODE_SYMLINK)
                return 0;

        int r = image_read_link(subtree->image, inode, target, error);
        if (r >= 0)
                ng_print("Link target: %s\n", target);
        return r;
}

/* Like the original's wherever gensquashfs reads that back. The original leaves a tab unquoted, and never
 * escapes a backslash. */
static void print_quoted_path(const char *path) {
        if (!strpbrk(path, BLANKS "\""))
                return ng_print("%s", path);

        putchar('"');
        while (*path) {
                size_t n = strcspn(path, "\"\\");

                ng_print("%.*s", (int) n, path);
                path += n;
                if (!*path)
                        break;
                if (*path == '"' || strchr("\"\\", path[1]))
                        putchar('\\');
                putchar(*path++);
        }
        putchar('"');
}

static int describe_entry(const Subtree *subtree, const WalkEntry *entry, void *folder, Error *error) {
        static const char *const keywords[] = {
                [INODE_DIRECTORY] = "dir",    [INODE_FILE] = "file",       [INODE_SYMLINK] = "slink",
                [INODE_BLOCK_DEVICE] = "nod", [INODE_CHAR_DEVICE] = "nod", [INODE_FIFO] = "pipe",
                [INODE_SOCKET] = "sock",
        };
        const ImageInode *inode = &entry->inode;
        char target[LIMIT_SYMLINK + 1];

        *target = 0;
        int r = inode->type == INODE_SYMLINK ? image_read_link(subtree->image, inode, target, error) : 0;
        if (r < 0)
                return r;

        /* The rest of such a name would be read as a line of its own, which could name any host file. */
        if (strpbrk(entry->name, "\r\n") || strpbrk(target, "\r\n"))
                return error_set(error, -EINVAL, "a pack file cannot hold a line break");

        printf("%s ", keywords[inode->type]);
        print_quoted_path(entry->path);
        printf(" 0%o %" PRIu32 " %" PRIu32, inode->permissions, inode->uid, inode->gid);
        if (is_device(inode))
                printf(" %c %" PRIu32 " %" PRIu32, inode->type == INODE_BLOCK_DEVICE ? 'b' : 'c',
                       inode->device_major, inode->device_minor);
        else if (inode->type == INODE_SYMLINK)
                ng_print(" %s", target);
        else if (inode->type == INODE_FILE && folder)
                ng_print(" %s/%s", (const char *) folder, entry->path);
        putchar('\n');
        return 0;
}

int show_pack_file(const Subtree *subtree, const char *folder, Error *error) {
        return subtree_visit(subtree, true, describe_entry, (void *) folder, error);
}
