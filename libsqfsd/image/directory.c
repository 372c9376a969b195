/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Reads directories. A listing is a series of runs, each a header and up to 256 entries whose inodes are in
 * one metadata block. Entries are sorted by name. A large directory's inode also has an index, which gives
 * the first name and the position of some of the headers, so that a lookup can start near its name.
 *
 * Every name is checked here, and unpacking relies on that to stay inside its destination. */

#include <string.h>

#include "image/internal.h"

int image_directory_begin(Image *image, const ImageInode *directory, DirectoryCursor *ret, Error *error) {
        if (directory->type != INODE_DIRECTORY)
                return error_set(error, -ENOTDIR, "not a directory");

        *ret = (DirectoryCursor){
                .size = MAX(directory->size, DOT_ENTRIES_SIZE) - DOT_ENTRIES_SIZE,
                .at = { image->info.layout.directories + directory->listing_block,
                        directory->listing_offset },
        };
        return 0;
}

static int read_listing(Image *image, DirectoryCursor *cursor, void *buffer, size_t size, Error *error) {
        if (size > cursor->size - cursor->position)
                return error_damaged(error, "the directory's entries run past its size");

        cursor->position += size;
        return metadata_read(image, TABLE_DIRECTORIES, &cursor->at, buffer, size, error);
}

static int read_header(Image *image, DirectoryCursor *cursor, Error *error) {
        const Dialect *dialect = &image->info.dialect;
        uint8_t bytes[RECORD_SIZE_MAX];
        int r;

        cursor->header = cursor->at;
        cursor->header_position = cursor->position;
        r = read_listing(image, cursor, bytes, record_sizes(dialect)->listing_header, error);
        if (r < 0)
                return r;

        ListingHeader header = decode_listing_header(dialect, bytes);
        if (header.n_entries > DIRECTORY_HEADER_ENTRIES)
                return error_damaged(error, "a directory header counts %" PRIu64 " entries, above %d",
                                     header.n_entries, DIRECTORY_HEADER_ENTRIES);

        cursor->header_left = header.n_entries;
        cursor->header_block = header.inode_block;
        cursor->header_number = header.inode_number;
        return 0;
}

/* `previous` is empty before the first name. Requiring names to ascend rules out two entries of one name,
 * such as a symlink out of an unpacked tree and then a file to be written through it. */
