/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <fcntl.h>

#include "base/cleanup.h"
#include "base/parse.h"
#include "base/unit-file.h"
#include "pool/host.h"
#include "pool/pool.h"
#include "settings.h"

/* A generous guess at what a running job opens for itself. */
#define OPEN_FILES_PER_JOB 64

typedef struct Setting {
        const char *key;
        size_t offset;
        uint64_t min, max;
        bool is_size;
} Setting;

static const Setting table[] = {
        { "Workers", offsetof(Settings, workers), 0, WORKERS_MAX },
        { "MemoryBudget", offsetof(Settings, limit.memory), MIB(1), INT64_MAX, .is_size = true },
        { "MemoryBudgetPerUser", offsetof(Settings, user_limit.memory), MIB(1), INT64_MAX, .is_size = true },
        { "MaxJobs", offsetof(Settings, limit.jobs), 1, 16384 },
        { "MaxJobsPerUser", offsetof(Settings, user_limit.jobs), 1, 16384 },
        { "MaxRunningJobs", offsetof(Settings, limit.running), 1, 4096 },
        { "MaxRunningJobsPerUser", offsetof(Settings, user_limit.running), 1, 4096 },
        { "MaxDescriptors", offsetof(Settings, limit.descriptors), 2, 1 << 20 },
        { "MaxDescriptorsPerUser", offsetof(Settings, user_limit.descriptors), 2, 1 << 20 },
        { "IdleExitSec", offsetof(Settings, idle_exit_sec), 0, INT32_MAX },
};

void settings_init(Settings *settings) {
        *settings = (Settings){
                .workers = MIN(pool_default_size(), WORKERS_MAX),
                .limit = { .jobs = 1024, .running = 128, .descriptors = 8192 },
                .user_limit = { .jobs = 512, .running = 96, .descriptors = 4096, .memory = INT64_MAX },
                .idle_exit_sec = 60,
        };
        settings->limit.memory = host_memory_limit() / 2;
}

static int assign(size_t key, const char *value, void *userdata, Error *error) {
        const Setting *setting = &table[key];
        int64_t number;

        if (!*value)
                return 0;

        int r = setting->is_size ? parse_size(value, &number, NULL) : parse_integer(value, &number, NULL);
        if (r < 0 || number < (int64_t) setting->min || number > (int64_t) setting->max)
                return setting->is_size
                               ? error_set(error, -EINVAL, "'%s' is not a size of at least 1M", value)
                               : error_set(error, -EINVAL,
                                           "'%s' is not a number from %" PRIu64 " to %" PRIu64, value,
                                           setting->min, setting->max);

        *(uint64_t *) ((char *) userdata + setting->offset) = number;
        return 0;
}

int settings_load(Settings *settings, const char *path, bool required, Error *error) {
        UnitKey keys[ELEMENTSOF(table)];

        _cleanup_close_ int fd = open(path, O_RDONLY | O_NOCTTY | O_CLOEXEC);
        if (fd < 0)
                return errno == ENOENT && !required ? 0
                                                    : error_set_errno(error, -errno, "cannot open %s", path);

        for (size_t i = 0; i < ELEMENTSOF(table); i++)
                keys[i] = (UnitKey){ .name = table[i].key };
        return unit_file_parse(fd, path, &(UnitSyntax){ "Daemon", keys, ELEMENTSOF(keys), assign }, settings,
                               error);
}

void settings_fit_open_files(Settings *settings, uint64_t open_files) {
        settings->limit.descriptors = MIN(settings->limit.descriptors, open_files / 4);
        settings->limit.running = CLAMP(open_files / 2 / OPEN_FILES_PER_JOB, 1, settings->limit.running);
}
