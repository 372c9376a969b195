/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Every value passes the same checks, whether it came as text or over the bus. */

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/parse.h"
#include "options/option-table.h"

int option_store_number(const OptionInfo *option, Options *options, int64_t number, Error *error) {
        if (number < option->min || number > option->max ||
            (option->power_of_two && (number & (number - 1))))
                return error_set(error, -EINVAL, "%" PRIi64 " is not a %s from %" PRIi64 " to %" PRIi64,
                                 number, option->power_of_two ? "power of two" : "number", option->min,
                                 option->max);

        *OPTION_FIELD(int64_t, option, options) = number;
        return 0;
}

int option_store_owner(const OptionInfo *option, Options *options, int64_t uid, int64_t gid, Error *error) {
        /* To Linux, an id of all ones means "no id". */
        if (MIN(uid, gid) < 0 || MAX(uid, gid) >= UINT32_MAX)
                return error_set(error, -EINVAL, "ids go from 0 to %u", UINT32_MAX - 1);

        OPTION_FIELD(int64_t, option, options)[0] = uid;
        OPTION_FIELD(int64_t, option, options)[1] = gid;
        return 0;
}

static bool is_choice(const char *choices, const char *word, size_t length) {
        while (*choices) {
                size_t n = strcspn(choices, " ");
                if (n == length && memcmp(choices, word, n) == 0)
                        return true;
                choices += n + (choices[n] == ' ');
        }
        return false;
}

static int check_choices(const OptionInfo *option, const char *words, Error *error) {
        for (const char *word = words;; word++) {
                size_t length = strcspn(word, option->type == OPTION_WORDS ? "," : "");
                if (!is_choice(option->choices, word, length))
                        return error_set(error, -EINVAL, "'%.*s' is not one of: %s", (int) length, word,
                                         option->choices);
                word += length;
                if (!*word)
                        return 0;
        }
}

int option_store_string(const OptionInfo *option, Options *options, const char *string, Error *error) {
        if (!*string)
                return error_set(error, -EINVAL, "the value is empty");
        if (option->choices && check_choices(option, string, error) < 0)
                return -EINVAL;

        _cleanup_free_ char *copy = strdup(string);
        if (!copy)
                return error_oom(error);

        if (option->type != OPTION_NAMES) {
                option_reset(option, options);
                *OPTION_FIELD(char *, option, options) = TAKE_PTR(copy);
                return 0;
        }
        OptionStrings *strings = OPTION_FIELD(OptionStrings, option, options);
        return array_append(strings, TAKE_PTR(copy)) < 0 ? error_oom(error) : 0;
}

int option_store_file(const OptionInfo *option,
                      Options *options,
                      int fd,
                      const char *name,
                      const char *image_path,
                      Error *error) {
        _cleanup_close_ int owned_fd = fd;
        _cleanup_free_ char *name_copy = strdup(name), *path_copy = image_path ? strdup(image_path) : NULL;
        OptionFiles *files = OPTION_FIELD(OptionFiles, option, options);

        if (!name_copy || (image_path && !path_copy))
                return error_oom(error);
        if (image_path && !*image_path)
                return error_set(error, -EINVAL, "%s has no path in the image", name);

        if (!option_is_list(option))
                option_reset(option, options);
        if (array_append(files,
                         (OptionFile){ TAKE_FD(owned_fd), TAKE_PTR(name_copy), TAKE_PTR(path_copy) }) < 0)
                return error_oom(error);
        return 0;
}

static int parse_owner(const OptionInfo *option, Options *options, const char *text, Error *error) {
        int64_t uid, gid;

        _cleanup_free_ char *user = strdup(text);
        if (!user)
                return error_oom(error);

        char *group = user;
        strsep(&group, ":");
        if (!group || parse_integer(user, &uid, NULL) < 0 || parse_integer(group, &gid, NULL) < 0)
                return error_set(error, -EINVAL, "'%s' is not two numbers such as 1000:1000", text);
        return option_store_owner(option, options, uid, gid, error);
}

/* One level, and only for its owner: the one directory that an option names is the cache. */
static int open_directory(const char *path) {
        if (mkdir(path, 0700) < 0 && errno != EEXIST)
                return -1;
        return open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

static int parse_file(const OptionInfo *option, Options *options, const char *text, Error *error) {
        _cleanup_free_ char *path = strdup(text);
        const char *image_path = NULL;

        if (!path)
                return error_oom(error);

        if (option->type == OPTION_PUTS) {
                /* Either half may hold colons, as long as the second is absolute. */
                char *colon = strstr(path, ":/") ?: strchr(path, ':');
                if (!colon)
                        return error_set(error, -EINVAL, "'%s' is not HOSTPATH:IMAGEPATH", text);
                *colon = 0;
                image_path = colon + 1;
        }
        if (!*path)
                return error_set(error, -EINVAL, "the file name is empty");

        if (option->type == OPTION_DIRECTORY) {
                option_reset(option, options);
                sqfsd_error_done(&options->cache_dir_error);
        }

        int fd = option->type == OPTION_DIRECTORY ? open_directory(path)
                                                  : open(path, O_RDONLY | O_NOCTTY | O_CLOEXEC);
        if (fd < 0 && option->type == OPTION_DIRECTORY) {
                (void) error_set_errno(&options->cache_dir_error, -errno, "%s", path);
                return 0;
        }
        if (fd < 0)
                return error_set_errno(error, -errno, "cannot open %s", path);
        return option_store_file(option, options, fd, path, image_path, error);
}

/* A policy's file_contexts is not complete without the files that may lie beside it. */
static int open_selinux_companions(Options *options, const char *contexts, Error *error) {
        static const char *const suffixes[] = { ".homedirs", ".local", ".subs", ".subs_dist" };
        const OptionInfo *option = option_find("selinux-companions");

        option_reset(option, options);
        for (size_t i = 0; i < ELEMENTSOF(suffixes); i++) {
                _cleanup_free_ char *path = NULL;

                if (asprintf(&path, "%s%s", contexts, suffixes[i]) < 0)
                        return path = NULL, error_oom(error);

                int r = access(path, F_OK) == 0 ? parse_file(option, options, path, error) : 0;
                if (r < 0)
                        return r;
        }
        return 0;
}

int option_parse(const OptionInfo *option, Options *options, const char *text, Error *error) {
        int64_t number;
        int r;

        if (option->type == OPTION_SWITCH)
                return parse_boolean(text ?: "yes", OPTION_FIELD(bool, option, options), error);
        if (!text)
                return error_set(error, -EINVAL, "the value is missing");

        switch (option->type) {
        case OPTION_NUMBER:
        case OPTION_SIZE:
                r = (option->type == OPTION_SIZE ? parse_size : parse_integer)(text, &number, error);
                return r < 0 ? r : option_store_number(option, options, number, error);
        case OPTION_OWNER:
                return parse_owner(option, options, text, error);
        case OPTION_WORD:
        case OPTION_WORDS:
        case OPTION_NAME:
        case OPTION_NAMES:
                return option_store_string(option, options, text, error);
        default:
                r = parse_file(option, options, text, error);
                if (r >= 0 && option->offset == offsetof(Options, selinux))
                        r = open_selinux_companions(options, text, error);
                return r;
        }
}
