/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* inotify watches inodes, but a build opens paths. So each directory of the source has a watch, and so has
 * each directory on the way to the source and to the other inputs, for the one name that leads on. That
 * catches a file that is renamed into place and a link that is switched.
 *
 * The watches are never patched up. Whatever could outdate them marks them as stale, and the caller makes
 * them anew before it builds. */

#include <fts.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/stat.h>

#include "base/temporary.h"
#include "cache/folder.h"
#include "client/container-name.h"
#include "common/print.h"
#include "options/option-table.h"
#include "recipe/changes.h"
#include "recipe/hooks.h"
#include "recipe/paths.h"

#define LINKS_MAX 40 /* in one path, as in Linux */

#define NAME_EVENTS (IN_CREATE | IN_DELETE | IN_MOVE)
/* A write through a mapping shows only when the file is closed. */
#define CONTENT_EVENTS (IN_MODIFY | IN_ATTRIB | IN_CLOSE_WRITE)

typedef enum WatchKind {
        WATCH_TREE, /* a directory of the source; the text is its path */
        WATCH_STEP, /* a directory on the way to an input; the text is the name that leads on */
        WATCH_FILE, /* an input */
} WatchKind;

typedef struct Watch {
        WatchKind kind;
        char text[];
} Watch;

static int add_watch(Changes *changes, const char *path, WatchKind kind, const char *text, Error *error) {
        static const uint32_t events[] = {
                [WATCH_TREE] = NAME_EVENTS | CONTENT_EVENTS | IN_ONLYDIR,
                [WATCH_STEP] = NAME_EVENTS | IN_ONLYDIR,
                [WATCH_FILE] = CONTENT_EVENTS,
        };

        int wd = inotify_add_watch(changes->fd, path,
                                   events[kind] | IN_MASK_ADD | IN_DONT_FOLLOW | IN_EXCL_UNLINK);
        if (wd < 0 && errno == ENOSPC)
                return error_set(
                        error, -ENOSPC,
                        "too few inotify watches: they ran out after %s %s; raise fs.inotify.max_user_watches with sysctl, or exclude directories",
                        FORMAT_COUNT(changes->n_directories),
                        PLURAL(changes->n_directories, "directory", "directories"));
        if (wd < 0 && (errno == ENOENT || errno == ENOTDIR || errno == EACCES))
                return 0;
        if (wd < 0)
                return error_set_errno(error, -errno, "cannot watch %s", kind == WATCH_TREE ? text : path);

        Watch *watch = arena_alloc(&changes->arena, sizeof(*watch) + strlen(text) + 1);
        if (!watch || hashmap_add(&changes->watches, wd, PTR_TO_VALUE(watch)) < 0)
                return error_oom(error);

        watch->kind = kind;
        memcpy(watch->text, text, strlen(text));
        changes->n_directories += kind == WATCH_TREE;
        return 0;
}

/* Watches each step of a path, as far as it exists, and then the targets of the links on it. */
static int watch_steps(Changes *changes, const char *path, unsigned *n_links, Error *error) {
        int r = 0;

        for (size_t end = strspn(path, "/"); r >= 0 && path[end]; end += strspn(path + end, "/")) {
                size_t start = end;
                char target[PATH_MAX] = "";

                end += strcspn(path + end, "/");
                _cleanup_free_ char *directory = format_path("%.*s.", (int) start, path),
                                    *step = strndup(path, end);
                if (!directory || !step)
                        return error_oom(error);

                r = add_watch(changes, directory, WATCH_STEP, step + start, error);
                if (r < 0 || readlink(step, target, sizeof(target) - 1) < 0 || ++*n_links > LINKS_MAX)
                        continue;

                _cleanup_free_ char *next =
                        format_path("%.*s%s", target[0] == '/' ? 0 : (int) start, path, target);
                r = next ? watch_steps(changes, next, n_links, error) : error_oom(error);
        }
        return r;
}

static int watch_input(Changes *changes, const char *path, Error *error) {
        struct stat status;

        int r = path ? watch_steps(changes, path, &(unsigned){ 0 }, error) : 0;
        if (r < 0 || !path)
                return r;

        _cleanup_free_ char *real = realpath(path, NULL);
        if (!real || stat(real, &status) < 0 || !S_ISREG(status.st_mode))
                return 0;
        return add_watch(changes, real, WATCH_FILE, "", error);
}

