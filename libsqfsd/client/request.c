/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "client/container-name.h"
#include "client/internal.h"

int request_new(JobKind kind, Options *options, sqfsd_request **ret, Error *error) {
        int r = options_inherit(options, kind, error);
        if (r < 0)
                return r;

        sqfsd_request *request = malloc(sizeof(*request));
        if (!request)
                return error_oom(error);

        *request = (sqfsd_request){
                .kind = kind,
                .options = *options,
                .input_fd = -EBADF,
                .output = REQUEST_OUTPUT_NONE,
        };
        options_init(options);

        *ret = request;
        return 0;
}

void request_set_embedded_daemon(sqfsd_request *request, EmbeddedDaemon daemon) {
        request->embedded_daemon = daemon;
}

_public_ int sqfsd_request_new(const char *kind, sqfsd_request **ret, sqfsd_error *error) {
        Options options;

        if (!kind || !ret)
                return error_misuse(error);

        int r = job_kind_from_name(kind);
        if (r < 0)
                return error_set(error, -EINVAL, "there is no kind of job named '%s'", kind);

        options_init(&options);
        return request_new(r, &options, ret, error);
}

_public_ sqfsd_request *sqfsd_request_free(sqfsd_request *request) {
        if (!request)
                return NULL;

        options_done(&request->options);
        safe_close(request->input_fd);
        request_output_done(&request->output);
        free(request);
        return NULL;
}

_public_ int
sqfsd_request_set_option(sqfsd_request *request, const char *name, const char *value, sqfsd_error *error) {
        if (!request || !name)
                return error_misuse(error);

        return options_set(&request->options, name, value, error);
}

_public_ void sqfsd_request_set_detached(sqfsd_request *request, int detached) {
        if (request)
                request->options.detach = detached;
}

size_t request_count_descriptors(const sqfsd_request *request) {
        return (request->kind == JOB_VERIFY ? 1 : 2) + options_count_files(&request->options);
}

static int set_name(char **field, const char *name, Error *error) {
        char *copy = strdup(name);
        if (!copy)
                return error_oom(error);

        free(*field);
        *field = copy;
        return 0;
}

static int set_input(sqfsd_request *request, int fd, const char *name, Error *error) {
        if (fd < 0)
                return error_set_errno(error, -errno, "cannot open %s", name);

        /* What the name of an earlier input said goes with it. */
        if (request->input_fd >= 0) {
                request_forget_companions(request);
                request->options.container = false;
                free(TAKE_PTR(request->options.container_tag));
        }

        safe_close(request->input_fd);
        request->input_fd = fd;
        return set_name(&request->options.input_name, name, error);
}

_public_ int
sqfsd_request_set_input_fd(sqfsd_request *request, int fd, const char *name, sqfsd_error *error) {
        if (!request || !name)
                return error_misuse(error);

        return set_input(request, fcntl(fd, F_DUPFD_CLOEXEC, 3), name, error);
}

static int open_input(sqfsd_request *request, const char *path, Error *error) {
        if (strcmp(path, "-") != 0) {
                /* Only a pack can use a pipe, so nothing else waits for its writer. */
                int flags = O_RDONLY | O_NOCTTY | O_CLOEXEC;
                struct stat status;
                if (request->kind != JOB_PACK && stat(path, &status) == 0 && S_ISFIFO(status.st_mode))
                        flags |= O_NONBLOCK;
                return set_input(request, open(path, flags), path, error);
        }

        if (isatty(STDIN_FILENO))
                return error_set(error, -EINVAL,
                                 "standard input is a terminal; redirect it, or name a file");
        return sqfsd_request_set_input_fd(request, STDIN_FILENO, "standard input", error);
}

static int open_container(sqfsd_request *request, const char *rest, Error *error) {
        size_t length = container_path_length(rest);
        if (length == 0)
                return error_set(error, -EINVAL, "the source has a container image's prefix, but no path");

        _cleanup_free_ char *path = strndup(rest, length);
        if (!path)
                return error_oom(error);

        int r = open_input(request, path, error);
        if (r < 0)
                return r;

        const char *tag = rest + length + (rest[length] == ':');
        request->options.container = true;
        return *tag ? set_name(&request->options.container_tag, tag, error) : 0;
}

_public_ int sqfsd_request_set_input(sqfsd_request *request, const char *path, sqfsd_error *error) {
        if (!request || !path)
                return error_misuse(error);

        size_t prefix = request->kind == JOB_PACK ? container_prefix_length(path) : 0;
        if (prefix > 0 && lstat(path, &(struct stat){}) < 0)
                return open_container(request, path + prefix, error);

        int r = open_input(request, path, error);
        bool reads_seal =
                request->kind == JOB_VERIFY || (request->kind == JOB_REPACK && !request->options.image_only);
        return r < 0 || !reads_seal || strcmp(path, "-") == 0
                       ? r
                       : request_open_companions(request, path, error);
}

_public_ int
sqfsd_request_set_output_fd(sqfsd_request *request, int fd, const char *name, sqfsd_error *error) {
        if (!request || !name || request->kind == JOB_VERIFY)
                return error_misuse(error);

        request_output_done(&request->output);
        request->output.fd = fcntl(fd, F_DUPFD_CLOEXEC, 3);
        if (request->output.fd < 0)
                return error_set_errno(error, -errno, "cannot write to %s", name);
        return set_name(&request->options.output_name, name, error);
}

_public_ int sqfsd_request_set_output(sqfsd_request *request, const char *path, sqfsd_error *error) {
        int r;

        if (!request || !path || request->kind == JOB_VERIFY)
                return error_misuse(error);

        request_output_done(&request->output);
        if (request->kind == JOB_UNPACK && !request->options.tar)
                r = request_output_open_directory(path, &request->output, error);
        else
                r = request_check_linked_output(request, path, error)
                            ?: request_output_open_file(path, request->options.force, &request->output,
                                                        error);
        if (r < 0)
                return r;

        return set_name(&request->options.output_name, strcmp(path, "-") == 0 ? "standard output" : path,
                        error);
}
