/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "base/cleanup.h"
#include "pool/host.h"

#define NO_LIMIT UINT64_MAX

/* Reads one cgroup's limit, given its directory. */
typedef uint64_t (*LimitReader)(const char *directory);

static bool read_text(const char *directory, const char *name, char *text, size_t capacity) {
        char path[PATH_MAX];

        if (snprintf(path, sizeof(path), "%s/%s", directory, name) >= (int) sizeof(path))
                return false;

        _cleanup_close_ int fd = open(path, O_RDONLY | O_CLOEXEC);
        ssize_t size = fd < 0 ? -1 : read(fd, text, capacity - 1);
        if (size < 0)
                return false;
        text[size] = '\0';
        return true;
}

/* "max" and "-1" both mean that there is no limit. */
static uint64_t parse_limit(const char *text) {
        return text[0] >= '0' && text[0] <= '9' ? strtoull(text, NULL, 10) : NO_LIMIT;
}

static uint64_t read_limit(const char *directory, const char *name) {
        char text[64];

        return read_text(directory, name, text, sizeof(text)) ? parse_limit(text) : NO_LIMIT;
}

static uint64_t memory_v1(const char *directory) {
        return read_limit(directory, "memory.limit_in_bytes");
}

static uint64_t memory_v2(const char *directory) {
        uint64_t hard = read_limit(directory, "memory.max"), soft = read_limit(directory, "memory.high");

        return MIN(hard, soft);
}

static uint64_t whole_cpus(uint64_t quota, uint64_t period) {
        return quota == NO_LIMIT || period == NO_LIMIT || period == 0 ? NO_LIMIT
                                                                      : DIV_ROUND_UP(quota, period);
}

static uint64_t cpus_v1(const char *directory) {
        uint64_t quota = read_limit(directory, "cpu.cfs_quota_us");

        return quota == NO_LIMIT ? NO_LIMIT : whole_cpus(quota, read_limit(directory, "cpu.cfs_period_us"));
}

static uint64_t cpus_v2(const char *directory) {
        char text[64];

        const char *space = read_text(directory, "cpu.max", text, sizeof(text)) ? strchr(text, ' ') : NULL;
        return space ? whole_cpus(parse_limit(text), parse_limit(space + 1)) : NO_LIMIT;
}

/* Finds the process's cgroup in lines of "ID:CONTROLLER,CONTROLLER:PATH". Version 2 is the controller "". */
static void find_cgroup(const char *root, const char *controller, char ret[PATH_MAX]) {
        char text[2 * PATH_MAX], *rest = text;

        ret[0] = '\0';
        if (!read_text(root, "proc/self/cgroup", text, sizeof(text)))
                return;

        for (char *line; (line = strsep(&rest, "\n"));) {
                (void) strsep(&line, ":");
                char *controllers = strsep(&line, ":");

                for (const char *name; line && (name = strsep(&controllers, ","));)
                        if (strcmp(name, controller) == 0)
                                (void) snprintf(ret, PATH_MAX, "%s", strcmp(line, "/") == 0 ? "" : line);
        }
}

/* Walks up to the top of the mounted hierarchy. In a container that is the container's own cgroup, whatever
 * /proc says, and the directories on the way are just not there. */
static uint64_t lowest_limit(const char *root, const char *controller, LimitReader read_one) {
        char cgroup[PATH_MAX], directory[2 * PATH_MAX];
        uint64_t lowest = NO_LIMIT;

        find_cgroup(root, controller, cgroup);
        for (;;) {
                (void) snprintf(directory, sizeof(directory), "%s/sys/fs/cgroup/%s%s", root, controller,
                                cgroup);
                uint64_t limit = read_one(directory);
                lowest = MIN(lowest, limit);

                char *slash = strrchr(cgroup, '/');
                if (!slash)
                        return lowest;
                *slash = '\0';
        }
}

uint64_t host_memory_limit_at(const char *root) {
        long pages = sysconf(_SC_PHYS_PAGES);
        uint64_t physical = pages > 0 ? (uint64_t) pages * sysconf(_SC_PAGESIZE) : NO_LIMIT;
        uint64_t v1 = lowest_limit(root, "memory", memory_v1), v2 = lowest_limit(root, "", memory_v2);

        return MIN(physical, MIN(v1, v2));
}

unsigned host_cpu_quota_at(const char *root) {
        uint64_t v1 = lowest_limit(root, "cpu", cpus_v1), v2 = lowest_limit(root, "", cpus_v2);

        return CLAMP(MIN(v1, v2), 1, UINT_MAX);
}

uint64_t host_memory_limit(void) {
        return host_memory_limit_at("");
}

unsigned host_cpu_quota(void) {
        return host_cpu_quota_at("");
}