static int watch_option_files(Changes *changes, const Options *options, Error *error) {
        int r = 0;

        for (const OptionInfo *option = option_table; option->name; option++) {
                if (!option_holds_files(option) || option->type == OPTION_DIRECTORY)
                        continue;

                const OptionFiles *files = OPTION_FIELD(const OptionFiles, option, options);
                for (size_t i = 0; r >= 0 && i < files->n; i++)
                        r = watch_input(changes, files->items[i].name, error);
        }
        return r;
}

static bool is_left_out(const Changes *changes, const char *path) {
        for (size_t i = 0; i < changes->own_paths.n; i++)
                if (path_below(changes->own_paths.items[i], path))
                        return true;
        return glob_set_matches(changes->excludes, path_below(changes->root, path));
}

DEFINE_CLEANUP(FTS *, fts_close);

/* fts(3) changes the working directory as it goes, and so reaches paths of any length. A directory is
 * watched before it is listed, so no subdirectory slips through. */
static int watch_tree(Changes *changes, bool one_file_system, Error *error) {
        _cleanup_(fts_closep) FTS *walk =
                fts_open((char *[]){ changes->root, NULL },
                         FTS_PHYSICAL | FTS_NOSTAT | (one_file_system ? FTS_XDEV : 0), NULL);

        for (FTSENT *entry; walk && (entry = fts_read(walk));) {
                if (entry->fts_info != FTS_D)
                        continue;
                if (entry->fts_level > 0 && is_left_out(changes, entry->fts_path)) {
                        (void) fts_set(walk, entry, FTS_SKIP);
                        continue;
                }

                int r = add_watch(changes, entry->fts_accpath, WATCH_TREE, entry->fts_path, error);
                if (r < 0)
                        return r;
        }

        /* The walk loses its way if a directory is moved from under it. */
        if (errno == ENOENT)
                changes->stale = true;
        else if (errno != 0)
                return error_set_errno(error, -errno, "cannot walk %s", changes->root);
        return 0;
}

/* Where writing to a path ends up. Unlike realpath(3), it follows a link whose target is yet to be made. */
static char *locate_target(const char *path, unsigned n_links) {
        char target[PATH_MAX] = "";

        if (n_links == LINKS_MAX || readlink(path, target, sizeof(target) - 1) < 0)
                return realpath(path, NULL) ?: path_locate(path);

        _cleanup_free_ char *next = format_path(
                "%.*s%s", target[0] == '/' ? 0 : (int) (path_last_name(path) - path), path, target);
        return next ? locate_target(next, n_links + 1) : NULL;
}

/* Takes the path, which may be NULL. One that holds the whole source cannot be meant. */
static int add_own_path(Changes *changes, char *path, Error *error) {
        _cleanup_free_ char *given = path;
        _cleanup_free_ char *real = given ? locate_target(given, 0) : NULL;

        return real && !path_below(real, changes->root)
                       ? strings_take(&changes->own_paths, TAKE_PTR(real), error)
                       : 0;
}

static int find_own_paths(Changes *changes, const Recipe *recipe, const Options *options, Error *error) {
        _cleanup_free_ char *default_cache = NULL;
        char path[PATH_MAX];

        if (options->cache_dir.n == 0 && cache_default_path(&default_cache, NULL) < 0)
                default_cache = NULL;
        const char *cache = options->cache_dir.n > 0 ? options->cache_dir.items->name : default_cache;

        int r = add_own_path(changes, hooks_state_path(), error);
        if (r >= 0 && cache)
                r = add_own_path(changes, format_path("%s/blocks-v%d", cache, CACHE_VERSION), error);
        for (unsigned file = 0; r >= 0 && recipe->output && file < IMAGE_FILES; file++)
                if (image_file_name(recipe->output, file, path))
                        r = add_own_path(changes, strdup(path), error);
        return r;
}

/* Returns whether it is a directory, which then becomes the root. */
static int watch_top(Changes *changes, const char *path, Error *error) {
        struct stat status;

        int r = watch_input(changes, path, error);
        if (r < 0)
                return r;
        return stat(path, &status) == 0 && S_ISDIR(status.st_mode) && (changes->root = realpath(path, NULL));
}

/* The same for a container image, whose root is its blobs. Of the rest of its folder only the listing
 * counts, since numbered versions may lie there. */
