/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <libgen.h>
#include <string.h>
#include <sys/stat.h>
#include <syslog.h>
#include <systemd/sd-journal.h>

#include "base/escape.h"
#include "common/session.h"
#include "common/summary.h"
#include "recipe/build.h"
#include "recipe/hooks.h"
#include "recipe/versions.h"

#define MESSAGE_BUILD_FAILED "5b0e7c1d94a8462f8c3d6e21f7a94b58"

typedef struct Build {
        Command *command;
        bool dry_run;
        Recipe recipe;
        Versions versions; /* with Keep= */
        Hooks hooks;
        Session session;

        char image[PATH_MAX]; /* with Keep=: the next version, or the newest if nothing has changed */
        uint64_t version;
        bool changed;
        OptionStrings deleted;
} Build;

static void build_done(Build *build) {
        strings_done(&build->deleted);
        session_done(&build->session);
        hooks_done(&build->hooks);
        versions_done(&build->versions);
        recipe_done(&build->recipe);
}

static const char *build_image(const Build *build) {
        return build->recipe.keep > 0 ? build->image : build->recipe.output;
}

static int set_version(Build *build, uint64_t number, Error *error) {
        build->version = number;
        if (!record_file_path(&build->versions.record, number, 0, build->image))
                return error_set_errno(error, -ENAMETOOLONG, "%s", build->recipe.output);
        return 0;
}

static int open_versions(Build *build, Error *error) {
        int r = versions_open(&build->versions, &build->recipe, error);
        if (r < 0)
                return r;

        /* The directory itself must be left out: a pattern may match some of its files and miss others. */
        _cleanup_free_ char *directory = path_locate(build->recipe.output);
        r = directory
                    ? recipe_would_pack(&build->recipe, &build->command->options, dirname(directory), error)
                    : error_oom(error);
        if (r > 0)
                return error_set(
                        error, -EINVAL,
                        "%s: each version would hold the ones before it; move Output= out of the source, or exclude its directory",
                        build->recipe.path);
        return r < 0 ? r : set_version(build, build->versions.next, error);
}

int build_load_recipe(Recipe *recipe, Command *command, Error *error) {
        sqfsd_daemon daemon;

        options_done(&command->options);

        int r = command_daemon(command, &daemon, error);
        if (r >= 0)
                r = recipe_load(recipe, command_operand(command, 0), daemon, &command->options, error);
        return r < 0 ? r : command_apply_options(command, error);
}

static int build_open(Build *build, Error *error) {
        Command *command = build->command;
        const Recipe *recipe = &build->recipe;

        int r = build_load_recipe(&build->recipe, command, error);
        if (r < 0)
                return r;

        if (command_flag(command, "no-wait") && (recipe->on_change.n > 0 || recipe->keep > 0))
                return command_misuse(command, error, "--no-wait would leave nobody to act on %s",
                                      recipe->keep > 0 ? "Keep=" : "OnChange=");

        build->dry_run = command->options.dry_run;
        build->hooks = (Hooks){ .recipe = recipe, .command = command, .dry_run = build->dry_run };

        r = recipe->keep > 0 ? open_versions(build, error) : 0;
        return r < 0 ? r : hooks_open(&build->hooks, build_image(build), error);
}

/* Those that exist, and the one that a dry run would make. */
static int list_images(const Build *build, OptionStrings *images, Error *error) {
        bool planned = build->dry_run && build->changed;

        int r = build->recipe.keep > 0 ? versions_list(&build->versions, images, error) : 0;
        if (r >= 0 && (planned || (build->recipe.keep == 0 && access(build->recipe.output, F_OK) == 0)))
                r = strings_take(images, strdup(build_image(build)), error);
        return r;
}

