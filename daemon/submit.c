/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Turns a call of Pack, Unpack, Repack or Verify into a job, or says by name what is wrong with it. */

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "access.h"
#include "bus.h"
#include "options/options-bus.h"
#include "protocol/protocol.h"
#include "queue.h"

#define TYPE_BIT(mode) (1U << (((mode) &S_IFMT) >> 12))
#define SEEKABLE (TYPE_BIT(S_IFREG) | TYPE_BIT(S_IFBLK))
#define STREAMS (SEEKABLE | TYPE_BIT(S_IFIFO) | TYPE_BIT(S_IFSOCK) | TYPE_BIT(S_IFCHR))

typedef struct DescriptorRule {
        unsigned types;
        int access; /* O_RDONLY or O_WRONLY, which O_RDWR satisfies too; O_PATH for none */
        const char *wanted;
} DescriptorRule;

static const DescriptorRule source_rule = { STREAMS | TYPE_BIT(S_IFDIR), O_RDONLY, "a directory or a tar" };
static const DescriptorRule image_rule = { SEEKABLE, O_RDONLY,
                                           "an image in a regular file or on a block device" };
static const DescriptorRule stream_rule = { STREAMS, O_WRONLY,
                                            "a file, a pipe or a device, or come with a name" };
static const DescriptorRule parent_rule = { TYPE_BIT(S_IFDIR), O_PATH,
                                            "a directory, as a name comes with it" };
static const DescriptorRule destination_rule = { TYPE_BIT(S_IFDIR), O_RDONLY, "a directory" };

/* Asks only for what the kernel has at hand, so that no file system can hold the bus thread up. */
static int file_type(int fd) {
        struct statx status;
        struct stat fallback;

        if (statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_TYPE, &status) == 0)
                return status.stx_mode;
        return fstat(fd, &fallback) < 0 ? -errno : (int) fallback.st_mode;
}

/* Returns a duplicate. */
static int take_descriptor(int fd, const char *name, const DescriptorRule *rule, Error *error) {
        int flags = fcntl(fd, F_GETFL), mode = file_type(fd);

        if (flags < 0 || mode < 0 || !(TYPE_BIT(mode) & rule->types))
                return error_set(error, -EBADF, "%s must be %s", name, rule->wanted);
        if (rule->access != O_PATH &&
            ((flags & O_PATH) || ((flags & O_ACCMODE) != rule->access && (flags & O_ACCMODE) != O_RDWR)))
                return error_set(error, -EBADF, "%s is not open for %s", name,
                                 rule->access == O_RDONLY ? "reading" : "writing");

        fd = fcntl(fd, F_DUPFD_CLOEXEC, 3);
        return fd < 0 ? error_set_errno(error, -errno, "the daemon cannot hold %s", name) : fd;
}

static int read_entry(sd_bus_message *call, Job *job, Error *error) {
        _cleanup_free_ char *name = NULL;

        int r = bus_read_name(call, &name);
        if (r == -EINVAL)
                return error_set(error, -EILSEQ, "the output's name holds a NUL byte");
        if (r < 0 || !*name)
                return r;
        if (strlen(name) > NAME_MAX || strchr(name, '/') || strcmp(name, ".") == 0 ||
            strcmp(name, "..") == 0)
                return error_set(error, -EILSEQ, "'%.300s' cannot be the name of a file in a directory",
                                 name);

        job->request.output_entry = job_status_keep(&job->status, name);
        return job->request.output_entry ? 0 : -ENOMEM;
}

static int keep_names(Job *job) {
        JobRequest *request = &job->request;
        JobStatus *status = &job->status;
        const char *output = request->options.output_name ?: request->output_entry ?: "the output";

        request->input_name =
                strings_keep(&status->strings, request->options.input_name ?: "the input", PATH_MAX);
        request->output_name =
                request->kind == JOB_VERIFY ? "" : strings_keep(&status->strings, output, PATH_MAX);
        if (!request->input_name || !request->output_name)
                return -ENOMEM;

        status->input = request->input_name;
        status->output = request->output_name;
        return 0;
}