static int
check_name(const Image *image, const char *name, size_t size, const char *previous, Error *error) {
        if (strlen(name) != size)
                return error_damaged(error, "the name that starts with \"%s\" holds a NUL byte", name);
        if (memchr(name, '/', size))
                return error_damaged(error, "the name \"%s\" holds a slash", name);
        if (strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
                return error_damaged(error, "an entry is named \"%s\"", name);

        int order = strcmp(name, previous);
        if (order == 0)
                return error_damaged(error, "the name \"%s\" comes twice", name);
        if (order < 0 && image_sorts_names(image))
                return error_damaged(error, "the name \"%s\" is out of order", name);
        return 0;
}

int image_directory_next(Image *image, DirectoryCursor *cursor, Error *error) {
        const Dialect *dialect = &image->info.dialect;
        uint8_t bytes[RECORD_SIZE_MAX];
        char name[LIMIT_NAME + 1];
        int r = 0;

        if (cursor->header_left == 0 && cursor->position == cursor->size)
                return 0;
        if (cursor->header_left == 0)
                r = read_header(image, cursor, error);
        if (r >= 0)
                r = read_listing(image, cursor, bytes, record_sizes(dialect)->listing_entry, error);
        if (r < 0)
                return r;

        ListingEntry stored = decode_listing_entry(dialect, bytes);
        if (stored.name_size > LIMIT_NAME)
                return error_damaged(error, "a name has %" PRIu32 " bytes, above %d", stored.name_size,
                                     LIMIT_NAME);

        r = read_listing(image, cursor, name, stored.name_size, error);
        if (r < 0)
                return r;

        name[stored.name_size] = 0;
        r = check_name(image, name, stored.name_size, cursor->entry.name, error);
        if (r < 0)
                return r;
        if (stored.type < INODE_DIRECTORY || stored.type > INODE_SOCKET)
                return error_damaged(error, "the entry \"%s\" has the unknown type %u", name, stored.type);

        ImageEntry *entry = &cursor->entry;
        entry->reference = (uint64_t) cursor->header_block << 16 | stored.inode_offset;
        entry->number = dialect->major == 2 ? number_from_reference(entry->reference)
                                            : cursor->header_number + stored.number_delta;
        entry->type = stored.type;
        entry->name_size = stored.name_size;
        memcpy(entry->name, name, stored.name_size + 1);
        cursor->header_left--;
        return 1;
}

int image_entry_inode(Image *image, const ImageEntry *entry, ImageInode *ret, Error *error) {
        ImageInode inode;
        int r;

        r = image_inode(image, entry->reference, &inode, error);
        if (r < 0)
                return r;
        if (inode.type != entry->type)
                return error_damaged(error, "the directory entry and the inode differ in type");
        if (inode.number != entry->number)
                return error_damaged(
                        error, "the directory entry names inode %" PRIu32 " but points at inode %" PRIu32,
                        entry->number, inode.number);

        *ret = inode;
        return 0;
}

int directory_index_next(Image *image, IndexCursor *cursor, Error *error) {
        const Dialect *dialect = &image->info.dialect;
        uint8_t bytes[RECORD_SIZE_MAX];
        int r;

        if (cursor->left == 0)
                return 0;
        cursor->left--;

        r = metadata_read(image, TABLE_INODES, &cursor->at, bytes, record_sizes(dialect)->listing_index,
                          error);
        if (r < 0)
                return r;

        cursor->entry = decode_listing_index(dialect, bytes);
        if (cursor->entry.name_size > LIMIT_NAME)
                return error_damaged(error, "a name in the directory's index has more than %d bytes",
                                     LIMIT_NAME);

        r = metadata_read(image, TABLE_INODES, &cursor->at, cursor->name, cursor->entry.name_size, error);
        if (r < 0)
                return r;

        cursor->name[cursor->entry.name_size] = 0;
        return 1;
}

MetadataCursor
directory_index_target(const Image *image, const ImageInode *directory, const ListingIndex *entry) {
        return (MetadataCursor){
                .block = image->info.layout.directories + entry->block,
                .offset = (directory->listing_offset + entry->position) % METADATA_SIZE,
        };
}

/* Starts at the last indexed header that is not past `name`, or without a name not past `position`.
 * Returns the number of index entries that it passed. */
static int begin_near(Image *image,
                      const ImageInode *directory,
                      const char *name,
                      uint32_t position,
                      DirectoryCursor *ret,
                      Error *error) {
        IndexCursor index = INDEX_CURSOR(directory);
        int r;

        r = image_directory_begin(image, directory, ret, error);
        if (r < 0 || !image_sorts_names(image))
                return r;

        while ((r = directory_index_next(image, &index, error)) > 0) {
                if (name ? strcmp(index.name, name) > 0 : index.entry.position > position)
                        break;
                if (index.entry.position >= ret->size)
                        return error_damaged(error, "the directory's index points past its entries");

                ret->position = index.entry.position;
                ret->at = directory_index_target(image, directory, &index.entry);
        }
        return r < 0 ? r : (int) (directory->n_index - index.left);
}

int image_directory_seek(
        Image *image, const ImageInode *directory, uint32_t position, DirectoryCursor *ret, Error *error) {
        int r;

        r = begin_near(image, directory, NULL, position, ret, error);
        while (r >= 0 && ret->position < MIN(position, ret->size))
                r = image_directory_next(image, ret, error);
        return MIN(r, 0);
}

int directory_find(Image *image,
                   const ImageInode *directory,
                   const char *name,
                   uint64_t *n_scanned,
                   ImageInode *ret,
                   Error *error) {
        DirectoryCursor cursor;
        int r;

        r = begin_near(image, directory, name, 0, &cursor, error);
        if (r < 0)
                return r;

        for (*n_scanned += r; (r = image_directory_next(image, &cursor, error)) > 0; ++*n_scanned) {
                int order = strcmp(cursor.entry.name, name);
                if (order == 0)
                        return image_entry_inode(image, &cursor.entry, ret, error) ?: 1;
                if (order > 0 && image_sorts_names(image))
                        return 0;
        }
        return r;
}

int image_find(Image *image, const ImageInode *directory, const char *name, ImageInode *ret, Error *error) {
        return directory_find(image, directory, name, &(uint64_t){ 0 }, ret, error);
}
