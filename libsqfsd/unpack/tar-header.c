/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <stdio.h>
#include <string.h>
#include <tar.h>

#include "unpack/tar-header.h"

#define TYPE_PAX 'x'
#define TYPE_LONG_NAME 'L'
#define TYPE_LONG_TARGET 'K'

typedef struct Header {
        char name[100], mode[8], uid[8], gid[8], size[12], mtime[12], checksum[8];
        char type;
        char target[100], magic[6], version[2], user[32], group[32], major[8], minor[8], prefix[155],
                unused[12];
} Header;

static_assert(sizeof(Header) == TAR_BLOCK, "fixed by the format");

/* Returns false, and writes zero, if the number is too large for the field. */
static bool put_octal(char *field, size_t size, uint64_t value) {
        bool fits = value >> 3 * (size - 1) == 0;

        for (size_t i = size - 1; i > 0; i--, value >>= 3)
                field[i - 1] = fits ? '0' + (value & 7) : '0';
        return fits;
}

#define PUT_OCTAL(field, value) put_octal(field, sizeof(field), value)

/* Returns false if the text had to be cut. */
static bool put_text(char *field, size_t size, const char *text) {
        size_t length = strlen(text);

        mempcpy(field, text, MIN(length, size));
        return length <= size;
}

#define PUT_TEXT(field, text) put_text(field, sizeof(field), text)

static int add_header(Buffer *out, Header *header) {
        unsigned sum = 0;

        PUT_TEXT(header->magic, TMAGIC);
        PUT_TEXT(header->version, TVERSION);
        memset(header->checksum, ' ', sizeof(header->checksum));
        for (size_t i = 0; i < sizeof(*header); i++)
                sum += ((const uint8_t *) header)[i];

        put_octal(header->checksum, 7, sum);
        header->checksum[6] = '\0';
        return buffer_append(out, header, sizeof(*header));
}

static int add_extension_header(Buffer *out, char type, size_t size) {
        Header header = { .type = type };

        PUT_TEXT(header.name, type == TYPE_PAX ? "./PaxHeader" : "././@LongLink");
        PUT_OCTAL(header.mode, 0644);
        PUT_OCTAL(header.uid, 0);
        PUT_OCTAL(header.gid, 0);
        PUT_OCTAL(header.size, size);
        PUT_OCTAL(header.mtime, 0);
        return add_header(out, &header);
}

static int add_extension(Buffer *out, char type, const void *bytes, size_t size) {
        static const uint8_t zeros[TAR_BLOCK];

        return add_extension_header(out, type, size) ?: buffer_append(out, bytes, size) ?:
                                                        buffer_append(out, zeros, tar_padding(size));
}

/* "LENGTH KEY=VALUE\n", where the length counts its own digits. */
static int add_record(Buffer *records, const char *key, const void *value, size_t size) {
        size_t length = strlen(" =\n") + strlen(key) + size;
        char digits[24];

        length += snprintf(NULL, 0, "%zu", length + snprintf(NULL, 0, "%zu", length));
        int n = snprintf(digits, sizeof(digits), "%zu ", length);

        if (buffer_append(records, digits, n) < 0 || buffer_append(records, key, strlen(key)) < 0 ||
            buffer_append(records, "=", 1) < 0 || buffer_append(records, value, size) < 0)
                return -ENOMEM;
        return buffer_append(records, "\n", 1);
}

static int add_number_record(Buffer *records, const char *key, uint64_t value) {
        char digits[24];

        return add_record(records, key, digits, snprintf(digits, sizeof(digits), "%" PRIu64, value));
}

/* A key cannot hold '='. GNU tar writes it as %3D, and so must escape what would be read as an escape. */
int tar_add_xattr_record(Buffer *records, const ImageXattr *xattr) {
        char key[sizeof("SCHILY.xattr.") + 3 * sizeof(xattr->name)];
        char *end = stpcpy(key, "SCHILY.xattr.");

        for (const char *c = xattr->name; *c; c++)
                if (*c == '=')
                        end = stpcpy(end, "%3D");
                else if (strncmp(c, "%3D", 3) == 0 || strncmp(c, "%25", 3) == 0)
                        end = stpcpy(end, "%25");
                else
                        *end++ = *c;
        *end = '\0';
        return add_record(records, key, xattr->value, xattr->size);
}

static bool is_ascii(const char *text) {
        for (; *text; text++)
                if (*text & 0x80)
                        return false;
        return true;
}

static int add_sparse_records(Buffer *records, const TarMember *member) {
        if (!is_ascii(member->path) && add_record(records, "hdrcharset", "BINARY", strlen("BINARY")) < 0)
                return -ENOMEM;
        if (add_number_record(records, "GNU.sparse.major", 1) < 0 ||
            add_number_record(records, "GNU.sparse.minor", 0) < 0 ||
            add_record(records, "GNU.sparse.name", member->path, strlen(member->path)) < 0)
                return -ENOMEM;
        return add_number_record(records, "GNU.sparse.realsize", member->inode->size);
}

int tar_add_headers(Buffer *out, const TarMember *member, Buffer *records) {
        static const char types[] = {
                [INODE_DIRECTORY] = DIRTYPE,    [INODE_FILE] = REGTYPE,        [INODE_SYMLINK] = SYMTYPE,
                [INODE_BLOCK_DEVICE] = BLKTYPE, [INODE_CHAR_DEVICE] = CHRTYPE, [INODE_FIFO] = FIFOTYPE,
        };
        const ImageInode *inode = member->inode;
        Header header = { .type = member->hard_link ? LNKTYPE : types[inode->type] };

        PUT_OCTAL(header.mode, inode->permissions);
        PUT_OCTAL(header.mtime, inode->mtime);
        PUT_OCTAL(header.major, inode->device_major);
        PUT_OCTAL(header.minor, inode->device_minor);

        if ((!PUT_OCTAL(header.uid, inode->uid) && add_number_record(records, "uid", inode->uid) < 0) ||
            (!PUT_OCTAL(header.gid, inode->gid) && add_number_record(records, "gid", inode->gid) < 0) ||
            (!PUT_OCTAL(header.size, member->size) &&
             add_number_record(records, "size", member->size) < 0) ||
            (member->sparse && add_sparse_records(records, member) < 0) ||
            (records->n > 0 && add_extension(out, TYPE_PAX, records->items, records->n) < 0))
                return -ENOMEM;

        if (member->target && !PUT_TEXT(header.target, member->target) &&
            add_extension(out, TYPE_LONG_TARGET, member->target, strlen(member->target) + 1) < 0)
                return -ENOMEM;

        /* A reader that knows no sparse files must not put the map under the file's real name. */
        if (!PUT_TEXT(header.name, member->sparse ? "./GNUSparseFile.0/file" : member->path) &&
            add_extension(out, TYPE_LONG_NAME, member->path, strlen(member->path) + 1) < 0)
                return -ENOMEM;
        return add_header(out, &header);
}

int tar_add_cut_mark(Buffer *out) {
        return add_extension_header(out, TYPE_PAX, TAR_BLOCK);
}
