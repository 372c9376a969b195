/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <fcntl.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/parse.h"
#include "base/unit-file.h"
#include "pool/host.h"
#include "pool/pool.h"
#include "settings.h"

/* A generous guess at what a running job opens for itself. */
#define OPEN_FILES_PER_JOB 64

#define AT(member) offsetof(Settings, member)

typedef struct Setting {
        const char *key;
        size_t offset;
        int (*parse)(const char *text, int64_t *ret, Error *error);
        int64_t min, max;
} Setting;

void settings_init(Settings *settings) {
        *settings = (Settings){
                .workers = MIN(pool_default_size(), WORKERS_MAX),
                .limit = { .jobs = 1024, .running = 128, .descriptors = 8192 },
                .user_limit = { .jobs = 512, .running = 96, .descriptors = 4096, .memory = INT64_MAX },
                .idle_exit_sec = 60,
        };
        settings->limit.memory = host_memory_limit() / 2;
}

static int parse_seconds(const char *text, int64_t *ret, Error *error) {
        static const struct {
                const char *name;
                int64_t seconds;
        } units[] = { { "", 1 }, { "s", 1 }, { "min", 60 }, { "h", 3600 } };
        size_t n_digits = strspn(text, "0123456789");
        const char *unit = text + n_digits + strspn(text + n_digits, " ");

        for (size_t i = 0; i < ELEMENTSOF(units) && n_digits > 0 && n_digits < 10; i++)
                if (strcmp(unit, units[i].name) == 0) {
                        *ret = strtoll(text, NULL, 10) * units[i].seconds;
                        return 0;
                }
        return error_set(error, -EINVAL, "'%s' is not a time such as 90, 90s, 5min or 2h", text);
}

static const Setting table[] = {
        { "Workers", AT(workers), parse_integer, 0, WORKERS_MAX },
        { "MemoryBudget", AT(limit.memory), parse_size, MIB(1), INT64_MAX },
        { "MemoryBudgetPerUser", AT(user_limit.memory), parse_size, MIB(1), INT64_MAX },
        { "MaxJobs", AT(limit.jobs), parse_integer, 1, 16384 },
        { "MaxJobsPerUser", AT(user_limit.jobs), parse_integer, 1, 16384 },
        { "MaxRunningJobs", AT(limit.running), parse_integer, 1, 4096 },
        { "MaxRunningJobsPerUser", AT(user_limit.running), parse_integer, 1, 4096 },
        { "MaxDescriptors", AT(limit.descriptors), parse_integer, 2, 1 << 20 },
        { "MaxDescriptorsPerUser", AT(user_limit.descriptors), parse_integer, 2, 1 << 20 },
        { "IdleExitSec", AT(idle_exit_sec), parse_seconds, 0, INT32_MAX },
};

static int assign(size_t key, const char *value, void *userdata, Error *error) {
        const Setting *setting = &table[key];
        int64_t number;

        /* As in a unit, an empty value means the default. */
        if (!*value)
                return 0;

        int r = setting->parse(value, &number, error);
        if (r < 0)
                return r;
        if (setting->parse == parse_size && number < setting->min)
                return error_set(error, -EINVAL, "'%s' must be at least 1M", value);
        if (number < setting->min || number > setting->max)
                return error_set(error, -EINVAL, "'%s' must be from %" PRIi64 " to %" PRIi64, value,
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
