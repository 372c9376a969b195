/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/sysmacros.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "mount/mount-table.h"

#define MOUNT_TABLE "/proc/self/mountinfo"
#define FUSERMOUNT "fusermount3"

void mount_entry_done(MountEntry *entry) {
        free(entry->point);
        free(entry->image);
        *entry = (MountEntry){};
}

/* realpath() asks the mount about "DIR/" and "DIR/.", which fails if its server is dead. */
static char *resolve(const char *directory) {
        _cleanup_free_ char *copy = strdup(directory);
        if (!copy)
                return NULL;

        for (size_t n = strlen(copy); n > 1 && (copy[n - 1] == '/' || strcmp(copy + n - 2, "/.") == 0);)
                copy[--n] = '\0';
        return realpath(copy, NULL);
}

/* Cuts the next field off a line, and undoes its octal escapes. Past the last, fields are empty. */
static const char *next_field(char **line) {
        char *field = strsep(line, " \n"), *to = field;

        if (!field)
                return "";
        for (const char *from = field; *from; from++, to++)
                if (*from == '\\' && strspn(from + 1, "01234567") >= 3) {
                        *to = (char) ((from[1] - '0') << 6 | (from[2] - '0') << 3 | (from[3] - '0'));
                        from += 3;
                } else
                        *to = *from;
        *to = '\0';
        return field;
}

/* See proc_pid_mountinfo(5). Only a line about `point` changes the entry. */
static int read_line(char *line, const char *point, MountEntry *entry) {
        const char *fields[5];

        for (size_t i = 0; i < ELEMENTSOF(fields); i++)
                fields[i] = next_field(&line);
        if (strcmp(fields[4], point) != 0)
                return 0;
        while (line && strcmp(next_field(&line), "-") != 0)
                ;

        const char *type = next_field(&line), *source = next_field(&line), *options = next_field(&line);
        const char *owner = strstr(options, ",user_id=");
        char *colon;
        unsigned device_major = strtoul(fields[2], &colon, 10);

        mount_entry_done(entry);
        *entry = (MountEntry){
                .point = strdup(point),
                .image = strdup(source),
                .device = makedev(device_major, strtoul(colon + (*colon == ':'), NULL, 10)),
                .owner = owner ? strtoul(owner + strlen(",user_id="), NULL, 10) : 0,
                .is_ours = strcmp(type, "fuse.sqfsd") == 0,
                .is_writable = strncmp(options, "rw", 2) == 0,
        };
        return entry->point && entry->image ? 0 : -ENOMEM;
}

int mount_table_find(const char *directory, MountEntry *ret, Error *error) {
        _cleanup_(mount_entry_done) MountEntry entry = {};
        _cleanup_free_ char *line = NULL, *point = resolve(directory);
        size_t capacity = 0;
        int r = 0;

        if (!point)
                return error_set_errno(error, -errno, "cannot find %s", directory);

        FILE *table = fopen(MOUNT_TABLE, "re");
        if (!table)
                return error_set_errno(error, -errno, "cannot read " MOUNT_TABLE);
        while (r >= 0 && getline(&line, &capacity, table) > 0)
                r = read_line(line, point, &entry);
        (void) fclose(table);

        if (r < 0)
                return error_oom(error);
        if (!entry.point)
                return error_set(error, -EINVAL, "nothing is mounted on %s", directory);

        *ret = TAKE_VALUE(entry, (MountEntry){});
        return 0;
}

static int spawn_fusermount(const char *point, bool lazy, int output_fd, pid_t *ret) {
        const char *words[] = { FUSERMOUNT, lazy ? "-uz" : "-u", "--", point, NULL };
        posix_spawn_file_actions_t actions;

        int r = posix_spawn_file_actions_init(&actions);
        if (r != 0)
                return -r;

        r = posix_spawn_file_actions_adddup2(&actions, output_fd, STDERR_FILENO)
                    ?: posix_spawnp(ret, words[0], &actions, NULL, (char *const *) words, environ);
        (void) posix_spawn_file_actions_destroy(&actions);
        return -r;
}

/* Its exit status does not say why it failed, but its message does, and is never translated. */
static int run_fusermount(const char *point, bool lazy, Error *error) {
        char message[PATH_MAX + 256] = {};
        int ends[2], status = 0;
        pid_t pid = 0;

        if (pipe2(ends, O_CLOEXEC) < 0)
                return error_set_errno(error, -errno, "cannot run " FUSERMOUNT);

        _cleanup_close_ int reader = ends[0];
        int r = spawn_fusermount(point, lazy, ends[1], &pid);
        safe_close(ends[1]);
        if (r < 0)
                return error_set_errno(error, r, "cannot run " FUSERMOUNT);

        /* With SIGCHLD ignored there is no status, and only the message tells. */
        bool has_status = waitpid(pid, &status, 0) == pid;
        bool complained = read(reader, message, sizeof(message) - 1) > 0;
        if (has_status ? status == 0 : !complained)
                return 0;
        if (strstr(message, strerrordesc_np(EBUSY)))
                return -EBUSY;
        return error_set(error, -EPERM, "cannot unmount %s: %.*s", point, (int) strcspn(message, "\n"),
                         message);
}

int mount_entry_unmount(const MountEntry *entry, bool lazy, Error *error) {
        int r = umount2(entry->point, UMOUNT_NOFOLLOW | (lazy ? MNT_DETACH : 0)) < 0 ? -errno : 0;

        if (r == -EPERM)
                r = run_fusermount(entry->point, lazy, error);
        if (r == -EBUSY)
                return error_set(error, r,
                                 "%s is busy, and stays mounted: a program has a file or its working "
                                 "directory there",
                                 entry->point);
        return r < 0 ? error_set_errno(error, r, "cannot unmount %s", entry->point) : 0;
}

bool mount_entry_is_in_place(const MountEntry *entry) {
        _cleanup_(mount_entry_done) MountEntry found = {};

        return mount_table_find(entry->point, &found, NULL) >= 0 && found.device == entry->device;
}
