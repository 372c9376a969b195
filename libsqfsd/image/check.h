/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Checks for verify, of structures that ordinary reading skips or does not cross-check. */

#include "base/report.h"
#include "image/image.h"

/* That each entry of a directory's index gives the position and first name of a header, in order. */
int image_check_index(Image *image, const ImageInode *directory, Error *error);

/* That the export table, if there is one, leads to this inode. */
int image_check_export(Image *image, const ImageInode *inode, Error *error);

/* Reads every metadata block, and warns of those that other readers refuse. */
int image_check_tables(Image *image, const CodecOptions *options, Report *report, Error *error);

/* The warning for a block that codec_kernel_objection() objects to. */
int image_warn_objection(const char *objection, Report *report, Error *error);
