/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/parse.h"
#include "base/text-file.h"
#include "base/unit-file.h"
#include "client/container-name.h"
#include "options/option-table.h"
#include "recipe/paths.h"
#include "recipe/recipe.h"

#define SYSTEM_RECIPES "/etc/sqfsd/recipes"
#define SUFFIX ".conf"
#define KEYS_MAX 64

enum {
        KEY_SOURCE,
        KEY_OUTPUT,
        KEY_ON_CHANGE,
        KEY_KEEP,
        KEY_FIRST_OPTION,
};

typedef struct RecipeParser {
        Recipe *recipe;
        Options *options;

        UnitKey keys[KEYS_MAX];
        const OptionInfo *key_options[KEYS_MAX];
        char key_names[KEYS_MAX][OPTION_KEY_MAX];
        size_t n_keys;
} RecipeParser;

void recipe_done(Recipe *recipe) {
        free(recipe->path);
        free(recipe->source);
        free(recipe->output);
        free(recipe->unusable_file);
        strings_done(&recipe->on_change);
}

/* A relative path starts at the recipe's directory, so a recipe means the same from any working directory.
 */
static int resolve_path(const Recipe *recipe, const char *path, char **ret, Error *error) {
        const char *slash = strrchr(recipe->path, '/'), *home = getenv("HOME");

        if (!*path)
                return error_set(error, -EINVAL, "the path is empty");

        if (path[0] == '~') {
                if ((path[1] && path[1] != '/') || !home || !*home)
                        return error_set(error, -EINVAL, "cannot tell where %s is; give the whole path",
                                         path);
                *ret = format_path("%s%s", home, path + 1);
        } else if (path[0] == '/' || !slash)
                *ret = format_path("%s%s", strcmp(path, "-") == 0 ? "./" : "", path);
        else
                *ret = format_path("%.*s/%s", (int) (slash - recipe->path), recipe->path, path);
        return *ret ? 0 : error_oom(error);
}

/* In "oci:DIR:TAG" it is DIR that is relative, unless a file has the whole name. */
static int resolve_source(Recipe *recipe, const char *name, Error *error) {
        _cleanup_free_ char *rest = NULL;
        size_t prefix = container_prefix_length(name);

        int r = resolve_path(recipe, name, &recipe->source, error);
        if (r < 0 || prefix == 0 || lstat(recipe->source, &(struct stat){}) == 0)
                return r;

        r = resolve_path(recipe, name + prefix, &rest, error);
        if (r < 0)
                return r;

        free(recipe->source);
        recipe->source = format_path("%.*s%s", (int) prefix, name, rest);
        return recipe->source ? 0 : error_oom(error);
}

static int add_unit(Recipe *recipe, const char *name, Error *error) {
        if (!*name) {
                strings_done(&recipe->on_change);
                return 0;
        }

        const char *suffix = strchr(name, '.') ? "" : ".service";
        return strings_take(&recipe->on_change, format_path("%s%s", name, suffix), error);
}

static int set_keep(Recipe *recipe, const char *value, Error *error) {
        int64_t count;

        if (!*value)
                return 0;

        int r = parse_integer(value, &count, error);
        if (r < 0)
                return r;
        if (count < 1 || count > KEEP_MAX)
                return error_set(error, -EINVAL, "%s is not between 1 and %d", value, KEEP_MAX);

        recipe->keep = count;
        return 0;
}

static int set_option(RecipeParser *parser, const OptionInfo *option, const char *value, Error *error) {
        _cleanup_free_ char *path = NULL;

        /* For a switch, empty could mean "no" as well as "the default", so it is refused below. */
        if (!*value && option->type != OPTION_SWITCH) {
                option_reset(option, parser->options);
                return 0;
        }
        if (option_holds_files(option)) {
                int r = resolve_path(parser->recipe, value, &path, error);
                if (r < 0)
                        return r;
        }

        int r = option_parse(option, parser->options, path ?: value, error);
        if (r < 0)
                parser->recipe->unusable_file = TAKE_PTR(path);
        return r;
}

static int assign(size_t key, const char *value, void *userdata, Error *error) {
        RecipeParser *parser = userdata;
        Recipe *recipe = parser->recipe;

        switch (key) {
        case KEY_SOURCE:
                return resolve_source(recipe, value, error);
        case KEY_OUTPUT:
                return resolve_path(recipe, value, &recipe->output, error);
        case KEY_ON_CHANGE:
                return add_unit(recipe, value, error);
        case KEY_KEEP:
                return set_keep(recipe, value, error);
        default:
                return set_option(parser, parser->key_options[key], value, error);
        }
}

static void add_option_keys(RecipeParser *parser) {
        for (const OptionInfo *option = option_table; option->name; option++) {
                if (!(option->uses & FOR_PACK) || option->no_recipe)
                        continue;

                size_t i = parser->n_keys++;
                assert(i < KEYS_MAX);
                parser->keys[i] =
                        (UnitKey){ option_recipe_key(option, parser->key_names[i]), option_is_list(option) };
                parser->key_options[i] = option;
        }
}

