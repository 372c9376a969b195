/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <string.h>

#include "base/escape.h"
#include "sqfsctl/hunks.h"
#include "sqfsctl/patch.h"

#define TEXT_SIZE_MAX MIB(16)
#define SNIFF_SIZE KIB(8)

/* git's name for empty content. Without it, patch(1) takes the removal of an empty file as reversed. */
#define EMPTY_BLOB "e69de29"

typedef enum TextKind {
        TEXT_PLAIN,
        TEXT_TOO_LARGE,
        TEXT_BINARY,
        TEXT_UNREADABLE,
} TextKind;

typedef struct PatchSide {
        unsigned mode; /* 0 if there is neither a file nor a link */
        Buffer text;
} PatchSide;

typedef struct Patch {
        FILE *out;
        bool for_terminal;
        const char *path;
} Patch;

static void side_done(PatchSide *side) {
        array_done(&side->text);
}

/* Set-id bits are left out: nobody expects a patch to grant them. */
static unsigned mode_of(const DiffInput *input) {
        if (input && input->details.inode.type == INODE_FILE)
                return S_IFREG | (input->details.inode.permissions & 0777);
        return input && input->details.target ? S_IFLNK : 0;
}

/* As git sees a file that exists. */
static unsigned plain_mode(unsigned mode) {
        return S_ISREG(mode) ? S_IFREG | (mode & S_IXUSR ? 0755 : 0644) : mode;
}

/* Returns a TextKind or an error. */
static int read_text(DiffInput *input, PatchSide *side, Error *error) {
        Buffer *text = &side->text;

        if (S_ISLNK(side->mode))
                return buffer_append(text, input->details.target, strlen(input->details.target)) < 0
                               ? error_oom(error)
                               : TEXT_PLAIN;

        for (uint64_t size = side->mode ? input->details.inode.size : 0; text->n < size;) {
                size_t n = text->n == 0 ? MIN(size, SNIFF_SIZE) : size - text->n;

                if (text->n > 0 && size > TEXT_SIZE_MAX)
                        return TEXT_TOO_LARGE;
                if (array_reserve(text, n) < 0)
                        return error_oom(error);

                int r = diff_input_read(input, text->n, text->items + text->n, n, error);
                if (r <= 0)
                        return r < 0 ? r : TEXT_UNREADABLE;
                if (memchr(text->items + text->n, 0, n))
                        return TEXT_BINARY;
                text->n += n;
        }
        return TEXT_PLAIN;
}

static bool is_plain_byte(uint8_t byte) {
        return byte >= ' ' && byte < 0x7f && byte != '"' && byte != '\\';
}

/* In the quotes of C, unless it is plain ASCII without a space. */
static void print_file(const Patch *patch, const char *before, const char *prefix, bool exists) {
        bool quoted = false;

        fputs(before, patch->out);
        if (!exists) {
                fputs("/dev/null", patch->out);
                return;
        }

        for (const char *c = patch->path; *c; c++)
                quoted |= *c == ' ' || !is_plain_byte(*c);

        fprintf(patch->out, "%s%s", quoted ? "\"" : "", prefix);
        for (const char *c = patch->path; *c; c++)
                fprintf(patch->out, is_plain_byte(*c) ? "%c" : "\\%03o", (uint8_t) *c);
        fputs(quoted ? "\"" : "", patch->out);
}

/* `text` ends in a NUL, and has no other. */
static void print_for_terminal(FILE *out, const char *text) {
        while (*text) {
                uint32_t character;
                size_t length = utf8_decode(text, &character);

                if (length > 0 &&
                    (character == '\n' || character == '\t' || character_is_printable(character)))
                        text += fwrite(text, length, 1, out) == 1 ? length : strlen(text);
                else
                        fprintf(out, "\\x%02x", (uint8_t) *text++);
        }
}

static void print_header(const Patch *patch, const PatchSide *old, const PatchSide *new) {
        print_file(patch, "diff --git ", "a/", true);
        print_file(patch, " ", "b/", true);
        fputc('\n', patch->out);

        if (!old->mode)
                fprintf(patch->out, "new file mode %06o\n", new->mode);
        else if (!new->mode)
                fprintf(patch->out, "deleted file mode %06o\n%s", plain_mode(old->mode),
                        old->text.n == 0 ? "index " EMPTY_BLOB "..0000000\n" : "");
        else if (plain_mode(old->mode) != plain_mode(new->mode))
                fprintf(patch->out, "old mode %06o\nnew mode %06o\n", plain_mode(old->mode), new->mode);
}

static int print_section(const Patch *patch, const PatchSide *old, const PatchSide *new, Error *error) {
        _cleanup_array_ Buffer hunks = {};

        if (old->text.n == 0 && new->text.n == 0) {
                print_header(patch, old, new);
                return 0;
        }

        int r = hunks_find(&old->text, &new->text, &hunks, error);
        if (r < 0)
                return error_prefix(error, r, "/%s", patch->path);
        if (buffer_append(&hunks, "", 1) < 0)
                return error_oom(error);

        print_header(patch, old, new);
        print_file(patch, "--- ", "a/", old->mode);
        print_file(patch, "\n+++ ", "b/", new->mode);
        fputc('\n', patch->out);
        if (patch->for_terminal)
                print_for_terminal(patch->out, (char *) hunks.items);
        else
                fputs((char *) hunks.items, patch->out);
        return 0;
}

static int print_left_out(const Patch *patch, TextKind kind, const PatchSide *old, const PatchSide *new) {
        print_file(patch, kind == TEXT_BINARY ? "Binary files " : "Files ", "a/", old->mode);
        print_file(patch, " and ", "b/", new->mode);
        fputs(kind == TEXT_BINARY ? " differ\n" : " differ, and are too large to show\n", patch->out);
        return PATCH_LEFT_OUT;
}

int patch_write(FILE *out, bool for_terminal, DiffInput *old, DiffInput *new, bool edited, Error *error) {
        _cleanup_(side_done) PatchSide a = { mode_of(old) }, b = { mode_of(new) };

        if (!a.mode && !b.mode)
                return PATCH_DONE;

        const Patch patch = { out, for_terminal, (a.mode ? old : new)->entry->path };
        if ((a.mode & S_IFMT) == (b.mode & S_IFMT) && !edited)
                return plain_mode(a.mode) == plain_mode(b.mode) ? PATCH_DONE
                                                                : print_section(&patch, &a, &b, error);

        int old_kind = read_text(old, &a, error);
        int new_kind = old_kind < 0 ? old_kind : read_text(new, &b, error);
        if (new_kind < 0)
                return new_kind;

        TextKind kind = MAX(old_kind, new_kind);
        if (kind != TEXT_PLAIN)
                return kind == TEXT_UNREADABLE ? PATCH_DONE : print_left_out(&patch, kind, &a, &b);

        /* A link is removed and made anew, as only those two headers can say that it is one. */
        if (a.mode && b.mode && (S_ISLNK(a.mode) || S_ISLNK(b.mode)))
                return print_section(&patch, &a, &(PatchSide){}, error)
                               ?: print_section(&patch, &(PatchSide){}, &b, error);
        return print_section(&patch, &a, &b, error);
}