static int take_descriptors(JobRequest *request, int input_fd, int output_fd, Error *error) {
        bool to_tree = request->kind == JOB_UNPACK && !request->options.tar;

        request->input_fd = take_descriptor(input_fd, request->input_name,
                                            request->kind == JOB_PACK ? &source_rule : &image_rule, error);
        if (request->input_fd < 0 || request->kind == JOB_VERIFY)
                return MIN(request->input_fd, 0);

        if (to_tree && request->output_entry)
                return error_set(error, -EILSEQ,
                                 "to unpack into a directory, pass that directory and an empty name");

        const DescriptorRule *rule = to_tree                 ? &destination_rule
                                     : request->output_entry ? &parent_rule
                                                             : &stream_rule;
        request->output_fd = take_descriptor(output_fd, request->output_name, rule, error);
        return MIN(request->output_fd, 0);
}

static int read_request(sd_bus_message *call, Job *job, Error *error) {
        JobRequest *request = &job->request;
        int input_fd, output_fd = -EBADF;

        while (strcmp(sd_bus_message_get_member(call), job_method_name(request->kind)) != 0)
                request->kind++;

        int r = sd_bus_message_read(call, "h", &input_fd);
        if (r >= 0 && request->kind != JOB_VERIFY) {
                r = sd_bus_message_read(call, "h", &output_fd);
                if (r >= 0)
                        r = read_entry(call, job, error);
        }
        if (r >= 0)
                r = options_from_message(&request->options, request->kind, call, error);
        if (r >= 0)
                r = keep_names(job);
        if (r >= 0)
                r = take_descriptors(request, input_fd, output_fd, error);
        if (r < 0)
                return error_set_errno(error, r, "cannot read the call");

        if (request->options.detach && job->manager->scope == SCOPE_PRIVATE)
                return error_set(error, -EINVAL,
                                 "a private daemon ends with its client, and so cannot detach a job");

        job->status.kind = request->kind;
        job->status.detached = request->options.detach;
        job->descriptors = 1 + (request->output_fd >= 0) + options_count_files(&request->options);
        return 0;
}

static const char *refusal_name(int code) {
        switch (-code) {
        case ENOKEY:
                return BUS_ERROR_UNKNOWN_OPTION;
        case EPROTOTYPE:
        case EINVAL:
                return BUS_ERROR_INVALID_OPTION;
        case EILSEQ:
                return BUS_ERROR_INVALID_NAME;
        case EBADF:
        case EISDIR:
        case ENOTDIR:
                return BUS_ERROR_BAD_DESCRIPTOR;
        case EDQUOT:
        case EMFILE:
                return BUS_ERROR_LIMIT_EXCEEDED;
        case ENOMEM:
                return SD_BUS_ERROR_NO_MEMORY;
        default:
                return SD_BUS_ERROR_INVALID_ARGS;
        }
}

int bus_submit(Manager *manager, sd_bus_message *call, uint32_t uid, sd_bus_error *error) {
        _cleanup_error_ Error cause = SQFSD_ERROR_NULL;
        _cleanup_(job_freep) Job *job = NULL;

        if (manager->stopping)
                return sd_bus_error_set(error, BUS_ERROR_SHUTTING_DOWN, "the daemon is stopping; try again");
        if (job_new(manager, &job) < 0 || !(job->client = strdup(access_sender(call))))
                return -ENOMEM;
        job->status.uid = uid;
        job->foreign = uid != manager->status.identity.uid;

        int r = read_request(call, job, &cause);
        if (r >= 0)
                r = queue_add(manager, job, &cause);
        if (r < 0)
                return sd_bus_error_set(error, refusal_name(r), sqfsd_error_message(&cause));

        /* The reply goes first, so that no signal about the job can overtake it. */
        uint64_t id = TAKE_PTR(job)->status.id;
        r = sd_bus_reply_method_return(call, "to", id, job_path(id).text);
        queue_advance(manager);
        return r < 0 ? r : 1;
}
