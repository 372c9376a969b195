/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* What a command may leave behind that makes its success a false one. */

#include "view/staged-image.h"

/* A process in the background, such as the shell's >(...), may be about to finish a file. */
void wait_for_writers(const StagedImage *staged);
int check_for_writers(const StagedImage *staged, Error *error);

/* A program that does not see the image has a stand-in for its working directory, and root can create files
 * even there. Removes the stand-ins that are empty. */
int check_for_lost_files(const char *folder, Error *error);
