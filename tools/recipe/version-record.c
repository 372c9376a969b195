/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <fcntl.h>
#include <string.h>

#include "base/hex.h"
#include "base/replacement.h"
#include "base/text-file.h"
#include "common/print.h"
#include "recipe/recipe.h"
#include "recipe/version-record.h"

#define RECORD_MAGIC "sqfsd-versions "
#define RECORD_HEADER RECORD_MAGIC "1"

static_assert(IMAGE_FILES == 4, "another column makes a new format of the record");

/* A text that is collected in memory. */
typedef struct PendingText {
        FILE *stream;
        char *text;
        size_t size;
} PendingText;

static int pending_text_open(PendingText *pending, Error *error) {
        pending->stream = open_memstream(&pending->text, &pending->size);
        return pending->stream ? 0 : error_oom(error);
}

static void pending_text_done(PendingText *pending) {
        if (pending->stream)
                (void) fclose(pending->stream);
        free(pending->text);
}

static int pending_text_publish(PendingText *pending, const char *path, Error *error) {
        _cleanup_(host_entry_done) HostEntry entry = HOST_ENTRY_NONE;
        _cleanup_(replacement_done) Replacement file = REPLACEMENT_NONE;
        _cleanup_(report_freep) Report *report = NULL;
        ReplacementSettings settings = { &entry, path, umask(0), .keep_unchanged = true };
        struct stat previous;

        (void) umask(settings.umask);
        if (print_flush(pending->stream, NULL) < 0 || report_new(false, &report) < 0)
                return error_oom(error);

        int r = host_entry_from_path(path, &entry);
        if (r < 0)
                return error_set_errno(error, r, "cannot write %s", path);

        r = replacement_create(&file, &settings, stat(path, &previous) == 0 ? &previous : NULL, error);
        if (r < 0)
                return r;

        r = write_all(file.fd, pending->text, pending->size);
        return r < 0 ? error_set_errno(error, r, "cannot write %s", path)
                     : replacement_publish(&file, report, error);
}

static int directory_length(const VersionRecord *record) {
        return path_last_name(record->pattern) - record->pattern;
}

char *record_hidden_path(const VersionRecord *record, const char *suffix) {
        return format_path("%.*s.%s.sqfsd-%s", directory_length(record), record->pattern,
                           path_last_name(record->pattern), suffix);
}

bool record_file_path(const VersionRecord *record, uint64_t number, unsigned file, char ret[PATH_MAX]) {
        const char *mark = strstr(path_last_name(record->pattern), VERSION_MARK);
        char image[PATH_MAX];

        return snprintf(image, sizeof(image), "%.*s%" PRIu64 "%s", (int) (mark - record->pattern),
                        record->pattern, number, mark + strlen(VERSION_MARK)) < PATH_MAX &&
               image_file_name(image, file, ret);
}

static bool parse_version(char *line, Version *ret) {
        const char *word = strsep(&line, " ");

        if (!*word || word[strspn(word, "0123456789")] || strlen(word) > VERSION_DIGITS_MAX + 1)
                return false;
        *ret = (Version){ .number = strtoull(word, NULL, 10) };

        for (unsigned file = 0; file < IMAGE_FILES; file++) {
                word = strsep(&line, " ") ?: "";
                if (strspn(word, HEX_DIGITS) == SHA256_DIGITS && !word[SHA256_DIGITS])
                        memcpy(ret->sums[file], word, SHA256_DIGITS);
                else if (file == 0 || strcmp(word, "-") != 0)
                        return false;
        }
        return !line;
}

static int parse_record(VersionRecord *record, TextFile *file, Error *error) {
        uint64_t last = 0;
        char *line;

        int r = text_file_next(file, &line, error);
        if (r < 0)
                return r;
        if (r == 0 || strncmp(line, RECORD_MAGIC, strlen(RECORD_MAGIC)) != 0)
                return error_set(error, -EINVAL, "%s is not a record of versions", file->name);
        if (strcmp(line, RECORD_HEADER) != 0)
                return text_file_error(file, error, "the record has format %s, which takes a later sqfsd",
                                       line + strlen(RECORD_MAGIC));

        while ((r = text_file_next(file, &line, error)) > 0) {
                Version version;

                if (!parse_version(line, &version) || version.number <= last)
                        return text_file_error(file, error, "the record of versions is damaged");
                if (array_append(&record->versions, version) < 0)
                        return error_oom(error);
                last = version.number;
        }
        return r;
}

