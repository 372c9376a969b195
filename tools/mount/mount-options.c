/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/descriptors.h"
#include "base/parse.h"
#include "common/print.h"
#include "mount/mount-options.h"

/* These tune libfuse's threads and the kernel's caches, which keep everything anyway. */
static const char *const without_effect[] = {
        "attr_timeout", "auto_cache",       "clone_fd",    "entry_timeout",
        "kernel_cache", "max_idle_threads", "max_threads", "negative_timeout",
};

void mount_options_done(MountOptions *options) {
        free(options->subdir);
        free(options->notify_pipe);
        array_done(&options->for_fuse);
}

static int append_quoted(Buffer *buffer, const char *text) {
        for (; *text; text++)
                if ((strchr(",\\", *text) && buffer_append(buffer, "\\", 1) < 0) ||
                    buffer_append(buffer, text, 1) < 0)
                        return -ENOMEM;
        return 0;
}

static int take_number(const char *value, int64_t most, int64_t *ret, Error *error) {
        int64_t number;

        int r = parse_integer(value, &number, error);
        if (r < 0)
                return r;
        if (number < 0 || number > most)
                return error_set(error, -EINVAL, "'%s' must be from 0 to %" PRIi64, value, most);

        *ret = number;
        return 0;
}

static int take_path(const char *value, char **ret, Error *error) {
        if (!*value)
                return error_set(error, -EINVAL, "a path is needed");

        free(*ret);
        *ret = strdup(value);
        return *ret ? 0 : error_oom(error);
}

static bool has_name(const char *word, const char *name) {
        return strcspn(word, "=") == strlen(name) && strncmp(word, name, strlen(name)) == 0;
}

static int take_word(MountOptions *options, const char *word, Error *error) {
        const char *equals = strchr(word, '='), *value = equals ? equals + 1 : "";

        if (has_name(word, "offset"))
                return parse_size(value, &options->offset, error);
        if (has_name(word, "uid"))
                return take_number(value, UINT32_MAX - 1, &options->uid, error);
        if (has_name(word, "gid"))
                return take_number(value, UINT32_MAX - 1, &options->gid, error);
        if (has_name(word, "timeout"))
                return take_number(value, INT32_MAX, &options->timeout_sec, error);
        if (has_name(word, "notify_fd"))
                return take_number(value, INT32_MAX, &options->notify_fd, error);
        if (has_name(word, "notify_pipe"))
                return take_path(value, &options->notify_pipe, error);
        if (has_name(word, "subdir"))
                return take_path(value, &options->subdir, error);
        if (has_name(word, "ro") || has_name(word, "rw"))
                options->is_read_only = has_name(word, "ro");

        for (size_t i = 0; i < ELEMENTSOF(without_effect); i++)
                if (has_name(word, without_effect[i]))
                        return 0;

        return append_quoted(&options->for_fuse, word) < 0 || buffer_append(&options->for_fuse, ",", 1) < 0
                       ? error_oom(error)
                       : 0;
}

int mount_options_parse(MountOptions *options, const char *text, Error *error) {
        _cleanup_free_ char *word = malloc(strlen(text) + 1);
        int first_failure = 0;

        if (!word)
                return error_oom(error);

        for (; *text; text += *text == ',') {
                _cleanup_error_ Error cause = SQFSD_ERROR_NULL;
                char *end = word;

                for (; *text && *text != ','; *end++ = *text++)
                        text += text[0] == '\\' && text[1];
                *end = '\0';

                int r = *word ? take_word(options, word, &cause) : 0;
                if (r < 0 && first_failure == 0)
                        first_failure = error_set(error, r, "-o %.*s: %s", (int) strcspn(word, "="), word,
                                                  sqfsd_error_message(&cause));
        }
        return first_failure;
}

/* Of two words that contradict each other the later counts. */
char *mount_options_for_fuse(const MountOptions *options, const char *image_name, bool writable) {
        static const char defaults[] = "-onosuid,nodev,subtype=sqfsd,fsname=";
        const char *fixed = writable ? "rw,noatime" : "ro";
        _cleanup_free_ char *absolute = realpath(image_name, NULL);
        _cleanup_array_ Buffer text = {};

        if (buffer_append(&text, defaults, strlen(defaults)) < 0 ||
            append_quoted(&text, absolute ?: image_name) < 0 || buffer_append(&text, ",", 1) < 0 ||
            buffer_append(&text, options->for_fuse.items, options->for_fuse.n) < 0 ||
            buffer_append(&text, fixed, strlen(fixed) + 1) < 0)
                return NULL;
        return (char *) TAKE_PTR(text.items);
}

/* A reader that has gone must not end the mount. */
static int send_result(int fd, char result) {
        (void) signal(SIGPIPE, SIG_IGN);
        return write(fd, &result, 1) < 0 ? -errno : 0;
}

/* A script may open the pipe only after we have returned. So a child waits for that, and holds nothing that
 * would keep the mount or the script's other pipes open. */
static int send_result_later(const char *path, char result) {
        sigset_t none;

        pid_t pid = fork();
        if (pid != 0)
                return pid < 0 ? -errno : 0;

        sigemptyset(&none);
        (void) sigprocmask(SIG_SETMASK, &none, NULL);
        close_descriptors_from(0);
        _exit(send_result(open(path, O_WRONLY), result) < 0 ? EXIT_FAILURE : EXIT_SUCCESS);
}

static int notify_pipe(const char *path, char result) {
        struct stat status;

        if (stat(path, &status) < 0)
                return -errno;
        if (!S_ISFIFO(status.st_mode))
                return -ESPIPE;

        _cleanup_close_ int fd = open(path, O_WRONLY | O_NONBLOCK | O_CLOEXEC);
        if (fd < 0)
                return errno == ENXIO ? send_result_later(path, result) : -errno;
        return send_result(fd, result);
}

void mount_options_notify(const MountOptions *options, bool mounted) {
        char result = mounted ? 's' : 'f';
        int r;

        if (options->notify_pipe && (r = notify_pipe(options->notify_pipe, result)) < 0)
                print_warning("cannot notify %s: %s", options->notify_pipe,
                              r == -ESPIPE ? "it is not a named pipe" : strerrordesc_np(-r));

        if (options->notify_fd == OPTION_UNSET)
                return;

        r = send_result(options->notify_fd, result);
        if (r < 0)
                print_warning("cannot notify descriptor %" PRIi64 ": %s", options->notify_fd,
                              strerrordesc_np(-r));
        if (options->notify_fd > STDERR_FILENO)
                (void) close(options->notify_fd);
}