static int watch_container(Changes *changes, const char *name, Error *error) {
        static const char *const files[] = { "", "/index.json", "/manifest.json" };
        int length = container_path_length(name);

        for (size_t i = 0; i < ELEMENTSOF(files); i++) {
                _cleanup_free_ char *path = format_path("%.*s%s", length, name, files[i]);

                int r = path ? watch_input(changes, path, error) : error_oom(error);
                if (r < 0)
                        return r;
        }

        _cleanup_free_ char *blobs = format_path("%.*s/blobs", length, name);
        return blobs ? watch_top(changes, blobs, error) : error_oom(error);
}

static int watch_source(Changes *changes, const Recipe *recipe, const Options *options, Error *error) {
        const char *source = recipe->source;
        size_t prefix = lstat(source, &(struct stat){}) < 0 ? container_prefix_length(source) : 0;

        int r = prefix > 0 ? watch_container(changes, source + prefix, error)
                           : watch_top(changes, source, error);
        if (r <= 0)
                return r;

        /* A container image's excludes are for what its layers hold. The build reports a bad pattern. */
        if (prefix == 0)
                (void) recipe_read_excludes(options, &changes->excludes, NULL);

        r = find_own_paths(changes, recipe, options, error);
        return r < 0 ? r : watch_tree(changes, prefix == 0 && options->one_file_system, error);
}

int changes_open(Changes *changes, const Recipe *recipe, const Options *options, Error *error) {
        changes->fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
        if (changes->fd < 0 && errno == EMFILE)
                return error_set(
                        error, -EMFILE,
                        "too few inotify instances; raise fs.inotify.max_user_instances with sysctl");
        if (changes->fd < 0)
                return error_set_errno(error, -errno, "cannot use inotify");

        int r = watch_input(changes, recipe->path, error);
        if (r >= 0)
                r = watch_input(changes, recipe->unusable_file, error);
        if (r >= 0)
                r = watch_option_files(changes, options, error);
        return r < 0 || !recipe->source ? r : watch_source(changes, recipe, options, error);
}

void changes_done(Changes *changes) {
        safe_close(changes->fd);
        hashmap_done(&changes->watches);
        arena_done(&changes->arena);
        glob_set_free(changes->excludes);
        strings_done(&changes->own_paths);
        free(changes->root);
        *changes = CHANGES_NONE;
}

/* An output on its way: under its temporary name, or without one, which Linux reports as "#INODE". */
static bool is_unpublished(const struct inotify_event *event, const char *path) {
        const char *name = event->name, *suffix = strrchr(name, '.');

        if (name[0] == '.')
                return strcmp(suffix, TEMPORARY_SUFFIX) == 0;
        return name[0] == '#' && !name[1 + strspn(name + 1, "0123456789")] && !(event->mask & NAME_EVENTS) &&
               lstat(path, &(struct stat){}) < 0;
}

static bool concerns(const Changes *changes, const Watch *watch, const struct inotify_event *event) {
        /* The watched inode itself has changed or gone. */
        if (event->len == 0)
                return watch->kind != WATCH_STEP || (event->mask & (IN_IGNORED | IN_UNMOUNT));
        if (watch->kind == WATCH_STEP)
                return strcmp(event->name, watch->text) == 0;

        _cleanup_free_ char *path = format_path("%s/%s", watch->text[1] ? watch->text : "", event->name);
        return !path || !(is_unpublished(event, path) || is_left_out(changes, path));
}

static bool take_event(Changes *changes, const struct inotify_event *event) {
        bool changed = event->mask & IN_Q_OVERFLOW;
        size_t cursor = 0;

        changes->stale |= changed;
        for (const Watch *watch;
             (watch = VALUE_TO_PTR(hashmap_next(&changes->watches, event->wd, &cursor)));)
                if (concerns(changes, watch, event)) {
                        changed = true;
                        changes->stale |=
                                watch->kind != WATCH_TREE || event->len == 0 || (event->mask & IN_ISDIR);
                }
        return changed;
}

int changes_read(Changes *changes, Error *error) {
        _Alignas(struct inotify_event) char buffer[KIB(64)];
        bool changed = false;

        ssize_t size = read(changes->fd, buffer, sizeof(buffer));
        if (size < 0)
                return errno == EAGAIN ? 0 : error_set_errno(error, -errno, "cannot read from inotify");

        for (ssize_t offset = 0; offset < size;) {
                const struct inotify_event *event = (const void *) (buffer + offset);

                changed |= take_event(changes, event);
                offset += sizeof(*event) + event->len;
        }
        return changed;
}
