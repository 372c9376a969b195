/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What is stored is success, not debt: a *receipt* is an empty file which says that one unit has run for one
 * image, and systemd creates it. An image without a receipt is owed a run. So publishing needs no second
 * step that a crash could cut off, and a lost write costs at worst a run too many. */

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/hashmap.h"
#include "base/listing.h"
#include "recipe/hooks.h"
#include "recipe/paths.h"

#define RECEIPTS "sqfsd/on-change-v1"
#define KEY_FORMAT "%016" PRIx64

/* One unit's run for one image. */
typedef struct HookRun {
        char *unit, *receipt, *witness;
} HookRun;

static void hook_run_done(HookRun *run) {
        free(run->unit);
        free(run->receipt);
        free(run->witness);
}

char *hooks_state_path(void) {
        const char *xdg = getenv("XDG_STATE_HOME"), *home = getenv("HOME");

        if (geteuid() == 0)
                return strdup("/var/lib/" RECEIPTS);
        if (xdg && xdg[0] == '/')
                return format_path("%s/" RECEIPTS, xdg);
        return home && home[0] == '/' ? format_path("%s/.local/state/" RECEIPTS, home) : NULL;
}

/* A new image is a new inode. Device numbers are left out, as they may change at a boot. */
static uint64_t image_key(const char *image) {
        char path[PATH_MAX];
        struct stat status;
        uint64_t key = 0;

        for (unsigned file = 0; file < IMAGE_FILES; file++)
                if (image_file_name(image, file, path) && stat(path, &status) == 0) {
                        uint64_t facts[] = { status.st_ino, status.st_size, status.st_mtim.tv_sec,
                                             status.st_mtim.tv_nsec };
                        key = hash_bytes(facts, sizeof(facts), key);
                }
        return key;
}

static char *unit_for_image(const char *unit, const char *image) {
        _cleanup_free_ char *path = path_locate(image);

        return path ? unit_for_path(unit, path) : NULL;
}

static int hook_run_init(HookRun *run, const Hooks *hooks, size_t index, const char *image, Error *error) {
        run->unit = unit_for_image(hooks->recipe->on_change.items[index], image);
        if (!run->unit)
                return error_set_errno(error, -errno, "%s", image);
        if (hooks->folders.n == 0)
                return 0;

        const char *folder = hooks->folders.items[index];
        uint64_t key = image_key(image);

        run->receipt = format_path("%s/" KEY_FORMAT, folder, key);
        run->witness = format_path("sqfsd-on-change-%s-" KEY_FORMAT ".service", path_last_name(folder), key);
        return run->receipt && run->witness ? 0 : error_oom(error);
}

static int name_folders(Hooks *hooks, Error *error) {
        _cleanup_free_ char *state = hooks_state_path(), *output = path_locate(hooks->recipe->output);
        int r = 0;

        for (size_t i = 0; state && output && r >= 0 && i < hooks->recipe->on_change.n; i++) {
                const char *unit = hooks->recipe->on_change.items[i];
                uint64_t key = hash_bytes(unit, strlen(unit),
                                          hash_bytes(output, strlen(output), hooks->manager.system));

                r = strings_take(&hooks->folders, format_path("%s/" KEY_FORMAT, state, key), error);
        }
        return r;
}

int hooks_open(Hooks *hooks, const char *next_image, Error *error) {
        const Recipe *recipe = hooks->recipe;
        bool system = recipe->daemon == SQFSD_DAEMON_SYSTEM ||
                      (recipe->daemon != SQFSD_DAEMON_USER && geteuid() == 0);

        if (recipe->on_change.n == 0)
                return 0;

        int r = service_manager_open(&hooks->manager, system, error);
        for (size_t i = 0; r >= 0 && i < recipe->on_change.n; i++) {
                _cleanup_free_ char *unit = unit_for_image(recipe->on_change.items[i], next_image);

                r = unit ? unit_get_state(&hooks->manager, unit, error)
                         : error_set_errno(error, -errno, "%s", next_image);
        }
        return r < 0 ? error_prefix(error, r, "%s: OnChange=", recipe->path) : name_folders(hooks, error);
}

void hooks_done(Hooks *hooks) {
        service_manager_done(&hooks->manager);
        strings_done(&hooks->folders);
        strings_done(&hooks->started);
}

static void warn_no_receipts(const Hooks *hooks, const Error *cause) {
        command_warn(hooks->command, "on-change-untracked",
                     "a unit of OnChange= that fails may not be tried again", sqfsd_error_message(cause), 1);
}

/* With its parents. Returns 1, or 0 if it was there. Each is synced: were a folder lost in a crash, the new
 * image would pass for one that was there before the unit. */