int record_read(VersionRecord *record, Error *error) {
        _cleanup_free_ char *path = record_hidden_path(record, "versions");
        if (!path)
                return error_oom(error);

        _cleanup_close_ int fd = open(path, O_RDONLY | O_NOCTTY | O_CLOEXEC);
        if (fd < 0)
                return errno == ENOENT ? 0 : error_set_errno(error, -errno, "cannot open %s", path);

        _cleanup_(text_file_done) TextFile file = { .fd = fd, .name = path };
        return parse_record(record, &file, error);
}

int record_write(const VersionRecord *record, Error *error) {
        _cleanup_free_ char *path = record_hidden_path(record, "versions");
        _cleanup_(pending_text_done) PendingText pending = {};

        int r = path ? pending_text_open(&pending, error) : error_oom(error);
        if (r < 0)
                return r;

        fputs(RECORD_HEADER "\n", pending.stream);
        for (size_t i = 0; i < record->versions.n; i++) {
                const Version *version = &record->versions.items[i];

                fprintf(pending.stream, "%" PRIu64, version->number);
                for (unsigned file = 0; file < IMAGE_FILES; file++)
                        fprintf(pending.stream, " %s", *version->sums[file] ? version->sums[file] : "-");
                fputc('\n', pending.stream);
        }
        return pending_text_publish(&pending, path, error);
}

/* The only version that could have a file of this name is the one whose number stands in the mark's place.
 * The pattern may go on with digits, so each length is tried. */
static bool record_has_name(const VersionRecord *record, const char *name) {
        const char *pattern = path_last_name(record->pattern);
        size_t prefix = strstr(pattern, VERSION_MARK) - pattern;
        char path[PATH_MAX];
        uint64_t number = 0;

        if (strncmp(name, pattern, prefix) != 0)
                return false;

        for (const char *digit = name + prefix; *digit >= '0' && *digit <= '9'; digit++) {
                number = number * 10 + (*digit - '0');

                for (size_t i = 0; i < record->versions.n; i++)
                        for (unsigned file = 0; file < IMAGE_FILES; file++)
                                if (record->versions.items[i].number == number &&
                                    *record->versions.items[i].sums[file] &&
                                    record_file_path(record, number, file, path) &&
                                    strcmp(path_last_name(path), name) == 0)
                                        return true;
        }
        return false;
}

static int copy_other_sums(const VersionRecord *record, const char *path, FILE *stream, Error *error) {
        _cleanup_close_ int fd = open(path, O_RDONLY | O_NOCTTY | O_CLOEXEC);
        if (fd < 0)
                return errno == ENOENT ? 0 : error_set_errno(error, -errno, "cannot open %s", path);

        _cleanup_(text_file_done) TextFile file = { .fd = fd, .name = path };
        const size_t name_offset = SHA256_DIGITS + 2;
        char *line;
        int r;

        while ((r = text_file_next(&file, &line, error)) > 0)
                if (strlen(line) <= name_offset || !record_has_name(record, line + name_offset))
                        fprintf(stream, "%s\n", line);
        return r;
}

int record_write_sums(const VersionRecord *record, const VersionRecord *kept, Error *error) {
        _cleanup_free_ char *path = format_path("%.*sSHA256SUMS", directory_length(record), record->pattern);
        _cleanup_(pending_text_done) PendingText pending = {};
        char listed[PATH_MAX];

        int r = path ? pending_text_open(&pending, error) : error_oom(error);
        if (r >= 0)
                r = copy_other_sums(record, path, pending.stream, error);
        if (r < 0)
                return r;

        for (size_t i = 0; i < kept->versions.n; i++) {
                const Version *version = &kept->versions.items[i];

                for (unsigned file = 0; file < IMAGE_FILES; file++)
                        if (*version->sums[file] && record_file_path(kept, version->number, file, listed) &&
                            access(listed, F_OK) == 0)
                                fprintf(pending.stream, "%s  %s\n", version->sums[file],
                                        path_last_name(listed));
        }
        return pending_text_publish(&pending, path, error);
}
