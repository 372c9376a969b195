/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/glob.h"
#include "base/mode.h"
#include "options/option-table.h"

bool option_is_set(const OptionInfo *option, const Options *options) {
        switch (option->type) {
        case OPTION_SWITCH:
                return *OPTION_FIELD(const bool, option, options);
        case OPTION_NUMBER:
        case OPTION_SIZE:
        case OPTION_OWNER:
                return *OPTION_FIELD(const int64_t, option, options) != OPTION_UNSET;
        case OPTION_WORD:
        case OPTION_WORDS:
        case OPTION_NAME:
                return *OPTION_FIELD(char *const, option, options);
        case OPTION_NAMES:
                return OPTION_FIELD(const OptionStrings, option, options)->n > 0;
        default:
                return OPTION_FIELD(const OptionFiles, option, options)->n > 0;
        }
}

static void strings_done(OptionStrings *strings) {
        for (size_t i = 0; i < strings->n; i++)
                free(strings->items[i]);
        array_done(strings);
}

static void files_done(OptionFiles *files) {
        for (size_t i = 0; i < files->n; i++) {
                safe_close(files->items[i].fd);
                free(files->items[i].name);
                free(files->items[i].image_path);
        }
        array_done(files);
}

void option_reset(const OptionInfo *option, Options *options) {
        switch (option->type) {
        case OPTION_SWITCH:
                *OPTION_FIELD(bool, option, options) = false;
                break;
        case OPTION_OWNER:
                OPTION_FIELD(int64_t, option, options)[1] = OPTION_UNSET;
                /* fall through */
        case OPTION_NUMBER:
        case OPTION_SIZE:
                *OPTION_FIELD(int64_t, option, options) = OPTION_UNSET;
                break;
        case OPTION_WORD:
        case OPTION_WORDS:
        case OPTION_NAME:
                free(TAKE_PTR(*OPTION_FIELD(char *, option, options)));
                break;
        case OPTION_NAMES:
                strings_done(OPTION_FIELD(OptionStrings, option, options));
                break;
        default:
                files_done(OPTION_FIELD(OptionFiles, option, options));
        }
}

void options_init(Options *options) {
        *options = (Options){};
        options_done(options);
}

void options_done(Options *options) {
        for (const OptionInfo *option = option_table; option->name; option++)
                option_reset(option, options);
        sqfsd_error_done(&options->cache_dir_error);
}

int options_set(Options *options, const char *name, const char *value, Error *error) {
        const OptionInfo *option = option_find(name);
        if (!option)
                return error_set(error, -EINVAL, "there is no option named '%s'", name);

        int r = option_parse(option, options, value, error);
        if (r >= 0 && option->type == OPTION_DIRECTORY)
                r = error_move(error, &options->cache_dir_error);
        return r < 0 ? error_prefix(error, r, "%s", name) : 0;
}

/* umask() can only be read by setting it, which another thread could see; so /proc comes first. */
static mode_t read_umask(void) {
        FILE *status = fopen("/proc/self/status", "re");
        mode_t mask = 0;
        bool found = false;

        if (status) {
                char line[128];

                while (!found && fgets(line, sizeof(line), status))
                        found = sscanf(line, "Umask: %o", &mask) == 1;
                (void) fclose(status);
        }
        if (!found) {
                mask = umask(0077);
                umask(mask);
        }
        return mask;
}

int options_inherit(Options *options, JobKind kind, Error *error) {
        if (options->umask == OPTION_UNSET)
                options->umask = read_umask();

        const char *epoch = getenv("SOURCE_DATE_EPOCH");
        if (!epoch || !*epoch || !(FOR_WRITERS & 1 << kind) || options->source_date_epoch != OPTION_UNSET)
                return 0;

        int r = option_parse(option_find("source-date-epoch"), options, epoch, error);
        return r < 0 ? error_prefix(error, r, "$SOURCE_DATE_EPOCH") : 0;
}

int options_check(const Options *options, JobKind kind, Error *error) {
        for (const OptionInfo *option = option_table; option->name; option++)
                if (!(option->uses & 1 << kind) && option_is_set(option, options))
                        return error_set(error, -EINVAL, "%s takes no option '%s'", job_kind_name(kind),
                                         option->name);
        return 0;
}

static int check_prefix(const char *prefix, Error *error) {
        _cleanup_free_ char *copy = strdup(prefix);
        if (!copy)
                return error_oom(error);

        return path_normalize(copy) ? 0 : error_set(error, -EINVAL, "--prefix %s has '..'", prefix);
}

static int check_removal(const char *path, Error *error) {
        _cleanup_free_ char *copy = strdup(path);
        if (!copy)
                return error_oom(error);

        if (path_normalize(copy) && !*copy)
                return error_set(error, -EINVAL, "--remove %s names the image's root", path);
        return 0;
}

