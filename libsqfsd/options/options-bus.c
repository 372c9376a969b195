/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <fcntl.h>
#include <string.h>

#include "base/cleanup.h"
#include "options/options-bus.h"

const char *option_signature(const OptionInfo *option) {
        static const char *const signatures[] = {
                [OPTION_SWITCH] = "b",        [OPTION_NUMBER] = "x",     [OPTION_SIZE] = "x",
                [OPTION_OWNER] = "(uu)",      [OPTION_WORD] = "s",       [OPTION_WORDS] = "s",
                [OPTION_NAME] = "ay",         [OPTION_NAMES] = "aay",    [OPTION_FILE] = "(hay)",
                [OPTION_DIRECTORY] = "(hay)", [OPTION_FILES] = "a(hay)", [OPTION_PUTS] = "a(hayay)",
        };

        return signatures[option->type];
}

static const char *file_members(const OptionInfo *option) {
        return option->type == OPTION_PUTS ? "hayay" : "hay";
}

int bus_append_name(sd_bus_message *message, const char *name) {
        return sd_bus_message_append_array(message, 'y', name, strlen(name));
}

int bus_read_name(sd_bus_message *message, char **ret) {
        const void *bytes;
        size_t size;

        int r = sd_bus_message_read_array(message, 'y', &bytes, &size);
        if (r <= 0)
                return r < 0 ? r : -EBADMSG;
        if (size > 1 && memchr(bytes, 0, size - 1))
                return -EINVAL;

        char *name = strndup(size > 0 ? bytes : "", size);
        if (!name)
                return -ENOMEM;

        *ret = name;
        return 0;
}

static int append_file(sd_bus_message *message, const OptionInfo *option, const OptionFile *file) {
        int r = sd_bus_message_open_container(message, 'r', file_members(option));
        if (r >= 0)
                r = sd_bus_message_append(message, "h", file->fd);
        if (r >= 0)
                r = bus_append_name(message, file->name);
        if (r >= 0 && option->type == OPTION_PUTS)
                r = bus_append_name(message, file->image_path);
        return r < 0 ? r : sd_bus_message_close_container(message);
}

static int append_list(sd_bus_message *message, const OptionInfo *option, const Options *options) {
        int r = sd_bus_message_open_container(message, 'a', option_signature(option) + 1);

        if (option->type == OPTION_NAMES) {
                const OptionStrings *names = OPTION_FIELD(const OptionStrings, option, options);
                for (size_t i = 0; i < names->n && r >= 0; i++)
                        r = bus_append_name(message, names->items[i]);
        } else {
                const OptionFiles *files = OPTION_FIELD(const OptionFiles, option, options);
                for (size_t i = 0; i < files->n && r >= 0; i++)
                        r = append_file(message, option, &files->items[i]);
        }
        return r < 0 ? r : sd_bus_message_close_container(message);
}

static int append_value(sd_bus_message *message, const OptionInfo *option, const Options *options) {
        const void *field = OPTION_FIELD(const char, option, options);
        const int64_t *numbers = field;

        switch (option->type) {
        case OPTION_SWITCH:
                return sd_bus_message_append(message, "b", true);
        case OPTION_NUMBER:
        case OPTION_SIZE:
                return sd_bus_message_append(message, "x", numbers[0]);
        case OPTION_OWNER:
                return sd_bus_message_append(message, "(uu)", (uint32_t) numbers[0], (uint32_t) numbers[1]);
        case OPTION_WORD:
        case OPTION_WORDS:
                return sd_bus_message_append(message, "s", *(char *const *) field);
        case OPTION_NAME:
                return bus_append_name(message, *(char *const *) field);
        case OPTION_FILE:
        case OPTION_DIRECTORY:
                return append_file(message, option, ((const OptionFiles *) field)->items);
        default:
                return append_list(message, option, options);
        }
}

static int append_entry(sd_bus_message *message, const OptionInfo *option, const Options *options) {
        int r = sd_bus_message_open_container(message, 'e', "sv");
        if (r >= 0)
                r = sd_bus_message_append(message, "s", option->name);
        if (r >= 0)
                r = sd_bus_message_open_container(message, 'v', option_signature(option));
        if (r >= 0)
                r = append_value(message, option, options);
        if (r >= 0)
                r = sd_bus_message_close_container(message);
        return r < 0 ? r : sd_bus_message_close_container(message);
}

int options_to_message(const Options *options, sd_bus_message *message, Error *error) {
        int r = sd_bus_message_open_container(message, 'a', "{sv}");

        for (const OptionInfo *option = option_table; option->name && r >= 0; option++)
                if (option_is_set(option, options))
                        r = append_entry(message, option, options);
        if (r >= 0)
                r = sd_bus_message_close_container(message);
        return r < 0 ? error_set_errno(error, r, "cannot put the options into a message") : 0;
}

