/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "base/report.h"
#include "image/image.h"
#include "pool/pool.h"
#include "verify/damage.h"

/* Checks every table, inode and block. The first fault in the tables ends it. Damaged data blocks do not:
 * the error then names the files that they belong to. What only some readers refuse is a warning. `damage`
 * is what a checksum has found already, or NULL. */
int verify_image(Image *image,
                 const DamageMap *damage,
                 WorkQueue *queue,
                 uint64_t memory,
                 Report *report,
                 Error *error);

/* Warns of what in the superblock, the options and the padding keeps an image from working everywhere. */
int verify_portability(const ImageInfo *info, Report *report, Error *error);
