/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <stdio.h>
#include <string.h>

#include "base/cleanup.h"
#include "tar/write.h"

#define XATTR_KEY "SCHILY.xattr."

/* Returns false if the text had to be cut. */
static bool put_text(char *field, size_t size, const char *text) {
        size_t length = strlen(text);

        mempcpy(field, text, MIN(length, size));
        return length <= size;
}

#define PUT_TEXT(field, text) put_text(field, sizeof(field), text)

static int add_header(Buffer *out, TarHeader *header) {
        PUT_TEXT(header->magic, TMAGIC);
        PUT_TEXT(header->version, TVERSION);
        tar_header_set_checksum(header);
        return buffer_append(out, header, sizeof(*header));
}

static int add_extension_header(Buffer *out, char type, size_t size) {
        TarHeader header = { .type = type };

        PUT_TEXT(header.name, type == TAR_TYPE_PAX ? "./PaxHeader" : "././@LongLink");
        TAR_PUT_NUMBER(header.mode, 0644);
        TAR_PUT_NUMBER(header.uid, 0);
        TAR_PUT_NUMBER(header.gid, 0);
        TAR_PUT_NUMBER(header.size, size);
        TAR_PUT_NUMBER(header.mtime, 0);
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
int tar_add_xattr_record(Buffer *records, const char *name, const void *value, size_t size) {
        _cleanup_free_ char *key = malloc(sizeof(XATTR_KEY) + strlen("%3D") * strlen(name));
        if (!key)
                return -ENOMEM;

        char *end = stpcpy(key, XATTR_KEY);
        for (const char *c = name; *c; c++)
                if (*c == '=')
                        end = stpcpy(end, "%3D");
                else if (strncmp(c, "%3D", 3) == 0 || strncmp(c, "%25", 3) == 0)
                        end = stpcpy(end, "%25");
                else
                        *end++ = *c;
        *end = '\0';
        return add_record(records, key, value, size);
}

static bool is_ascii(const char *text) {
        for (; *text; text++)
                if (*text & 0x80)
                        return false;
        return true;
}

/* The name must be a pax record here, so it is marked as bytes that are not to be converted. */
static int add_sparse_records(Buffer *records, const TarMember *member) {
        if (!is_ascii(member->path) && add_record(records, "hdrcharset", "BINARY", strlen("BINARY")) < 0)
                return -ENOMEM;
        if (add_number_record(records, "GNU.sparse.major", 1) < 0 ||
            add_number_record(records, "GNU.sparse.minor", 0) < 0 ||
            add_record(records, "GNU.sparse.name", member->path, strlen(member->path)) < 0)
                return -ENOMEM;
        return add_number_record(records, "GNU.sparse.realsize", member->sparse_size);
}

int tar_add_headers(Buffer *out, const TarMember *member, Buffer *records) {
        TarHeader header = { .type = member->type };
        bool sparse = member->sparse_size > 0;

        TAR_PUT_NUMBER(header.mode, member->permissions);
        TAR_PUT_NUMBER(header.mtime, member->mtime);
        TAR_PUT_NUMBER(header.major, member->device_major);
        TAR_PUT_NUMBER(header.minor, member->device_minor);

        if ((!TAR_PUT_NUMBER(header.uid, member->uid) &&
             add_number_record(records, "uid", member->uid) < 0) ||
            (!TAR_PUT_NUMBER(header.gid, member->gid) &&
             add_number_record(records, "gid", member->gid) < 0) ||
            (!TAR_PUT_NUMBER(header.size, member->size) &&
             add_number_record(records, "size", member->size) < 0) ||
            (sparse && add_sparse_records(records, member) < 0) ||
            (records->n > 0 && add_extension(out, TAR_TYPE_PAX, records->items, records->n) < 0))
                return -ENOMEM;

        if (member->target && !PUT_TEXT(header.target, member->target) &&
            add_extension(out, TAR_TYPE_LONG_TARGET, member->target, strlen(member->target) + 1) < 0)
                return -ENOMEM;

        /* A reader that knows no sparse files must not put the map under the file's real name. */
        if (!PUT_TEXT(header.name, sparse ? "./GNUSparseFile.0/file" : member->path) &&
            add_extension(out, TAR_TYPE_LONG_NAME, member->path, strlen(member->path) + 1) < 0)
                return -ENOMEM;
        return add_header(out, &header);
}

int tar_add_truncation_mark(Buffer *out) {
        return add_extension_header(out, TAR_TYPE_PAX, TAR_BLOCK);
}
