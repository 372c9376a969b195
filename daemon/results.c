/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A result is a file named after the job's id. It holds strings, each ended by a NUL, with numbers in
 * decimal:
 *
 *     "sqfsd-result-1" kind uid input output bytes-done bytes-total elapsed-usec errno message
 *     n-warnings (kind summary example count)...  n-figures (name value)...  n-details (name text)...
 *
 * Release 1.0.0 ends the file before n-details.
 */

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "log.h"
#include "protocol/protocol.h"
#include "results.h"

#define FORMAT "sqfsd-result-1"
#define RESULT_SIZE_MAX MIB(1)
#define LAST_ID_NAME "last-id"
#define SCRATCH_NAME "incomplete"

typedef struct Decimal {
        char text[sizeof("18446744073709551615")];
} Decimal;

/* Once a field is missing, `damaged` is set and all others read as empty. */
typedef struct ResultReader {
        const char *next, *end;
        bool damaged;
} ResultReader;

static Decimal decimal(uint64_t number) {
        Decimal result;

        (void) snprintf(result.text, sizeof(result.text), "%" PRIu64, number);
        return result;
}

static void put_text(FILE *file, const char *text) {
        (void) fwrite(text, 1, strlen(text) + 1, file);
}

static void put_number(FILE *file, uint64_t number) {
        put_text(file, decimal(number).text);
}

static const char *get_text(ResultReader *reader) {
        const char *nul = memchr(reader->next, '\0', reader->end - reader->next);

        reader->damaged |= !nul;
        return nul ? TAKE_VALUE(reader->next, nul + 1) : "";
}

static uint64_t get_number(ResultReader *reader) {
        return strtoull(get_text(reader), NULL, 10);
}

static void put_status(FILE *file, const JobStatus *status) {
        put_text(file, FORMAT);
        put_text(file, job_kind_name(status->kind));
        put_number(file, status->uid);
        put_text(file, status->input);
        put_text(file, status->output);
        put_number(file, status->bytes_done);
        put_number(file, status->bytes_total);
        put_number(file, status->elapsed_usec);
        put_number(file, -status->error_code);
        put_text(file, status->error_message);

        put_number(file, status->warnings.n);
        for (size_t i = 0; i < status->warnings.n; i++) {
                put_text(file, status->warnings.items[i].kind);
                put_text(file, status->warnings.items[i].summary);
                put_text(file, status->warnings.items[i].example);
                put_number(file, status->warnings.items[i].count);
        }
        put_number(file, status->figures.n);
        for (size_t i = 0; i < status->figures.n; i++) {
                put_text(file, status->figures.items[i].name);
                put_number(file, status->figures.items[i].value);
        }
        put_number(file, status->details.n);
        for (size_t i = 0; i < status->details.n; i++) {
                put_text(file, status->details.items[i].name);
                put_text(file, status->details.items[i].text);
        }
}

static int get_lists(ResultReader *reader, JobStatus *status) {
        int r = 0;

        for (uint64_t n = get_number(reader); r >= 0 && n > 0 && !reader->damaged; n--) {
                Warning warning;
                warning.kind = get_text(reader);
                warning.summary = get_text(reader);
                warning.example = (char *) get_text(reader);
                warning.count = get_number(reader);
                r = job_status_add_warning(status, &warning);
        }
        for (uint64_t n = get_number(reader); r >= 0 && n > 0 && !reader->damaged; n--) {
                Figure figure = { .name = get_text(reader) };
                figure.value = get_number(reader);
                r = job_status_add_figure(status, &figure);
        }
        for (uint64_t n = reader->next < reader->end ? get_number(reader) : 0;
             r >= 0 && n > 0 && !reader->damaged; n--) {
                Detail detail = { .name = get_text(reader) };
                detail.text = (char *) get_text(reader);
                r = job_status_add_detail(status, &detail);
        }
        return reader->damaged ? -EBADMSG : r;
}

static int get_status(ResultReader *reader, JobStatus *status) {
        if (strcmp(get_text(reader), FORMAT) != 0)
                return -EBADMSG;

        int kind = job_kind_from_name(get_text(reader));
        if (kind < 0)
                return -EBADMSG;

        status->kind = kind;
        status->detached = true;
        status->uid = get_number(reader);
        status->input = job_status_keep(status, get_text(reader)) ?: "";
        status->output = job_status_keep(status, get_text(reader)) ?: "";
        status->bytes_done = get_number(reader);
        status->bytes_total = get_number(reader);
        status->elapsed_usec = get_number(reader);

        int code = -(int) (get_number(reader) & INT_MAX);
        job_status_end(status, code, get_text(reader));
        return get_lists(reader, status);
}