static int read_name(sd_bus_message *message, char **ret, Error *error) {
        int r = bus_read_name(message, ret);
        return r == -EINVAL ? error_set(error, r, "a name holds a NUL byte") : r;
}

static int read_file(sd_bus_message *message, const OptionInfo *option, Options *options, Error *error) {
        _cleanup_free_ char *name = NULL, *image_path = NULL;
        int fd = -EBADF;

        int r = sd_bus_message_enter_container(message, 'r', file_members(option));
        if (r >= 0)
                r = sd_bus_message_read(message, "h", &fd);
        if (r >= 0)
                r = read_name(message, &name, error);
        if (r >= 0 && option->type == OPTION_PUTS)
                r = read_name(message, &image_path, error);
        if (r >= 0)
                r = sd_bus_message_exit_container(message);
        if (r < 0)
                return r;

        int flags = fcntl(fd, F_GETFL);
        if (flags < 0 || (flags & O_PATH) || (flags & O_ACCMODE) == O_WRONLY)
                return error_set(error, -EBADF, "the descriptor of %s is not open for reading", name);

        /* The duplicate comes last, so that no failure has to close it here, which can block. */
        r = option_store_file(option, options, -EBADF, name, image_path, error);
        if (r < 0)
                return r;

        OptionFiles *files = OPTION_FIELD(OptionFiles, option, options);
        files->items[files->n - 1].fd = fd = fcntl(fd, F_DUPFD_CLOEXEC, 3);
        return fd < 0 ? -errno : 0;
}

/* One value, or one item of a list. */
static int read_item(sd_bus_message *message, const OptionInfo *option, Options *options, Error *error) {
        _cleanup_free_ char *name = NULL;
        const char *word;
        int64_t number;
        uint32_t uid, gid;
        int r, truth = 0;

        switch (option->type) {
        case OPTION_SWITCH:
                r = sd_bus_message_read(message, "b", &truth);
                *OPTION_FIELD(bool, option, options) = truth;
                return r;
        case OPTION_NUMBER:
        case OPTION_SIZE:
                r = sd_bus_message_read(message, "x", &number);
                return r < 0 ? r : option_store_number(option, options, number, error);
        case OPTION_OWNER:
                r = sd_bus_message_read(message, "(uu)", &uid, &gid);
                return r < 0 ? r : option_store_owner(option, options, uid, gid, error);
        case OPTION_WORD:
        case OPTION_WORDS:
                r = sd_bus_message_read(message, "s", &word);
                return r < 0 ? r : option_store_string(option, options, word, error);
        case OPTION_NAME:
        case OPTION_NAMES:
                r = read_name(message, &name, error);
                return r < 0 ? r : option_store_string(option, options, name, error);
        default:
                return read_file(message, option, options, error);
        }
}

static int read_list(sd_bus_message *message, const OptionInfo *option, Options *options, Error *error) {
        int r = sd_bus_message_enter_container(message, 'a', option_signature(option) + 1);

        while (r >= 0 && (r = sd_bus_message_at_end(message, false)) == 0)
                r = read_item(message, option, options, error);
        return r < 0 ? r : sd_bus_message_exit_container(message);
}

static int read_variant(sd_bus_message *message, const OptionInfo *option, Options *options, Error *error) {
        const char *signature;

        int r = sd_bus_message_peek_type(message, NULL, &signature);
        if (r < 0)
                return r;
        if (strcmp(signature, option_signature(option)) != 0)
                return error_set(error, -EPROTOTYPE, "the type must be '%s', not '%s'",
                                 option_signature(option), signature);
        if (option_is_set(option, options))
                return error_set(error, -EINVAL, "the key appears twice");

        r = sd_bus_message_enter_container(message, 'v', option_signature(option));
        if (r >= 0)
                r = (option_is_list(option) ? read_list : read_item)(message, option, options, error);
        return r < 0 ? r : sd_bus_message_exit_container(message);
}

int options_from_message(Options *options, JobKind kind, sd_bus_message *message, Error *error) {
        int r = sd_bus_message_enter_container(message, 'a', "{sv}");

        while (r >= 0 && (r = sd_bus_message_enter_container(message, 'e', "sv")) > 0) {
                const char *key;

                r = sd_bus_message_read(message, "s", &key);
                if (r < 0)
                        break;

                const OptionInfo *option = option_find(key);
                if (!option || !(option->uses & 1 << kind))
                        return error_set(error, -ENOKEY, "%s takes no option '%s'", job_kind_name(kind),
                                         key);

                r = read_variant(message, option, options, error);
                if (r < 0)
                        return error_prefix(error, r, "option '%s'", key);
                r = sd_bus_message_exit_container(message);
        }
        if (r >= 0)
                r = sd_bus_message_exit_container(message);
        return r < 0 ? error_set_errno(error, r, "cannot read the options") : 0;
}
