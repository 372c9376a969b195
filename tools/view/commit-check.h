/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "common/command.h"

/* Fails, with the reason, if no change could ever be committed to the image at this absolute path. It prints
 * nothing. */
int commit_check(Command *command, const char *path, Error *error);