static int load_status(int dirfd, const char *name, JobStatus *status) {
        struct stat file;

        _cleanup_close_ int fd = openat(dirfd, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
        if (fd < 0 || fstat(fd, &file) < 0)
                return -errno;
        if (file.st_size == 0 || (uint64_t) file.st_size > RESULT_SIZE_MAX)
                return -EBADMSG;

        _cleanup_free_ char *bytes = malloc(file.st_size);
        if (!bytes)
                return -ENOMEM;

        ssize_t size = read(fd, bytes, file.st_size);
        return size < 0 ? -errno : get_status(&(ResultReader){ bytes, bytes + size }, status);
}

static void load_job(Manager *manager, const char *name) {
        _cleanup_(job_freep) Job *job = NULL;
        uint64_t id = strtoull(name, NULL, 10);

        if (strcmp(name, decimal(id).text) != 0 || job_new(manager, &job) < 0)
                return;
        job->status.id = id;
        manager->last_id = MAX(manager->last_id, id);

        if (load_status(manager->results_fd, name, &job->status) < 0) {
                log_message(LOG_WARNING, "dropping the unreadable result of job %s", name);
                (void) unlinkat(manager->results_fd, name, 0);
        } else if (array_append(&manager->ended, job) >= 0)
                TAKE_PTR(job);
}

static void load_all(Manager *manager) {
        struct dirent **entries;
        Decimal last = {};

        if (readlinkat(manager->results_fd, LAST_ID_NAME, last.text, sizeof(last.text) - 1) > 0)
                manager->last_id = strtoull(last.text, NULL, 10);

        int n = scandirat(manager->results_fd, ".", &entries, NULL, versionsort);
        if (n < 0)
                return;
        for (int i = 0; i < n; i++) {
                load_job(manager, entries[i]->d_name);
                free(entries[i]);
        }
        free(entries);
}

static int open_directory(Scope scope) {
        const char *given = getenv("RUNTIME_DIRECTORY");
        const char *parent = scope == SCOPE_SYSTEM ? "/run" : getenv("XDG_RUNTIME_DIR");
        char path[PATH_MAX];

        if (!given && !parent)
                return -ENOENT;
        if (snprintf(path, sizeof(path), "%s%s", given ?: parent, given ? "" : "/sqfsd") >= PATH_MAX)
                return -ENAMETOOLONG;
        (void) mkdir(path, 0700);

        _cleanup_close_ int top = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        if (top < 0 || (mkdirat(top, "jobs", 0700) < 0 && errno != EEXIST))
                return -errno;

        int fd = openat(top, "jobs", O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
        return fd < 0 ? -errno : fd;
}

void results_open(Manager *manager) {
        manager->results_fd = open_directory(manager->scope);
        if (manager->results_fd >= 0)
                load_all(manager);
        else
                log_message(LOG_WARNING, "results will not outlive this process: no runtime directory: %s",
                            strerrordesc_np(-manager->results_fd));
}

/* Not base/replacement.h: this runs on the bus thread, which must not wait for its syncs and locks, and the
 * directory has one writer and does not outlive a boot. */
static int write_status(int dirfd, const JobStatus *status) {
        (void) unlinkat(dirfd, SCRATCH_NAME, 0);

        _cleanup_close_ int fd = openat(dirfd, SCRATCH_NAME, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
        FILE *file = fd < 0 ? NULL : fdopen(fd, "w");
        if (!file)
                return -errno;
        TAKE_FD(fd);

        put_status(file, status);
        bool failed = ferror(file);
        if (fclose(file) != 0 || failed)
                return -errno;
        return renameat(dirfd, SCRATCH_NAME, dirfd, decimal(status->id).text) < 0 ? -errno : 0;
}

void results_save(const Manager *manager, const JobStatus *status) {
        if (manager->results_fd < 0 || !status->detached)
                return;

        int r = write_status(manager->results_fd, status);
        if (r < 0) {
                /* The file from results_begin() says that the job was lost, which is now untrue. */
                results_remove(manager, status);
                log_message(LOG_WARNING, "cannot keep the result of job %" PRIu64 ": %s", status->id,
                            strerrordesc_np(-r));
        }
}

void results_begin(const Manager *manager, const JobStatus *status) {
        int dirfd = manager->results_fd;
        JobStatus lost = *status;

        if (dirfd < 0)
                return;

        /* The last id is kept as the target of a symbolic link, which one call writes whole. */
        (void) unlinkat(dirfd, SCRATCH_NAME, 0);
        if (symlinkat(decimal(status->id).text, dirfd, SCRATCH_NAME) == 0)
                (void) renameat(dirfd, SCRATCH_NAME, dirfd, LAST_ID_NAME);

        lost.error_code = -EOWNERDEAD;
        lost.error_message = "the daemon died before the job ended";
        results_save(manager, &lost);
}

void results_remove(const Manager *manager, const JobStatus *status) {
        if (manager->results_fd >= 0 && status->detached)
                (void) unlinkat(manager->results_fd, decimal(status->id).text, 0);
}