static int check_patterns(const Options *options, Error *error) {
        _cleanup_(glob_set_freep) GlobSet *excluded = NULL, *chosen = NULL;
        int r = 0;

        for (size_t i = 0; r >= 0 && i < options->exclude.n; i++)
                r = glob_set_add_exclude(&excluded, options->exclude.items[i], error);

        /* Where a plain path leads is for the image to say. */
        for (size_t i = 0; r >= 0 && i < options->paths.n; i++)
                if (!glob_is_plain(options->paths.items[i]))
                        r = glob_set_add(&chosen, options->paths.items[i], error);
        return r;
}

int options_xattr_filter(const Options *options, XattrFilter *ret, Error *error) {
        *ret = (XattrFilter){ options->no_xattrs, options->xattrs_exclude.items, options->xattrs_exclude.n };
        return regex_new(options->xattrs_exclude_regex, &ret->exclude, error)
                       ?: regex_new(options->xattrs_include_regex, &ret->include, error);
}

static int check_attributes(const Options *options, Error *error) {
        const char *modes[] = { options->file_mode, options->directory_mode, options->root.mode,
                                options->defaults.mode };
        _cleanup_(xattr_filter_done) XattrFilter filter = {};

        int r = options_xattr_filter(options, &filter, error);
        for (size_t i = 0; r >= 0 && i < ELEMENTSOF(modes); i++)
                r = modes[i] ? mode_change_check(modes[i], error) : 0;
        return r;
}

static int check_container(const Options *options, Error *error) {
        const char *platform = options->platform, *slash = platform ? strchr(platform, '/') : NULL;

        if (platform && (!slash || slash == platform || !slash[1] || slash[1] == '/'))
                return error_set(error, -EINVAL,
                                 "--platform %s is not OS/ARCH[/VARIANT], such as linux/arm64", platform);
        if ((options->layer.n > 0 || options->container) &&
            (options->action.n > 0 || options->append_to.n > 0 || options->tar_root))
                return error_set(
                        error, -EINVAL,
                        "layers cannot be combined with --action, nor be appended or given another root");
        return 0;
}

static int check_seal(const Options *options, JobKind kind, Error *error) {
        const char *hash = options->root_hash;

        if (hash &&
            (strlen(hash) < 32 || strlen(hash) % 2 != 0 || hash[strspn(hash, "0123456789abcdefABCDEF")]))
                return error_set(error, -EINVAL, "--root-hash takes a whole hash in hexadecimal");
        if (kind != JOB_VERIFY && options->sign_key.n != options->sign_cert.n)
                return error_set(error, -EINVAL, "--sign-key and --sign-cert go together");
        if (options_ask_for_seal(options) &&
            (options->no_pad || options->streamed || options->append_to.n > 0))
                return error_set(
                        error, -EINVAL,
                        "a sealed image is whole blocks of 4K, so it cannot go with --no-pad, nor be streamed or appended to");
        return 0;
}

bool options_ask_for_seal(const Options *options) {
        return options->verity || options->ddi || options->sign_key.n > 0;
}

int options_check_values(const Options *options, JobKind kind, Error *error) {
        /* Whoever gives a pattern with nothing to add takes it for a way to remove files. */
        if (kind == JOB_REPACK && options->exclude.n + options->exclude_from.n > 0 &&
            options->put.n + options->overlay.n + options->layer.n == 0)
                return error_set(
                        error, -EINVAL,
                        "repack excludes only from what --put, --overlay and --layer add; --remove takes entries out of the image");

        if (options->pseudo.n != options->pseudo_data.n)
                return error_set(error, -EINVAL, "each file of pseudo needs one of pseudo-data");
        if (options->streamed && options->append_to.n > 0)
                return error_set(error, -EINVAL, "an image that is appended to cannot be streamed");

        if (options->prefix && options->action.n > 0)
                return error_set(error, -EINVAL, "--action cannot be combined with --prefix");

        int r = options->prefix ? check_prefix(options->prefix, error) : 0;
        for (size_t i = 0; r >= 0 && i < options->remove.n; i++)
                r = check_removal(options->remove.items[i], error);
        return r < 0 ? r : check_patterns(options, error) ?: check_attributes(options, error) ?: check_container(options, error) ?: check_seal(options, kind, error);
}

size_t options_count_files(const Options *options) {
        size_t n = 0;

        for (const OptionInfo *option = option_table; option->name; option++)
                if (option_holds_files(option))
                        n += OPTION_FIELD(const OptionFiles, option, options)->n;
        return n;
}

int *options_descriptor(const Options *options, size_t index) {
        for (const OptionInfo *option = option_table; option->name; option++) {
                if (!option_holds_files(option))
                        continue;

                const OptionFiles *files = OPTION_FIELD(const OptionFiles, option, options);
                if (index < files->n)
                        return &files->items[index].fd;
                index -= files->n;
        }
        return NULL;
}

const char *job_kind_name(JobKind kind) {
        static const char *const names[] = {
                [JOB_PACK] = "pack",
                [JOB_UNPACK] = "unpack",
                [JOB_REPACK] = "repack",
                [JOB_VERIFY] = "verify",
        };

        return names[kind];
}