/* In the image, each receipt would be a change that calls for the next. */
static int exclude_receipts(Build *build, Error *error) {
        _cleanup_free_ char *state = hooks_state_path(), *path = state ? realpath(state, NULL) : NULL;
        struct stat status;

        if (!path || stat(path, &status) < 0)
                return 0;

        int r = recipe_would_pack(&build->recipe, &build->command->options, path, error);
        if (r <= 0)
                return r;

        _cleanup_free_ char *inode =
                format_path("%ju:%ju", (uintmax_t) status.st_dev, (uintmax_t) status.st_ino);
        return inode ? options_set(&build->command->options, "exclude-inode", inode, error)
                     : error_oom(error);
}

static int prepare_hooks(Build *build, Error *error) {
        _cleanup_(strings_done) OptionStrings images = {};

        if (build->recipe.on_change.n == 0)
                return 0;

        int r = list_images(build, &images, error);
        if (r < 0)
                return r;
        if (!build->dry_run)
                hooks_enroll(&build->hooks, &images);
        return exclude_receipts(build, error);
}

static int start_hooks(Build *build, Error *error) {
        _cleanup_(strings_done) OptionStrings images = {};

        int r = list_images(build, &images, error);
        if (r >= 0)
                r = hooks_start(&build->hooks, &images, build->changed, error);
        if (r < 0 && build->changed && !build->dry_run)
                return error_prefix(error, r, "%s is new, but OnChange= failed", build_image(build));
        return r < 0 ? error_prefix(error, r, "%s: OnChange=", build->recipe.path) : 0;
}

static bool job_has_changed(const Build *build) {
        return !summary_figure(client_job_status(build->session.job), "unchanged");
}

static int pack_in_place(Build *build, Error *error) {
        int r = session_run_job(&build->session, build->command, JOB_PACK, build->recipe.source,
                                build->recipe.output, error);

        build->changed = r >= 0 && !command_flag(build->command, "no-wait") && job_has_changed(build);
        return r;
}

/* Prints no result, as the job cannot tell which version it has made. */
static int run_unreported(Build *build, const char *output, Error *error) {
        Command *command = build->command;
        Session *session = &build->session;

        int r = session_begin_request(session, command, JOB_PACK, build->recipe.source, error);
        if (r >= 0)
                r = sqfsd_request_set_output(session->request, output, error);
        if (r >= 0)
                r = sqfsd_request_set_option(session->request, "output-name", build->image, error);
        if (r < 0)
                return r;

        Json *json = TAKE_PTR(command->json);
        session->no_summary = true;
        r = session_run_request(session, command, error);
        command->json = json;
        return r;
}

static void report_version_job(const Build *build, bool unchanged) {
        JobStatus status = *client_job_status(build->session.job);
        Command *command = build->command;
        Figure figures[REPORT_NAMES_MAX];

        status.figures.n = MIN(status.figures.n, ELEMENTSOF(figures));
        for (size_t i = 0; i < status.figures.n; i++) {
                figures[i] = status.figures.items[i];
                if (strcmp(figures[i].name, "unchanged") == 0)
                        figures[i].value = unchanged;
        }
        status.figures.items = figures;
        status.output = build->image;

        if (command->json) {
                json_string(command->json, "daemon", client_job_daemon_name(build->session.job));
                summary_write_json(command->json, &status);
        } else if (!command->quiet)
                summary_print(command->out, &status);
}

/* These two return whether the image has changed. A dry run's job compares it with the newest version. */
static int try_version(Build *build, Error *error) {
        uint64_t number = versions_newest(&build->versions) ?: build->version;
        char output[PATH_MAX];

        if (!record_file_path(&build->versions.record, number, 0, output))
                return error_set_errno(error, -ENAMETOOLONG, "%s", build->recipe.output);

        int r = run_unreported(build, output, error);
        return r < 0 ? r : job_has_changed(build);
}

static int make_version(Build *build, Error *error) {
        versions_discard_staged(&build->versions);

        int r = run_unreported(build, build->versions.staged, error);
        if (r >= 0)
                r = versions_publish(&build->versions, error);

        versions_discard_staged(&build->versions);
        return r;
}

