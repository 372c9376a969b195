/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Why the preloaded library cannot serve the program in this file, as the end of a sentence that begins with
 * "the command". NULL if nothing shows. */
const char *program_obstacle(const char *path, const char *library);
