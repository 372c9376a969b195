/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Unpacks into a directory. The image is untrusted, the destination may hold old entries, and other users
 * may be watching. The work goes in four passes:
 *
 * 1. Directories, parents first, with mode 0700.
 * 2. Files, symlinks and special files, on several threads and in any order.
 * 3. Hard links, now that their targets exist. A link that cannot be made becomes a copy.
 * 4. The directories' attributes, children first: a new child would change a directory's time, and its final
 *    mode may shut us out.
 *
 * Nothing is written outside the destination, because:
 * - The reader refuses names with a slash, "." and "..", a name that comes twice, and directory loops.
 * - Each call takes one name, relative to an open directory, and follows no symlink (destination.h).
 * - Entries are created exclusively, so an old file or link may be replaced but is never written through.
 *   Two names that the file system takes for the same, as when it ignores case, give a warning.
 *
 * A failure leaves complete entries in place, and removes every file that lacks some of its content. */

#include <fcntl.h>
#include <sys/random.h>

#include "base/descriptors.h"
#include "base/listing.h"
#include "unpack/create.h"
#include "unpack/extract.h"

/* A file whose parts are in several batches, and so are written by several threads. The first thread to
 * arrive creates it, and the one that writes its last bytes completes it. */
typedef struct SharedFile {
        CreatedEntry created;
        uint64_t bytes_left;
        bool failed; /* a part could not be written, and the job goes on */
} SharedFile;

typedef struct DirectorySink {
        ExtractSink sink;
        UnpackDestination destination;
        EntryWriter writers[EXTRACT_THREADS_MAX];

        pthread_mutex_t mutex; /* guards the rest */
        ARRAY(SharedFile) shared;
} DirectorySink;

static int write_content(const EntryWriter *writer, const EntryPart *part, int fd, Error *error) {
        uint64_t end = part->start;
        int r = 0;

        for (size_t i = 0; i < part->n_extents && r == 0; i++) {
                r = pwrite_all(fd, part->extents[i].bytes, part->extents[i].size, part->extents[i].offset);
                end = part->extents[i].offset + part->extents[i].size;
        }

        /* Holes are never written, so one at the end of the file needs the size set. */
        if (r == 0 && end < part->end && part->end == part->entry->inode.size &&
            ftruncate(fd, part->end) < 0)
                r = -errno;
        return r < 0 ? writer_error(writer, part->entry, r, "write", error) : 0;
}

/* With `keep_going`, turns a failure to write one entry into a warning. Damage in the image stays an error.
 */
static int tolerate(const EntryWriter *writer, int result, Error *error) {
        const UnpackDestination *destination = writer->destination;

        if (result >= 0 || !destination->settings.keep_going || destination->report->strict ||
            result == -EBADMSG || result == -ECANCELED || result == -ENOMEM)
                return result;

        report_note(destination->report, "write", "entries could not be written",
                    sqfsd_error_message(error));
        sqfsd_error_done(error);
        return 0;
}

/* The same for an entry that is not there after a failure. */
static int skip_if_failed(const EntryWriter *writer, PlanEntry *entry, int result, Error *error) {
        if (result < 0)
                entry->skipped = true;
        return tolerate(writer, result, error);
}

/* A file that lacks some of its content must not pass for a whole one. */
static void discard_file(EntryWriter *writer, const CreatedEntry *file) {
        if (file->entry->skipped)
                return;

        safe_close(file->fd);
        create_discard(writer, file->entry);
}

static int complete_file(EntryWriter *writer, CreatedEntry *file, Error *error) {
        if (file->fd < 0)
                return 0;

        /* Network file systems report a failed write only on closing. */
        int r = attributes_restore(writer, file, error);
        if (r >= 0 && close(TAKE_FD(file->fd)) < 0)
                r = writer_error(writer, file->entry, -errno, "write", error);
        if (r < 0) {
                discard_file(writer, file);
                return r;
        }

        r = create_commit(writer, file->entry, error);
        writer->destination->n_written += r >= 0;
        return r;
}

static int write_whole_file(EntryWriter *writer, const EntryPart *part, Error *error) {
        CreatedEntry file;

        int r = create_file(writer, part->entry, &file, error);
        if (r < 0 || file.fd < 0)
                return r;

        r = write_content(writer, part, file.fd, error);
        if (r < 0) {
                discard_file(writer, &file);
                return r;
        }
        return complete_file(writer, &file, error);
}

static SharedFile *find_shared(DirectorySink *sink, const PlanEntry *entry) {
        for (size_t i = 0; i < sink->shared.n; i++)
                if (sink->shared.items[i].created.entry == entry)
                        return &sink->shared.items[i];
        return NULL;
}

static int
join_shared(DirectorySink *sink, EntryWriter *writer, PlanEntry *entry, CreatedEntry *ret, Error *error) {
        LOCK_SCOPE(&sink->mutex);

        const SharedFile *file = find_shared(sink, entry);
        if (file) {
                *ret = file->created;
                return 0;
        }
        if (array_reserve(&sink->shared, 1) < 0)
                return error_oom(error);

        *ret = (CreatedEntry){ entry, -EBADF };
        int r = skip_if_failed(writer, entry, create_file(writer, entry, ret, error), error);
        if (r >= 0)
                sink->shared.items[sink->shared.n++] = (SharedFile){ *ret, entry->inode.size };
        return r;
}

