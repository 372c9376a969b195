/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <string.h>

#include "base/escape.h"
#include "tree/manifest-format.h"

/* Bytes that a terminal would act on, or that are not UTF-8, become octal escapes. */
static void write_escaped(FILE *stream, const char *text, const char *special) {
        while (*text) {
                uint32_t character;
                size_t length = utf8_decode(text, &character);

                if (length == 0 || !character_is_printable(character)) {
                        fprintf(stream, "\\%03o", (uint8_t) *text++);
                        continue;
                }
                if (strchr(special, *text))
                        fputc('\\', stream);
                fwrite(text, 1, length, stream);
                text += length;
        }
}

/* The slash keeps a name that starts with '#' from being a comment. */
static void write_path(FILE *stream, const char *path) {
        if (*path != '/')
                fputc('/', stream);
        write_escaped(stream, path, " \"\\");
}

static bool needs_quotes(const char *target) {
        if (*target == 0 || strchr(" \"", *target) || strchr(" \\", target[strlen(target) - 1]))
                return true;

        for (size_t length; *target; target += length) {
                uint32_t character;

                length = utf8_decode(target, &character);
                if (length == 0 || !character_is_printable(character))
                        return true;
        }
        return false;
}

static char type_letter(uint32_t mode) {
        switch (mode & S_IFMT) {
        case S_IFDIR:
                return 'D';
        case S_IFLNK:
                return 'S';
        case S_IFBLK:
                return 'B';
        case S_IFCHR:
                return 'C';
        case S_IFREG:
                return 'M';
        default:
                return 'I';
        }
}

void manifest_write_entry(FILE *stream, const char *path, const Inode *inode) {
        uint32_t mode = inode->mode;

        write_path(stream, path);
        fprintf(stream, " %c %" PRIi64 " %" PRIo32 " %" PRIu32 " %" PRIu32, type_letter(mode), inode->mtime,
                mode & ALLPERMS, inode->uid, inode->gid);

        if (S_ISBLK(mode) || S_ISCHR(mode))
                fprintf(stream, " %" PRIu32 " %" PRIu32, inode->device.major, inode->device.minor);
        else if (S_ISFIFO(mode) || S_ISSOCK(mode))
                fputs(S_ISFIFO(mode) ? " f" : " s", stream);
        else if (S_ISLNK(mode) && needs_quotes(inode->target)) {
                fputs(" \"", stream);
                write_escaped(stream, inode->target, "\"\\");
                fputc('"', stream);
        } else if (S_ISLNK(mode))
                fprintf(stream, " %s", inode->target);
        fputc('\n', stream);
}

void manifest_write_empty_file(FILE *stream, const char *path) {
        write_path(stream, path);
        fputs(" R 0 0 0 0 0 0\n", stream);
}

void manifest_write_link(FILE *stream, const char *path, const char *first_path) {
        write_path(stream, path);
        fputs(" L ", stream);
        write_path(stream, first_path);
        fputc('\n', stream);
}

void manifest_write_xattr(FILE *stream, const char *path, const Xattr *xattr) {
        size_t n_plain = 0;

        write_path(stream, path);
        fputs(" x ", stream);
        write_escaped(stream, xattr->name, " \"\\=");

        for (size_t i = 0; i < xattr->size; i++)
                n_plain += xattr->value[i] >= ' ' && xattr->value[i] <= '~';
        bool is_text = n_plain + 1 >= xattr->size;

        fputs(is_text ? "=0t" : "=0x", stream);
        for (size_t i = 0; i < xattr->size; i++) {
                uint8_t byte = xattr->value[i];

                if (!is_text)
                        fprintf(stream, "%02x", byte);
                else if (byte <= ' ' || byte > '~' || byte == '\\')
                        fprintf(stream, "\\%03o", byte);
                else
                        fputc(byte, stream);
        }
        fputc('\n', stream);
}