static int make_folder(const char *path) {
        _cleanup_free_ char *parent = strndup(path, path_last_name(path) - path - 1);

        if (access(path, F_OK) == 0)
                return 0;

        int r = !parent ? -ENOMEM : *parent ? make_folder(parent) : 0;
        if (r < 0)
                return r;
        if (mkdir(path, 0700) < 0)
                return errno == EEXIST ? 0 : -errno;

        _cleanup_close_ int fd = open(*parent ? parent : "/", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        return fd >= 0 && fsync(fd) < 0 && errno != EINVAL ? -errno : 1;
}

static int write_receipt(const char *path, Error *error) {
        _cleanup_close_ int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

        return fd < 0 ? error_set_errno(error, -errno, "cannot create %s", path) : 0;
}

static int enroll_unit(const Hooks *hooks, size_t index, const OptionStrings *images, Error *error) {
        const char *folder = hooks->folders.items[index];

        int r = make_folder(folder);
        if (r <= 0)
                return r < 0 ? error_set_errno(error, r, "cannot create %s", folder) : 0;

        for (size_t i = 0; r >= 0 && i < images->n; i++) {
                _cleanup_(hook_run_done) HookRun run = {};

                r = hook_run_init(&run, hooks, index, images->items[i], error);
                if (r >= 0)
                        r = write_receipt(run.receipt, error);
        }
        return r;
}

void hooks_enroll(Hooks *hooks, const OptionStrings *images) {
        _cleanup_error_ Error cause = SQFSD_ERROR_NULL;
        int r = 0;

        if (hooks->folders.n < hooks->recipe->on_change.n)
                r = error_set(&cause, -ENOENT, "$HOME is not set");
        for (size_t i = 0; r >= 0 && i < hooks->folders.n; i++)
                r = enroll_unit(hooks, i, images, &cause);

        if (r < 0) {
                warn_no_receipts(hooks, &cause);
                strings_done(&hooks->folders);
        }
}

/* Returns 1, or 0 if it was under way already. A user may be allowed to start the unit but no witness. */
static int start(const Hooks *hooks, const HookRun *run, UnitState state, Error *error) {
        _cleanup_error_ Error cause = SQFSD_ERROR_NULL;

        if (run->receipt) {
                (void) unlink(run->receipt);

                int r = unit_start_witnessed(&hooks->manager, run->unit, state == UNIT_BUSY, run->witness,
                                             run->receipt, &cause);
                if (r >= 0)
                        return r;
        }

        int r = unit_start(&hooks->manager, run->unit, error);
        if (r < 0)
                return r;
        if (run->receipt) {
                warn_no_receipts(hooks, &cause);
                (void) write_receipt(run->receipt, NULL);
        }
        return 1;
}

static int settle(Hooks *hooks, size_t index, const char *image, bool is_new, Error *error) {
        _cleanup_(hook_run_done) HookRun run = {};

        int r = hook_run_init(&run, hooks, index, image, error);
        int state = r < 0 ? r : unit_get_state(&hooks->manager, run.unit, error);
        if (state < 0)
                return state;

        /* A service that is not oneshot gets its receipt as it starts, and can still fail. */
        bool tracked = run.receipt && access(hooks->folders.items[index], F_OK) == 0;
        bool owed = is_new || (tracked && (state == UNIT_FAILED || access(run.receipt, F_OK) < 0));

        hooks->pending |= tracked && (owed || state == UNIT_RUNNING);
        if (!owed)
                return 0;

        if (state == UNIT_RUNNING) {
                if (is_new)
                        command_warn(
                                hooks->command, "on-change-running",
                                "a unit of OnChange= is still running, so a later build has to start it",
                                run.unit, 1);
                return 0;
        }

        if (state == UNIT_EXITED)
                command_warn(hooks->command, "on-change-active",
                             "a unit of OnChange= does not run again, as RemainAfterExit= keeps it active",
                             run.unit, 1);

        r = hooks->dry_run ? 1 : start(hooks, &run, state, error);
        return r <= 0 ? r : strings_take(&hooks->started, TAKE_PTR(run.unit), error);
}

static void drop_old_receipts(const char *folder, const OptionStrings *images) {
        _cleanup_(hashmap_done) Hashmap keys = {};
        _cleanup_(closedirp) DIR *listing = opendir(folder);

        for (size_t i = 0; i < images->n; i++)
                if (hashmap_add(&keys, image_key(images->items[i]), true) < 0)
                        return;

        for (const char *name; listing && (name = listing_next(listing));)
                if (!hashmap_get(&keys, strtoull(name, NULL, 16)))
                        (void) unlinkat(dirfd(listing), name, 0);
}

int hooks_start(Hooks *hooks, const OptionStrings *images, bool changed, Error *error) {
        const OptionStrings *units = &hooks->recipe->on_change;
        int r = 0;

        for (size_t index = 0; images->n > 0 && index < units->n; index++) {
                /* Only a template can tell one image from another. */
                for (size_t i = unit_is_template(units->items[index]) ? 0 : images->n - 1; i < images->n;
                     i++) {
                        int result =
                                settle(hooks, index, images->items[i], changed && i == images->n - 1, error);
                        r = r < 0 ? r : result;
                }

                if (hooks->folders.n > 0 && !hooks->dry_run)
                        drop_old_receipts(hooks->folders.items[index], images);
        }
        return r;
}
