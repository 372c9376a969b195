/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A file is in the record before it gets its name, and stays there until it is deleted. SHA256SUMS lists it
 * only in between. A version's image is the last of its files to come and the first to go. So after a crash
 * at any point no reader sees half a version, and the next build finds all that there is to clear away. */

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/digest.h"
#include "base/hex.h"
#include "base/listing.h"
#include "recipe/versions.h"

#define READ_SIZE KIB(256)

/* A file that does not exist has an empty sum. */
static int sum_file(const char *path, char ret[SHA256_DIGITS + 1], Error *error) {
        uint8_t sum[DIGEST_SIZE_MAX];
        Digest digest;
        ssize_t n;

        memset(ret, 0, SHA256_DIGITS + 1);
        _cleanup_close_ int fd = open(path, O_RDONLY | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
        if (fd < 0)
                return errno == ENOENT ? 0 : error_set_errno(error, -errno, "cannot open %s", path);

        _cleanup_free_ void *buffer = malloc(READ_SIZE);
        int r = buffer ? digest_init(&digest, DIGEST_SHA256, error) : error_oom(error);
        if (r < 0)
                return r;

        while ((n = read(fd, buffer, READ_SIZE)) > 0)
                digest_add(&digest, buffer, n);
        if (n < 0)
                return error_set_errno(error, -errno, "cannot read %s", path);

        digest_finish(&digest, sum);
        hex_encode(sum, SHA256_DIGITS / 2, ret);
        return 0;
}

static bool has_file(const Versions *versions, uint64_t number, unsigned file) {
        char path[PATH_MAX];

        return record_file_path(&versions->record, number, file, path) && lstat(path, &(struct stat){}) == 0;
}

/* Whether the file is there, and still holds what the record says. */
static bool is_intact(const Versions *versions, const Version *version, unsigned file) {
        char path[PATH_MAX], sum[SHA256_DIGITS + 1];
        struct stat status;

        return record_file_path(&versions->record, version->number, file, path) &&
               lstat(path, &status) == 0 && S_ISREG(status.st_mode) && sum_file(path, sum, NULL) >= 0 &&
               strcmp(sum, version->sums[file]) == 0;
}

static const Version *last_version(const Versions *versions) {
        size_t n = versions->record.versions.n;

        return n > 0 ? &versions->record.versions.items[n - 1] : NULL;
}

/* The number with which the version in a file's name starts, or 0 if the name does not fit the pattern. */
static uint64_t number_in_name(const char *pattern, const char *name) {
        const char *mark = strstr(pattern, VERSION_MARK), *suffix = mark + strlen(VERSION_MARK);
        size_t prefix = mark - pattern, length = strlen(name);
        char digits[VERSION_DIGITS_MAX + 1];

        if (length <= prefix + strlen(suffix) || strncmp(name, pattern, prefix) != 0 ||
            strcmp(name + length - strlen(suffix), suffix) != 0)
                return 0;

        size_t n = MIN(strspn(name + prefix, "0123456789"), length - prefix - strlen(suffix));
        if (n > VERSION_DIGITS_MAX)
                return 0;

        *(char *) mempcpy(digits, name + prefix, n) = 0;
        return strtoull(digits, NULL, 10);
}

static bool number_is_taken(const Versions *versions, uint64_t number) {
        for (unsigned file = 0; file < IMAGE_FILES; file++)
                if (has_file(versions, number, file))
                        return true;
        return false;
}

/* Readers take the highest number, so ours must also pass those of files that others have put there. */
static int choose_next(Versions *versions, Error *error) {
        _cleanup_(closedirp) DIR *listing = listing_open(versions->dirfd);
        uint64_t highest = last_version(versions) ? last_version(versions)->number : 0;

        for (const char *name; listing && (name = listing_next(listing));) {
                uint64_t number = number_in_name(path_last_name(versions->record.pattern), name);
                highest = MAX(highest, number);
        }
        if (errno != 0)
                return error_set_errno(error, -errno, "cannot list the versions of %s",
                                       versions->record.pattern);

        versions->next = highest + 1;
        while (number_is_taken(versions, versions->next))
                versions->next++;
        return 0;
}

int versions_open(Versions *versions, const Recipe *recipe, Error *error) {
        const char *output = recipe->output;

        versions->record.pattern = output;
        versions->keep = recipe->keep;
        versions->staged = record_hidden_path(&versions->record, "new");

        _cleanup_free_ char *directory =
                format_path("%.*s.", (int) (path_last_name(output) - output), output);
        if (!directory || !versions->staged)
                return error_oom(error);

        versions->dirfd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        if (versions->dirfd < 0)
                return error_set_errno(error, -errno, "cannot open the directory of %s", output);

        /* The whole directory, as recipes may share its SHA256SUMS. Not every file system has such locks. */
        (void) flock(versions->dirfd, LOCK_EX);

        int r = record_read(&versions->record, error);
        return r < 0 ? r : choose_next(versions, error);
}

void versions_done(Versions *versions) {
        array_done(&versions->record.versions);
        free(versions->staged);
        safe_close(versions->dirfd);
}

int versions_list(const Versions *versions, OptionStrings *images, Error *error) {
        char path[PATH_MAX];
        int r = 0;

        for (size_t i = 0; r >= 0 && i < versions->record.versions.n; i++)
                if (record_file_path(&versions->record, versions->record.versions.items[i].number, 0,
                                     path) &&
                    access(path, F_OK) == 0)
                        r = strings_take(images, strdup(path), error);
        return r;
}

uint64_t versions_newest(const Versions *versions) {
        const Version *last = last_version(versions);

        return last && has_file(versions, last->number, 0) ? last->number : 0;
}

void versions_discard_staged(const Versions *versions) {
        char path[PATH_MAX];

        for (unsigned file = 0; file < IMAGE_FILES; file++)
                if (image_file_name(versions->staged, file, path))
                        (void) unlink(path);
}

static bool equals_newest(const Versions *versions, const Version *staged) {
        const Version *last = last_version(versions);

        if (!last || memcmp(last->sums, staged->sums, sizeof(last->sums)) != 0)
                return false;
        for (unsigned file = 0; file < IMAGE_FILES; file++)
                if (*last->sums[file] && !is_intact(versions, last, file))
                        return false;
        return true;
}

static int sync_directory(const Versions *versions, Error *error) {
        if (fsync(versions->dirfd) < 0 && errno != EINVAL)
                return error_set_errno(error, -errno, "cannot sync the directory of %s",
                                       versions->record.pattern);
        return 0;
}

static int name_file(const Versions *versions, unsigned file, Error *error) {
        char from[PATH_MAX], to[PATH_MAX];

        if (!image_file_name(versions->staged, file, from) ||
            !record_file_path(&versions->record, versions->next, file, to))
                return error_set_errno(error, -ENAMETOOLONG, "%s", versions->record.pattern);

        if (renameat2(AT_FDCWD, from, AT_FDCWD, to, RENAME_NOREPLACE) < 0 &&
            (errno != EINVAL || rename(from, to) < 0))
                return error_set_errno(error, -errno, "cannot create %s", to);
        return sync_directory(versions, error);
}

int versions_publish(Versions *versions, Error *error) {
        Version version = { .number = versions->next };
        char path[PATH_MAX];
        int r = 0;

        for (unsigned file = 0; r >= 0 && file < IMAGE_FILES; file++)
                if (image_file_name(versions->staged, file, path))
                        r = sum_file(path, version.sums[file], error);
        if (r < 0)
                return r;
        if (!*version.sums[0])
                return error_set(error, -ENOENT, "%s has vanished", versions->staged);
        if (equals_newest(versions, &version))
                return 0;

        if (array_append(&versions->record.versions, version) < 0)
                return error_oom(error);

        r = record_write(&versions->record, error);
        for (unsigned file = IMAGE_FILES; r >= 0 && file-- > 0;)
                if (*version.sums[file])
                        r = name_file(versions, file, error);
        return r < 0 ? r : 1;
}

/* Sorts the record's versions into the `keep` newest that exist, and the rest. */
static int divide(const Versions *versions, size_t keep, VersionRecord *kept, VersionRecord *old) {
        const VersionRecord *record = &versions->record;
        size_t first = record->versions.n;

        while (first > 0 && keep > 0)
                keep -= has_file(versions, record->versions.items[--first].number, 0);

        for (size_t i = 0; i < record->versions.n; i++) {
                const Version *version = &record->versions.items[i];
                VersionRecord *to = i >= first && has_file(versions, version->number, 0) ? kept : old;

                if (array_append(&to->versions, *version) < 0)
                        return -ENOMEM;
        }
        return 0;
}

/* A version of which someone has changed a file is theirs now, with all its files. */
static bool is_ours(const Versions *versions, const Version *version) {
        for (unsigned file = 0; file < IMAGE_FILES; file++)
                if (*version->sums[file] && has_file(versions, version->number, file) &&
                    !is_intact(versions, version, file))
                        return false;
        return true;
}

static int list_files(const Versions *versions, const Version *version, OptionStrings *paths, Error *error) {
        char path[PATH_MAX];
        int r = 0;

        for (unsigned file = 0; r >= 0 && file < IMAGE_FILES; file++)
                if (*version->sums[file] && has_file(versions, version->number, file) &&
                    record_file_path(&versions->record, version->number, file, path))
                        r = strings_take(paths, strdup(path), error);
        return r;
}

static int delete_version(const Versions *versions,
                          const Version *version,
                          Command *command,
                          OptionStrings *deleted,
                          Error *error) {
        size_t first = deleted->n;
        char path[PATH_MAX];

        if (!is_ours(versions, version)) {
                if (record_file_path(&versions->record, version->number, 0, path))
                        command_warn(command, "changed-version",
                                     "an old version is not deleted, as it was changed after its build",
                                     path, 1);
                return 0;
        }

        int r = list_files(versions, version, deleted, error);
        for (size_t i = first; r >= 0 && i < deleted->n; i++)
                if (unlink(deleted->items[i]) < 0 && errno != ENOENT)
                        r = error_set_errno(error, -errno, "cannot delete %s", deleted->items[i]);
        return r < 0 ? r : sync_directory(versions, error);
}

static void record_done(VersionRecord *record) {
        array_done(&record->versions);
}

int versions_prune(Versions *versions, Command *command, OptionStrings *deleted, Error *error) {
        _cleanup_(record_done) VersionRecord kept = { .pattern = versions->record.pattern }, old = {};

        if (divide(versions, versions->keep, &kept, &old) < 0)
                return error_oom(error);

        int r = record_write_sums(&versions->record, &kept, error);
        for (size_t i = 0; r >= 0 && i < old.versions.n; i++)
                r = delete_version(versions, &old.versions.items[i], command, deleted, error);
        return r < 0 || old.versions.n == 0 ? r : record_write(&kept, error);
}

int versions_plan_prune(const Versions *versions, bool changed, OptionStrings *deleted, Error *error) {
        _cleanup_(record_done) VersionRecord kept = {}, old = {};

        int r = divide(versions, versions->keep - changed, &kept, &old) < 0 ? error_oom(error) : 0;
        for (size_t i = 0; r >= 0 && i < old.versions.n; i++)
                if (is_ours(versions, &old.versions.items[i]))
                        r = list_files(versions, &old.versions.items[i], deleted, error);
        return r;
}
