/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* The flags of mksquashfs and unsquashfs, so that an error can say what to type instead. */

#include "options/option-table.h"

typedef struct ForeignFlag {
        const char *words;  /* without their dash, and with spaces between them */
        const char *flag;   /* the name of ours, or NULL */
        const char *advice; /* what follows that flag, or stands for it; may be NULL */
} ForeignFlag;

/* Where the two programs disagree, the one that does a verb's work is meant. NULL if neither has it. */
const ForeignFlag *foreign_flag_find(const char *name, OptionUse uses, const char **ret_program);