/* Returns whether that was the last part, in which case the caller must complete the file, or discard it if
 * `*failed` is set: that goes in for this part, and comes out for any. */
static bool leave_shared(DirectorySink *sink, const EntryPart *part, bool *failed) {
        LOCK_SCOPE(&sink->mutex);

        SharedFile *file = find_shared(sink, part->entry);
        *failed = file->failed = file->failed || *failed;
        file->bytes_left -= part->end - part->start;
        if (file->bytes_left > 0)
                return false;

        *file = sink->shared.items[--sink->shared.n];
        return true;
}

static int write_shared_part(DirectorySink *sink, EntryWriter *writer, const EntryPart *part, Error *error) {
        CreatedEntry file;

        int r = join_shared(sink, writer, part->entry, &file, error);
        if (r < 0)
                return r;

        r = file.fd >= 0 ? write_content(writer, part, file.fd, error) : 0;
        bool failed = r < 0;
        r = tolerate(writer, r, error);
        if (r < 0 || !leave_shared(sink, part, &failed))
                return r;
        if (!failed)
                return skip_if_failed(writer, part->entry, complete_file(writer, &file, error), error);

        discard_file(writer, &file);
        part->entry->skipped = true;
        return 0;
}

static int write_part(DirectorySink *sink, EntryWriter *writer, const EntryPart *part, Error *error) {
        PlanEntry *entry = part->entry;

        if (entry->inode.type != INODE_FILE) {
                int r = skip_if_failed(writer, entry, create_special(writer, entry, error), error);
                sink->destination.n_written += !entry->skipped;
                return r;
        }
        if (part->end - part->start == entry->inode.size)
                return skip_if_failed(writer, entry, write_whole_file(writer, part, error), error);
        return write_shared_part(sink, writer, part, error);
}

static int
write_parts(ExtractSink *base, unsigned thread, const EntryPart *parts, size_t n_parts, Error *error) {
        DirectorySink *sink = CONTAINER_OF(base, DirectorySink, sink);
        int r = 0;

        for (size_t i = 0; i < n_parts && r >= 0; i++)
                r = write_part(sink, &sink->writers[thread], &parts[i], error);
        return r;
}

/* Also collects the entries for the second pass. */
static int make_directories(EntryWriter *writer, PlanEntries *ret_others, Error *error) {
        UnpackDestination *destination = writer->destination;
        const PlanEntries *entries = &destination->plan->entries;
        int r = 0;

        for (size_t i = 1; i < entries->n && r >= 0; i++) {
                PlanEntry *entry = entries->items[i];

                entry->skipped = entry->skipped || entry->parent->skipped;
                if (entry->skipped || entry->original)
                        continue;

                if (entry->inode.type != INODE_DIRECTORY) {
                        r = array_append(ret_others, entry) < 0 ? error_oom(error) : 0;
                } else if ((r = report_check_canceled(destination->report, error)) >= 0) {
                        r = skip_if_failed(writer, entry, create_directory(writer, entry, error), error);
                        destination->n_written += r >= 0 && !entry->skipped;
                }
        }
        return r;
}

/* Makes the hard links that come after `first`, a name that was extracted. It stops at the first link that
 * has to become a copy: the rest may be able to link to that copy, in the next round. */
static int link_later_names(EntryWriter *writer, const PlanEntry *first, PlanEntries *copies, Error *error) {
        const PlanEntry *original = first->skipped ? first->earlier_copy : first;

        for (PlanEntry *entry = first->next_name; entry; entry = entry->next_name) {
                if (entry->skipped)
                        continue;

                int r = report_check_canceled(writer->destination->report, error);
                if (r >= 0)
                        r = skip_if_failed(writer, entry, create_hard_link(writer, entry, original, error),
                                           error);
                if (r < 0)
                        return r;
                if (r > 0) {
                        entry->earlier_copy = original;
                        return array_append(copies, entry) < 0 ? error_oom(error) : 0;
                }
                writer->destination->n_written += !entry->skipped;
        }
        return 0;
}

static int make_hard_links(const Unpack *unpack, DirectorySink *sink, Error *error) {
        const PlanEntries *entries = &unpack->plan->entries;
        _cleanup_array_ PlanEntries copies = {};
        EntryWriter *writer = &sink->writers[0];
        int r = 0;

        for (size_t i = 0; i < entries->n && r >= 0; i++)
                if (!entries->items[i]->original)
                        r = link_later_names(writer, entries->items[i], &copies, error);

        while (r >= 0 && copies.n > 0) {
                _cleanup_array_ PlanEntries round = TAKE_VALUE(copies, (PlanEntries){});

                for (size_t i = 0; i < round.n; i++)
                        round.items[i]->original = NULL;
                r = extract(unpack, &round, &sink->sink, error);
                for (size_t i = 0; i < round.n && r >= 0; i++)
                        r = link_later_names(writer, round.items[i], &copies, error);
        }
        return r;
}

