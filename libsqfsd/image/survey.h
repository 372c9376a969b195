/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Which of the format's features an image uses, as against those that its superblock allows. */

#include "codec/evidence.h"
#include "image/image.h"

typedef struct ImageSurvey {
        StreamEvidence streams; /* empty for other codecs than xz and lzma, and for a vendor's LZMA */

        /* Where the last, partial block of a file lies. A small file is one that has no other. */
        bool small_files_in_blocks, tails_in_blocks, tails_in_fragments;
} ImageSurvey;

/* Reads the inode table and the first bytes of every block, and expands no data. Damage ends it early, and
 * is left to whoever needs that part: a damaged image may be what is being replaced. */
int image_survey(Image *image, ImageSurvey *ret, Error *error);

CodecSettings image_codec_settings(const Image *image, const ImageSurvey *survey);
