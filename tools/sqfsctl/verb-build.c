/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <string.h>
#include <systemd/sd-bus.h>

#include "common/session.h"
#include "common/summary.h"
#include "common/usage.h"
#include "sqfsctl/recipe.h"

#define SYSTEMD "org.freedesktop.systemd1"
#define SYSTEMD_MANAGER SYSTEMD, "/org/freedesktop/systemd1", SYSTEMD ".Manager"

typedef int (*UnitAction)(sd_bus *bus, const char *unit, Error *error);

static int refuse_unit(const char *unit, int code, const sd_bus_error *cause, Error *error) {
        return error_set(error, code, "%s: %s", unit, cause->message ?: strerror(-code));
}

static int check_unit(sd_bus *bus, const char *unit, Error *error) {
        _cleanup_(sd_bus_error_free) sd_bus_error cause = SD_BUS_ERROR_NULL;
        _cleanup_(sd_bus_message_unrefp) sd_bus_message *reply = NULL;
        _cleanup_free_ char *state = NULL;
        const char *path;

        int r = sd_bus_call_method(bus, SYSTEMD_MANAGER, "LoadUnit", &cause, &reply, "s", unit);
        if (r >= 0)
                r = sd_bus_message_read(reply, "o", &path);
        if (r >= 0)
                r = sd_bus_get_property_string(bus, SYSTEMD, path, SYSTEMD ".Unit", "LoadState", &cause,
                                               &state);
        if (r < 0)
                return refuse_unit(unit, r, &cause, error);
        return strcmp(state, "loaded") == 0
                       ? 0
                       : error_set(error, -ENOENT, "systemd cannot load %s (%s)", unit, state);
}

/* Does not wait for the unit, which may be ordered after the one that we run in. */
static int start_unit(sd_bus *bus, const char *unit, Error *error) {
        _cleanup_(sd_bus_error_free) sd_bus_error cause = SD_BUS_ERROR_NULL;

        int r = sd_bus_call_method(bus, SYSTEMD_MANAGER, "StartUnit", &cause, NULL, "ss", unit, "replace");
        return r < 0 ? refuse_unit(unit, r, &cause, error) : 0;
}

static int for_each_unit(const Recipe *recipe, sqfsd_daemon daemon, UnitAction action, Error *error) {
        _cleanup_(sd_bus_flush_close_unrefp) sd_bus *bus = NULL;
        bool system = daemon == SQFSD_DAEMON_SYSTEM || (daemon != SQFSD_DAEMON_USER && geteuid() == 0);

        if (recipe->on_change.n == 0)
                return 0;

        int r = system ? sd_bus_open_system(&bus) : sd_bus_open_user(&bus);
        if (r < 0)
                return error_set_errno(error, r, "cannot reach systemd on the %s bus",
                                       system ? "system" : "user");

        /* If one unit fails, the others are still tried. */
        for (size_t i = 0; i < recipe->on_change.n; i++) {
                int result = action(bus, recipe->on_change.items[i], error);
                r = r < 0 ? r : result;
        }
        return r;
}

static void report_units(Command *command, const Recipe *recipe, bool changed) {
        size_t n = changed ? recipe->on_change.n : 0;

        if (command->json) {
                json_begin_array(command->json, "started");
                for (size_t i = 0; i < n; i++)
                        json_string(command->json, NULL, recipe->on_change.items[i]);
                json_end(command->json);
        } else if (!command->quiet)
                for (size_t i = 0; i < n; i++)
                        fprintf(command->out, "  started %s\n", recipe->on_change.items[i]);
}

static int load(Command *command, sqfsd_daemon daemon, Recipe *recipe, Error *error) {
        /* The command line is applied again after the recipe, so that it wins. */
        options_done(&command->options);

        int r = recipe_load(recipe, command_operand(command, 0), daemon, &command->options, error);
        if (r >= 0)
                r = command_apply_options(command, error);
        if (r < 0)
                return r;

        if (recipe->on_change.n > 0 && command_flag(command, "no-wait"))
                return command_misuse(command, error, "--no-wait would leave nobody to act on OnChange=");

        /* The units are checked before the build. Once the image is replaced, the next build finds no
         * change, so a start that failed would never be tried again. */
        r = for_each_unit(recipe, daemon, check_unit, error);
        return r < 0 ? error_prefix(error, r, "%s: OnChange=", recipe->path) : 0;
}

static int run(Command *command, Error *error) {
        _cleanup_(recipe_done) Recipe recipe = {};
        _cleanup_(session_done) Session session = {};
        sqfsd_daemon daemon;

        int r = command_daemon(command, &daemon, error);
        if (r >= 0)
                r = usage_check_job(command, JOB_PACK, NULL, error);
        if (r >= 0)
                r = load(command, daemon, &recipe, error);
        if (r < 0)
                return r;

        if (command->json)
                json_string(command->json, "recipe", recipe.path);
        r = session_run_job(&session, command, JOB_PACK, recipe.source, recipe.output, error);
        if (r < 0)
                return r;

        bool changed = !summary_figure(client_job_status(session.job), "unchanged");
        r = changed ? for_each_unit(&recipe, daemon, start_unit, error) : 0;
        if (r < 0)
                return error_prefix(error, r, "%s is new, but OnChange= failed", recipe.output);

        report_units(command, &recipe, changed);
        return 0;
}

const Verb verb_build = {
        .name = "build",
        .operands = "RECIPE",
        .summary = "Build the image that a recipe describes",
        .min_operands = 1,
        .max_operands = 1,
        .uses = FOR_PACK,
        .run = run,
};
