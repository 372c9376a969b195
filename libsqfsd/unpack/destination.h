/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* The directory that is unpacked into, and each thread's access to it. Every system call names a single
 * component in an open directory and follows no symlink, so neither the image nor what the destination
 * already holds can lead outside it. */

#include <sys/stat.h>

#include "base/lru.h"
#include "base/temporary.h"
#include "unpack/plan.h"

typedef struct DestinationSettings {
        bool force;         /* replace old entries */
        bool keep_existing; /* without `force`: leave out an entry whose name an old one has */
        bool keep_going;    /* leave out an entry that cannot be written */
        bool no_owners;     /* restore neither owners nor set-id bits */
        bool keep_set_id;   /* with `no_owners`: restore those bits after all */
        bool no_times;
        mode_t file_umask; /* bits that regular files lose */
} DestinationSettings;

typedef struct UnpackDestination {
        const UnpackPlan *plan;
        Report *report;
        int fd;
        const char *name; /* for messages */
        DestinationSettings settings;
        uint64_t temporary_token; /* random, so that no image or other job has our temporary names */
        _Atomic uint64_t n_written;
} UnpackDestination;

/* The owner that a new file gets, and the mode bits that survive the umask or a default ACL. They are learnt
 * from one fstat(), and spare most files a chown() and a chmod(). A directory that we made passes on what it
 * inherited (set-group-id, a default ACL), so they hold everywhere below one old directory. */
typedef struct CreationDefaults {
        const PlanEntry *merged_ancestor; /* NULL until a file has been looked at */
        uint32_t uid, gid;
        mode_t bits_tried, bits_granted;
} CreationDefaults;

/* For each thread. A directory that has been closed is opened again from its nearest open ancestor. */
#define OPEN_DIRECTORIES_MAX 6

/* One thread's state. Zeroed but for `destination`, it is ready for use. */
typedef struct EntryWriter {
        UnpackDestination *destination;
        Lru open_directories; /* by the address of the PlanEntry */
        CreationDefaults defaults;
        ImageXattr *xattr; /* scratch */
        char temporary_name[sizeof(".0123456789abcdef-01234567" TEMPORARY_SUFFIX)];
} EntryWriter;

void writer_done(EntryWriter *writer);

/* Returns a descriptor that stays open until the next call. */
int writer_open_directory(EntryWriter *writer, const PlanEntry *directory, Error *error);

/* The name under which an entry is made: its own, or a temporary one while an old entry has that. Valid
 * until the next call. */
const char *writer_working_name(EntryWriter *writer, const PlanEntry *entry);

/* Says "cannot ACTION DESTINATION/PATH" and the cause. */
int writer_error(
        const EntryWriter *writer, const PlanEntry *entry, int code, const char *action, Error *error);

/* Whether a call's result means that this user, or this file system, cannot have such a thing. */
static inline bool is_refusal(int code) {
        return code == -EPERM || code == -EACCES || code == -EINVAL || code == -EOPNOTSUPP ||
               code == -ENOSYS;
}
