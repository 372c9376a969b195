/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/descriptors.h"
#include "base/temporary.h"
#include "wrapper/container.h"

static int read_cancelable(void *userdata, uint64_t offset, void *bytes, size_t size, Error *error) {
        CancelableFile *file = userdata;

        int r = file->report ? report_check_canceled(file->report, error) : 0;
        return r < 0 ? r : file_read_descriptor(&file->descriptor, offset, bytes, size, error);
}

static int write_sparse(int fd, uint64_t offset, const uint8_t *bytes, size_t size) {
        struct stat status;

        if (bytes_all_equal(bytes, size, 0) && fstat(fd, &status) >= 0 &&
            offset >= (uint64_t) status.st_size)
                return ftruncate(fd, offset + size) < 0 ? -errno : 0;
        return pwrite_all(fd, bytes, size, offset);
}

static int write_scratch(void *userdata, uint64_t offset, const void *bytes, size_t size, Error *error) {
        const CancelableFile *file = userdata;

        int r = file->report ? report_check_canceled(file->report, error) : 0;
        if (r < 0)
                return r;

        r = write_sparse(file->descriptor.fd, offset, bytes, size);
        if (r < 0)
                return error_set_errno(error, r, "cannot write the temporary file ($TMPDIR moves it)");
        return 0;
}

WrapperFile cancelable_file(const CancelableFile *file) {
        return (WrapperFile){ read_cancelable, write_scratch, (void *) file };
}

int scratch_file_open(const CancelableFile *like, CancelableFile *ret, Error *error) {
        int fd = temporary_open_scratch(NULL);
        if (fd < 0)
                fd = memfd_create("sqfsd-content", MFD_CLOEXEC);
        if (fd < 0)
                return error_set_errno(error, -errno, "cannot create a temporary file");

        *ret = (CancelableFile){ { fd, like->descriptor.name }, like->report };
        return 0;
}

int container_new(
        const ContainerType *type, void *state, const ContainerProbe *probe, Container **ret, Error *error) {
        _cleanup_(container_freep) Container *container = malloc(sizeof(*container));
        if (!container) {
                type->free_state(state);
                return error_oom(error);
        }

        *container = (Container){
                .type = type,
                .state = state,
                .outer = probe->outer,
                .file = probe->file,
                .file_size = probe->region.end,
                .content.descriptor.fd = -EBADF,
                .dump_capacity = UINT64_MAX,
        };
        int r = scratch_file_open(&probe->file, &container->content, error);
        if (r < 0)
                return r;

        *ret = TAKE_PTR(container);
        return 0;
}

Container *container_free(Container *container) {
        if (container) {
                container->type->free_state(container->state);
                safe_close(container->content.descriptor.fd);
                free(container);
        }
        return NULL;
}

int container_append(Container *container, uint64_t *budget, const void *bytes, size_t size, Error *error) {
        if (size > *budget)
                return error_set(error, -EFBIG,
                                 "it expands to more than the limit of %" PRIu64
                                 " GiB; take it out of its %s wrapper first",
                                 CONTAINER_BYTES_MAX >> 30, container->type->name);

        *budget -= size;
        container->size += size;
        return write_scratch(&container->content, container->size - size, bytes, size, error);
}
