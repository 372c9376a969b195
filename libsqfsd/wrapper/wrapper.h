/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* All that surrounds an image in its file, and how to put it round a new one. The new image goes at the old
 * one's offset. A file that is only an image and its padding has a wrapper too, a bare one.
 *
 * wrapper.c explains the method, and layer.h how to add a type of layer. */

#include "base/cleanup.h"
#include "base/report.h"

/* A file, by offsets from its start. Each call transfers all of `size` or fails with a message that names
 * the file. A job's callbacks are also where it notices a cancel. */
typedef struct WrapperFile {
        int (*read)(void *userdata, uint64_t offset, void *bytes, size_t size, Error *error);
        int (*write)(void *userdata, uint64_t offset, const void *bytes, size_t size, Error *error);
        void *userdata;
} WrapperFile;

/* The callback that reads from a descriptor; `userdata` points to one of these. */
typedef struct NamedDescriptor {
        int fd;
        const char *name;
} NamedDescriptor;

int file_read_descriptor(void *userdata, uint64_t offset, void *bytes, size_t size, Error *error);

typedef struct Wrapper Wrapper;

typedef struct WrapperSource {
        WrapperFile file; /* only read */
        const char *name; /* for messages */
        uint64_t file_size;
        bool fixed_size; /* a block device, which cannot grow */
        uint64_t image_offset;
        uint64_t image_size;     /* the superblock's bytes_used */
        uint32_t erase_block;    /* a power of two from --erase-block, or 0 to go by the file */
        const Wrapper *original; /* the one that this file was rebuilt from, if any */
        bool image_is_flashed;   /* it is no image but UBI, so the file is firmware even if bare */
        bool is_volume;          /* of UBI, to which no device tree's partitions apply */
        bool has_max_size;       /* the user has named a limit, which the job enforces */
        bool skips_device_trees; /* to be quick; see wrapper_skipped_limit() */
} WrapperSource;

/* The partition, or other fixed space, that has to take the image and what is flashed with it. */
typedef struct WrapperLimit {
        uint64_t start; /* where in the file its first byte lies */
        uint64_t size;
        const char *source; /* ends the sentence "the limit comes from ...": "the TP-Link header" */
} WrapperLimit;

/* Works out what surrounds the image. The source is copied, and what it points to is borrowed. */
int wrapper_open(const WrapperSource *source, Wrapper **ret, Error *error);
Wrapper *wrapper_free(Wrapper *wrapper);
DEFINE_CLEANUP(Wrapper *, wrapper_free);

/* Stable names such as "fwx0", "trx" or "unknown", outermost first; NULL past the last. A bare wrapper has
 * none. */
const char *wrapper_kind(const Wrapper *wrapper, size_t index);

/* Why the wrapper cannot be brought up to date, or NULL if it can. */
const char *wrapper_refusal(const Wrapper *wrapper);

/* The limit that a growing image meets first, or NULL if none is known. */
const WrapperLimit *wrapper_limit(const Wrapper *wrapper);

/* Whether a device tree that was skipped may hold a limit. */
bool wrapper_skipped_limit(const Wrapper *wrapper);

/* Checks the file as it is. A wrong checksum, length or overlay marker gives -EBADMSG, and a file that
 * passes its limit -EFBIG. Signatures are not checked, and a refusal is no fault. */
int wrapper_verify(const Wrapper *wrapper, Error *error);

/* The size of the largest image that fits, or UINT64_MAX if the file can simply grow. */
uint64_t wrapper_capacity(const Wrapper *wrapper);

/* Call this before any work. Fails with the refusal, if there is one, and for an unknown wrapper that is to
 * be overwritten `in_place`. Warns about checksums and signatures that may no longer hold. */
int wrapper_check(const Wrapper *wrapper, bool in_place, Report *report, Error *error);

/* Gives the size that wrapper_rebuild() would, or its refusal, and writes nothing. */
int wrapper_measure(const Wrapper *wrapper, uint64_t image_size, uint64_t *ret_size, Error *error);

/* Call this with the new file's size. Warns if it is firmware that grew although no limit is known. */
int wrapper_check_growth(const Wrapper *wrapper, uint64_t file_size, Report *report, Error *error);

/* Warns if the new file, `result`, leaves the overlay too little flash to be mounted, and the old did not.
 */
int wrapper_check_overlay(const Wrapper *wrapper, const Wrapper *result, Report *report, Error *error);

/* The caller has written a new image of `image_size` bytes, without padding, at `image_offset` of `output`.
 * This writes all before and after it, with sizes and checksums up to date, and gives the size of the whole.
 * An image that does not fit gives -EFBIG with the limit, its source and the excess. */
int wrapper_rebuild(const Wrapper *wrapper,
                    const WrapperFile *output,
                    uint64_t image_size,
                    uint64_t *ret_size,
                    Error *error);