static int check_pattern(const Recipe *recipe, Error *error) {
        const char *name = path_last_name(recipe->output), *mark = strstr(name, VERSION_MARK);

        if (!mark || strstr(mark + 1, VERSION_MARK))
                return error_set(error, -EINVAL,
                                 "%s: Keep= needs one @v in the file name of Output=, as in app_@v.raw",
                                 recipe->path);
        if (strpbrk(name, "\\\r\n"))
                return error_set(error, -EINVAL,
                                 "%s: SHA256SUMS cannot list a name with a backslash or a line break",
                                 recipe->path);
        return 0;
}

static int parse(Recipe *recipe, int fd, Options *options, Error *error) {
        RecipeParser parser = {
                .recipe = recipe,
                .options = options,
                .keys = { [KEY_SOURCE] = { "Source" },
                          [KEY_OUTPUT] = { "Output" },
                          [KEY_ON_CHANGE] = { "OnChange", true },
                          [KEY_KEEP] = { "Keep" } },
                .n_keys = KEY_FIRST_OPTION,
        };

        add_option_keys(&parser);
        options->force = options->keep_unchanged = options->refuse_empty = true;
        options->cache = HAVE_LIBCRYPTO;

        int r = unit_file_parse(fd, recipe->path,
                                &(UnitSyntax){ "Image", parser.keys, parser.n_keys, assign }, &parser,
                                error);
        if (r < 0)
                return r;
        if (!recipe->source || !recipe->output)
                return error_set(error, -EINVAL, "%s: the [Image] section has no %s=", recipe->path,
                                 recipe->source ? "Output" : "Source");

        if (!options->cache)
                option_reset(option_find("cache-dir"), options);
        return recipe->keep > 0 ? check_pattern(recipe, error) : 0;
}

static bool is_path(const char *name) {
        const char *dot = strrchr(name, '.');

        return strchr(name, '/') || (dot && strcmp(dot, SUFFIX) == 0);
}

static char *path_of_name(const char *name, bool system) {
        const char *config = getenv("XDG_CONFIG_HOME");

        if (system)
                return format_path(SYSTEM_RECIPES "/%s" SUFFIX, name);
        if (config && config[0] == '/')
                return format_path("%s/sqfsd/recipes/%s" SUFFIX, config, name);
        return format_path("%s/.config/sqfsd/recipes/%s" SUFFIX, getenv("HOME") ?: "/root", name);
}

/* Returns a descriptor. Unless `daemon` chooses one place, root looks among the system's recipes first, and
 * anyone else among their own. */
static int open_recipe(Recipe *recipe, const char *name, sqfsd_daemon daemon, Error *error) {
        bool either = !is_path(name) && daemon != SQFSD_DAEMON_SYSTEM && daemon != SQFSD_DAEMON_USER;
        bool system = either ? geteuid() == 0 : daemon == SQFSD_DAEMON_SYSTEM;

        recipe->path = is_path(name) ? strdup(name) : path_of_name(name, system);
        if (!recipe->path)
                return error_oom(error);

        int fd = open(recipe->path, O_RDONLY | O_NOCTTY | O_CLOEXEC);
        if (fd < 0 && errno == ENOENT && either) {
                _cleanup_free_ char *first = TAKE_VALUE(recipe->path, path_of_name(name, !system));
                if (!recipe->path)
                        return error_oom(error);

                fd = open(recipe->path, O_RDONLY | O_NOCTTY | O_CLOEXEC);
                if (fd < 0 && errno == ENOENT)
                        return error_set(error, -ENOENT, "no recipe is named '%s': neither %s nor %s exists",
                                         name, first, recipe->path);
        }
        return fd < 0 ? error_set_errno(error, -errno, "cannot open the recipe %s", recipe->path) : fd;
}

int recipe_load(Recipe *recipe, const char *name, sqfsd_daemon daemon, Options *options, Error *error) {
        _cleanup_close_ int fd = open_recipe(recipe, name, daemon, error);

        recipe->daemon = daemon;
        return fd < 0 ? fd : parse(recipe, fd, options, error);
}

static int read_exclude_file(const OptionFile *option, GlobSet **set, Error *error) {
        _cleanup_(text_file_done) TextFile file = { .fd = option->fd, .name = option->name };
        struct stat status;
        char *pattern;
        int r;

        /* What a pipe holds is for the job. */
        if (fstat(option->fd, &status) < 0 || !S_ISREG(status.st_mode))
                return 0;

        while ((r = text_file_next_entry(&file, &pattern, error)) > 0) {
                r = glob_set_add_exclude(set, pattern, error);
                if (r < 0)
                        return error_prefix(error, r, "%s:%u", file.name, file.line);
        }
        return r;
}

int recipe_read_excludes(const Options *options, GlobSet **set, Error *error) {
        int r = 0;

        for (size_t i = 0; r >= 0 && i < options->exclude.n; i++)
                r = glob_set_add_exclude(set, options->exclude.items[i], error);
        for (size_t i = 0; r >= 0 && i < options->exclude_from.n; i++)
                r = read_exclude_file(&options->exclude_from.items[i], set, error);
        return r;
}

int recipe_would_pack(const Recipe *recipe, const Options *options, const char *path, Error *error) {
        _cleanup_free_ char *source = realpath(recipe->source, NULL);
        _cleanup_(glob_set_freep) GlobSet *excludes = NULL;

        const char *rest = source ? path_below(source, path) : NULL;
        if (!rest)
                return false;

        int r = recipe_read_excludes(options, &excludes, error);
        return r < 0 ? r : !glob_set_covers(excludes, rest);
}
