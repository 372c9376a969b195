/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* A block device as an output. Private to this folder. */

#include "io/output.h"
#include "io/spool.h"

typedef struct DeviceOutput DeviceOutput;

/* `device` is open for reading and writing; it and the spool are borrowed. `file` stands for the spool, and
 * is what the job writes. Unless `always_stage` is set, it is changed to go on in the device once the spool
 * is full. */
int device_output_new(const IoFile *device,
                      const OutputSpool *spool,
                      bool always_stage,
                      Report *report,
                      IoFile *file,
                      DeviceOutput **ret,
                      Error *error);
DeviceOutput *device_output_free(DeviceOutput *output);

/* Whether the spool was given up, and with it the device's old content. */
bool device_output_is_in_place(const DeviceOutput *output);

/* Puts the spool's first `size` bytes on the device, if they fit. The caller syncs it. */
int device_output_publish(DeviceOutput *output, uint64_t size, Error *error);

/* Fails with -ENOSPC if the device ends before `end`. */
int device_check_room(int fd, const char *name, uint64_t end, Error *error);
