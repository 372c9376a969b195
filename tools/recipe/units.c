/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "base/cleanup.h"
#include "recipe/paths.h"
#include "recipe/units.h"

#define SYSTEMD "org.freedesktop.systemd1"
#define SYSTEMD_MANAGER SYSTEMD, "/org/freedesktop/systemd1", SYSTEMD ".Manager"
#define SYSTEMD_UNIT(path) SYSTEMD, path, SYSTEMD ".Unit"

int service_manager_open(ServiceManager *manager, bool system, Error *error) {
        manager->system = system;

        int r = system ? sd_bus_open_system(&manager->bus) : sd_bus_open_user(&manager->bus);
        if (r < 0)
                return error_set_errno(error, r, "cannot reach systemd on the %s bus",
                                       system ? "system" : "user");
        return 0;
}

void service_manager_done(ServiceManager *manager) {
        manager->bus = sd_bus_flush_close_unref(manager->bus);
}

bool unit_is_template(const char *unit) {
        const char *at = strchr(unit, '@');

        return at && at + 1 == strrchr(unit, '.');
}

/* The escapes are those of systemd-escape --path. */
char *unit_for_path(const char *unit, const char *path) {
        if (!unit_is_template(unit))
                return strdup(unit);

        char *name = malloc(strlen(unit) + strlen(path) * strlen("\\xff") + 1);
        if (!name)
                return NULL;

        const char *suffix = strrchr(unit, '.');
        char *end = mempcpy(name, unit, suffix - unit);

        for (const char *c = path + 1; *c; c++)
                if (*c == '/')
                        *end++ = '-';
                else if (isalnum((uint8_t) *c) || *c == ':' || *c == '_' || (*c == '.' && c > path + 1))
                        *end++ = *c;
                else
                        end += sprintf(end, "\\x%02x", (uint8_t) *c);

        memcpy(end, suffix, strlen(suffix) + 1);
        return name;
}

static int refuse_unit(const char *unit, int code, const sd_bus_error *cause, Error *error) {
        return error_set(error, code, "%s: %s", unit, cause->message ?: strerror(-code));
}

int unit_get_state(const ServiceManager *manager, const char *unit, Error *error) {
        _cleanup_(sd_bus_error_free) sd_bus_error cause = SD_BUS_ERROR_NULL;
        _cleanup_(sd_bus_message_unrefp) sd_bus_message *loaded = NULL, *job = NULL;
        _cleanup_free_ char *load_state = NULL, *sub_state = NULL;
        const char *path = NULL;
        uint32_t job_id = 0;

        int r = sd_bus_call_method(manager->bus, SYSTEMD_MANAGER, "LoadUnit", &cause, &loaded, "s", unit);
        if (r >= 0)
                r = sd_bus_message_read(loaded, "o", &path);
        if (r >= 0)
                r = sd_bus_get_property_string(manager->bus, SYSTEMD_UNIT(path), "LoadState", &cause,
                                               &load_state);
        /* The job comes first: one that ends in between has left its result in the state. */
        if (r >= 0)
                r = sd_bus_get_property(manager->bus, SYSTEMD_UNIT(path), "Job", &cause, &job, "(uo)");
        if (r >= 0)
                r = sd_bus_message_read(job, "(uo)", &job_id, NULL);
        if (r >= 0)
                r = sd_bus_get_property_string(manager->bus, SYSTEMD_UNIT(path), "SubState", &cause,
                                               &sub_state);
        if (r < 0)
                return refuse_unit(unit, r, &cause, error);

        if (strcmp(load_state, "loaded") != 0)
                return error_set(error, -ENOENT, "systemd cannot load %s (%s)", unit, load_state);
        if (job_id != 0)
                return UNIT_BUSY;
        if (strcmp(sub_state, "running") == 0)
                return UNIT_RUNNING;
        if (strcmp(sub_state, "exited") == 0)
                return UNIT_EXITED;
        return strcmp(sub_state, "failed") == 0 ? UNIT_FAILED : UNIT_IDLE;
}

int unit_start(const ServiceManager *manager, const char *unit, Error *error) {
        _cleanup_(sd_bus_error_free) sd_bus_error cause = SD_BUS_ERROR_NULL;

        int r = sd_bus_call_method(manager->bus, SYSTEMD_MANAGER, "StartUnit", &cause, NULL, "ss", unit,
                                   "replace");
        return r < 0 ? refuse_unit(unit, r, &cause, error) : 0;
}

/* With Requires=, the unit's job is queued by the time that the call returns. A busy unit needs a job of its
 * own, which can be made only once the present one has ended. */
static int append_start(sd_bus_message *call, const ServiceManager *manager, const char *unit, bool busy) {
        if (!busy)
                return sd_bus_message_append(call, "(sv)", "Requires", "as", 1, unit);

        return sd_bus_message_append(call, "(sv)", "ExecStartPreEx", "a(sasas)", 1, "systemctl", 5,
                                     "systemctl", manager->system ? "--system" : "--user", "start", "--",
                                     unit, 1, "no-env-expand");
}

static int append_witness(sd_bus_message *call, const char *unit, const char *receipt) {
        _cleanup_free_ char *description = format_path("Record that %s has run for a new image", unit);

        if (!description)
                return -ENOMEM;

        /* clang-format off */
        return sd_bus_message_append(call, "(sv)(sv)(sv)(sv)(sv)(sv)",
                "Description", "s", description,
                "Type", "s", "oneshot",
                "DefaultDependencies", "b", false,
                "CollectMode", "s", "inactive-or-failed",
                "After", "as", 1, unit,
                "ExecStartEx", "a(sasas)", 1, "touch", 2, "touch", receipt, 1, "no-env-expand");
        /* clang-format on */
}

int unit_start_witnessed(const ServiceManager *manager,
                         const char *unit,
                         bool busy,
                         const char *witness,
                         const char *receipt,
                         Error *error) {
        _cleanup_(sd_bus_error_free) sd_bus_error cause = SD_BUS_ERROR_NULL;
        _cleanup_(sd_bus_message_unrefp) sd_bus_message *call = NULL;

        int r = sd_bus_message_new_method_call(manager->bus, &call, SYSTEMD_MANAGER, "StartTransientUnit");
        if (r >= 0)
                r = sd_bus_message_append(call, "ss", witness, "replace");
        if (r >= 0)
                r = sd_bus_message_open_container(call, 'a', "(sv)");
        if (r >= 0)
                r = append_witness(call, unit, receipt);
        if (r >= 0)
                r = append_start(call, manager, unit, busy);
        if (r >= 0)
                r = sd_bus_message_close_container(call);
        if (r >= 0)
                r = sd_bus_message_append(call, "a(sa(sv))", 0);
        if (r >= 0)
                r = sd_bus_call(manager->bus, call, 0, &cause, NULL);

        if (sd_bus_error_has_name(&cause, SYSTEMD ".UnitExists"))
                return 0;
        return r < 0 ? refuse_unit(unit, r, &cause, error) : 1;
}