static int pack_version(Build *build, Error *error) {
        int r = build->dry_run ? try_version(build, error) : make_version(build, error);

        build->changed = r > 0;
        if (r == 0)
                r = set_version(build, versions_newest(&build->versions), error);
        if (build->session.job && job_state_has_ended(client_job_status(build->session.job)->state))
                report_version_job(build, r == 0);
        if (r < 0)
                return r;

        if (build->command->json)
                json_unsigned(build->command->json, "version", build->version);
        return build->dry_run ? versions_plan_prune(&build->versions, build->changed, &build->deleted, error)
                              : versions_prune(&build->versions, build->command, &build->deleted, error);
}

static void report_list(Command *command, const char *key, const char *words, const OptionStrings *list) {
        if (command->json) {
                json_begin_array(command->json, key);
                for (size_t i = 0; i < list->n; i++)
                        json_string(command->json, NULL, list->items[i]);
                json_end(command->json);
                return;
        }

        for (size_t i = 0; !command->quiet && i < list->n; i++) {
                _cleanup_free_ char *text = escape_message(list->items[i]);

                fprintf(command->out, "  %s %s\n", words, text ?: "?");
        }
}

static void report(const Build *build) {
        Command *command = build->command;

        if (!build->dry_run) {
                report_list(command, "deleted", "deleted", &build->deleted);
                report_list(command, "started", "started", &build->hooks.started);
                return;
        }

        if (build->recipe.keep > 0 && build->changed && !command->json && !command->quiet)
                fprintf(command->out, "  would make version %" PRIu64 "\n", build->version);
        report_list(command, "would_delete", "would delete", &build->deleted);
        report_list(command, "would_start", "would start", &build->hooks.started);
        report_list(command, "started", "started", &(OptionStrings){});
}

static int run(Build *build, Error *error) {
        int r = build_open(build, error);
        if (r >= 0)
                r = prepare_hooks(build, error);
        if (r < 0)
                return r;

        if (build->command->json)
                json_string(build->command->json, "recipe", build->recipe.path);
        r = build->recipe.keep > 0 ? pack_version(build, error) : pack_in_place(build, error);
        if (build->command->signal > 0)
                return r;

        /* What an earlier build owes does not depend on this one. */
        int started = start_hooks(build, r < 0 ? NULL : error);
        if (r >= 0 || build->hooks.started.n > 0)
                report(build);
        return r < 0 ? r : started;
}

/* The daemon logs only the jobs that reach it, and a private one none. */
static void log_failure(const Build *build, int code, const Error *error) {
        _cleanup_free_ char *path = build->recipe.path ? path_locate(build->recipe.path) : NULL;
        _cleanup_free_ char *name = escape_message(path ?: command_operand(build->command, 0));

        if (name)
                (void) sd_journal_send("MESSAGE=The build of %s failed: %s", name,
                                       sqfsd_error_message(error), "MESSAGE_ID=" MESSAGE_BUILD_FAILED,
                                       "PRIORITY=%d", LOG_ERR, "ERRNO=%d", -code, "SQFSD_RECIPE=%s", name,
                                       "SYSLOG_IDENTIFIER=sqfsd-build", NULL);
}

int build_recipe(Command *command, Error *error) {
        _cleanup_(build_done) Build build = { .command = command, .versions = VERSIONS_NONE };

        int r = run(&build, error);
        if (r < 0 && command->signal == 0 && !command_flag(command, "dry-run"))
                log_failure(&build, r, error);
        return r < 0 ? r : build.hooks.pending;
}

int build_retry_hooks(Command *command, Error *error) {
        _cleanup_(build_done) Build build = { .command = command, .versions = VERSIONS_NONE };

        int r = build_open(&build, error);
        if (r >= 0)
                r = start_hooks(&build, error);
        if (!command->json)
                report(&build);
        return r < 0 ? r : build.hooks.pending;
}
