/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* The walk before an extraction. It counts the chosen entries for the header, and takes out those that the
 * original would not write: devices for an ordinary user, and names that the destination has already. So
 * these get the original's messages, one each, and a fatal one comes before anything is written. */

#include "compat/unpack/state.h"

typedef struct ExtractionSurvey {
        uint64_t n_entries, n_inodes, n_blocks; /* as the original counts them; with what is taken out */
        Buffer list;                            /* of the entries to write */
        bool incomplete;                        /* something cannot be restored */
        bool failed;                            /* the original would have stopped there */
} ExtractionSurvey;

/* Fills in a zeroed survey. */
int survey_run(ExtractionSurvey *survey, const Unsquashfs *state, Error *error);
void survey_done(ExtractionSurvey *survey);
