/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "compat/frontend.h"

/* Mends an image that the original was appending to when it died. Our own appending leaves nothing to mend.
 */
int recover_image(const Command *command, const char *path, Error *error);