static int complete_directories(EntryWriter *writer, Error *error) {
        const PlanEntries *entries = &writer->destination->plan->entries;

        for (size_t i = entries->n; i > 0; i--) {
                PlanEntry *entry = entries->items[i - 1];

                /* An existing directory that only lies on the way to a chosen path keeps its attributes. */
                if (entry->inode.type != INODE_DIRECTORY || entry->skipped ||
                    (entry->implied && entry->merged))
                        continue;

                int r = report_check_canceled(writer->destination->report, error);
                if (r >= 0)
                        r = writer_open_directory(writer, entry, error);
                if (r >= 0)
                        r = attributes_restore(writer, &(CreatedEntry){ entry, r, MODE_UNKNOWN }, error);
                r = tolerate(writer, r, error);
                if (r < 0)
                        return r;
        }
        return 0;
}

/* An earlier unpack may have left it read-only. It gets the image's mode at the end. */
static void make_root_writable(const UnpackDestination *destination) {
        struct stat status;

        if (!destination->plan->entries.items[0]->implied && fstat(destination->fd, &status) == 0 &&
            (status.st_mode & S_IRWXU) != S_IRWXU)
                (void) fchmod(destination->fd, (status.st_mode & 07777) | S_IRWXU);
}

static int write_tree(const Unpack *unpack, DirectorySink *sink, Error *error) {
        _cleanup_array_ PlanEntries others = {};
        EntryWriter *writer = &sink->writers[0];

        int r = make_directories(writer, &others, error);
        if (r >= 0)
                r = extract(unpack, &others, &sink->sink, error);
        if (r >= 0)
                r = make_hard_links(unpack, sink, error);
        return r < 0 ? r : complete_directories(writer, error);
}

static void directory_sink_done(DirectorySink *sink) {
        for (size_t i = 0; i < sink->shared.n; i++)
                discard_file(&sink->writers[0], &sink->shared.items[i].created);
        array_done(&sink->shared);
        for (size_t i = 0; i < ELEMENTSOF(sink->writers); i++)
                writer_done(&sink->writers[i]);
}

static int refuse_merge(const char *name, Error *error) {
        return error_set(error, -ENOTEMPTY, "%s is not empty; use --force to unpack into it", name);
}

int unpack_require_empty(int fd, const char *name, Error *error) {
        _cleanup_(closedirp) DIR *listing = listing_open(fd);
        if (!listing)
                return error_set_errno(error, -errno, "cannot open %s", name);

        return listing_next(listing) ? refuse_merge(name, error) : 0;
}

/* No old directory is entered, so only the root's children can meet an old entry. */
static int skip_taken_names(const Unpack *unpack, PlanEntry *root, Error *error) {
        int r = 0;

        for (PlanEntry *child = root->first_child; child && r >= 0; child = child->next_sibling) {
                child->skipped = child->name_taken;
                if (child->skipped)
                        r = plan_warn(unpack->report, child, "exists",
                                      "entries were left out because the destination has their name", error);
        }
        return r;
}

int unpack_to_directory(
        const Unpack *unpack, int fd, const char *name, const DestinationSettings *settings, Error *error) {
        _cleanup_error_ Error cause = SQFSD_ERROR_NULL;
        PlanEntry *root = unpack->plan->entries.items[0];

        _cleanup_close_ int root_fd = openat(fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        if (root_fd < 0)
                return error_set_errno(error, -errno, "cannot open %s", name);

        _cleanup_(directory_sink_done) DirectorySink sink = {
                .sink.write = write_parts,
                .destination = { unpack->plan, unpack->report, root_fd, name, *settings },
                .mutex = PTHREAD_MUTEX_INITIALIZER,
        };
        for (size_t i = 0; i < ELEMENTSOF(sink.writers); i++)
                sink.writers[i].destination = &sink.destination;

        /* Without this, temporary names are predictable but still safe: they are created exclusively. */
        if (settings->force)
                (void) !getrandom(&sink.destination.temporary_token, sizeof(uint64_t), GRND_NONBLOCK);

        root->merged = true;
        root->merged_ancestor = root;
        int r = create_mark_taken_names(&sink.writers[0], root, error);
        if (r > 0 && !settings->force)
                r = settings->keep_existing ? skip_taken_names(unpack, root, error)
                                            : refuse_merge(name, error);
        if (r < 0)
                return r;

        make_root_writable(&sink.destination);
        r = write_tree(unpack, &sink, &cause);
        report_add_figure(unpack->report, "entries", sink.destination.n_written + (r >= 0));
        if (r < 0)
                return error_set(error, r,
                                 "%s; %" PRIu64 " of %zu entries had been written to %s, and stay there",
                                 sqfsd_error_message(&cause), sink.destination.n_written,
                                 unpack->plan->entries.n - 1, name);
        return 0;
}
