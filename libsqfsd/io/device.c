/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* A block device cannot be replaced in one step, yet its old image must survive a job that fails. So the new
 * image is staged in a spool, and copied over only when it is complete and known to fit.
 *
 * An image's size is not known beforehand, so neither is whether the spool has room. When a write to the
 * spool finds none, the job gets a warning, what was staged moves to the device, and the job goes on there.
 * Transfers are plain calls under one mutex, so that none is in flight at that moment.
 *
 * Either way, the device never has a superblock that describes other data than it holds: the old one is
 * wiped and synced first, and the new one is written last, after a sync. */

#include <linux/fs.h>
#include <sys/ioctl.h>

#include "io/device.h"
#include "io/transfer.h"

/* The first sector, which holds the superblock or the wrapper's header. */
#define DEVICE_HEAD 512

/* Memory does not report that it is full, but gets the process killed. */
#define STAGED_IN_MEMORY_MAX MIB(64)

struct DeviceOutput {
        IoOverride override;
        IoFile device;
        const OutputSpool *spool;
        Report *report;

        pthread_mutex_t mutex;
        atomic_bool in_place;
};

int device_check_room(int fd, const char *name, uint64_t end, Error *error) {
        uint64_t capacity;

        if (ioctl(fd, BLKGETSIZE64, &capacity) < 0)
                return error_set_errno(error, -errno, "cannot get the size of %s", name);
        if (end > capacity)
                return error_set(error, -ENOSPC,
                                 "cannot write %s: No space left on device: it is %" PRIu64
                                 " bytes too small, and is left as it was",
                                 name, end - capacity);
        return 0;
}

static int sync_device(const IoFile *device, Error *error) {
        return fdatasync(device->fd) < 0 ? io_error(device, IO_WRITE, -errno, error) : 0;
}

static int copy_from_spool(const DeviceOutput *output, uint64_t size, Error *error) {
        const IoFile *device = &output->device;

        int r = io_write(device, 0, (const uint8_t[DEVICE_HEAD]){}, DEVICE_HEAD, error);
        if (r >= 0)
                r = sync_device(device, error);
        if (r >= 0)
                r = output_spool_copy(output->spool, DEVICE_HEAD, size, device, error);
        if (r >= 0)
                r = sync_device(device, error);
        return r < 0 ? r : output_spool_copy(output->spool, 0, MIN(size, DEVICE_HEAD), device, error);
}

/* Returns `cause`, the spool's own failure, where going on would destroy the old image in vain. */
static int give_up_spool(DeviceOutput *output, uint64_t needed, int cause) {
        const IoFile *device = &output->device;
        struct stat staged;

        if (fstat(output->spool->fd, &staged) < 0 ||
            device_check_room(device->fd, device->name, MAX(needed, (uint64_t) staged.st_size), NULL) < 0 ||
            report_check_canceled(output->report, NULL) < 0)
                return cause;

        report_note(output->report, "overwritten-in-place",
                    "there is no room to stage the output, so the device is overwritten in place, "
                    "and its old content is lost even if the job fails",
                    output->spool->name);
        output->in_place = true;
        output->override.name = device->name;

        int r = copy_from_spool(output, staged.st_size, NULL);
        (void) !ftruncate(output->spool->fd, 0);
        return r;
}

static int run_in_place(const DeviceOutput *output, IoRequest *request) {
        request->fd = output->device.fd;
        if (request->operation == IO_WRITE) {
                if (request->position == 0 && fdatasync(request->fd) < 0) /* the superblock */
                        return -errno;
                request_start_write_back(request);
        }
        return request_run_plainly(request);
}

static int run_request(IoOverride *override, IoRequest *request) {
        DeviceOutput *output = CONTAINER_OF(override, DeviceOutput, override);
        bool writes = request->operation == IO_WRITE;
        uint64_t end = request_end(request);

        LOCK_SCOPE(&output->mutex);
        if (output->in_place)
                return run_in_place(output, request);

        int r = writes && output->spool->in_memory && end > STAGED_IN_MEMORY_MAX
                        ? -ENOSPC
                        : request_run_plainly(request);
        if (!writes || (r != -ENOSPC && r != -EDQUOT && r != -EFBIG))
                return r;

        /* What the request has yet to write goes to the device. */
        r = give_up_spool(output, end, r);
        return r < 0 ? r : run_in_place(output, request);
}

int device_output_new(const IoFile *device,
                      const OutputSpool *spool,
                      bool always_stage,
                      Report *report,
                      IoFile *file,
                      DeviceOutput **ret,
                      Error *error) {
        DeviceOutput *output = malloc(sizeof(*output));
        if (!output)
                return error_oom(error);

        *output = (DeviceOutput){
                .override = { run_request, spool->name },
                .device = *device,
                .spool = spool,
                .report = report,
                .mutex = PTHREAD_MUTEX_INITIALIZER,
        };
        if (!always_stage)
                file->override = &output->override;

        *ret = output;
        return 0;
}

DeviceOutput *device_output_free(DeviceOutput *output) {
        free(output);
        return NULL;
}

bool device_output_is_in_place(const DeviceOutput *output) {
        return output->in_place;
}

int device_output_publish(DeviceOutput *output, uint64_t size, Error *error) {
        if (output->in_place)
                return 0;

        int r = device_check_room(output->device.fd, output->device.name, size, error);
        return r < 0 ? r : copy_from_spool(output, size, error);
}
