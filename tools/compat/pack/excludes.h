/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* The excludes of mksquashfs and sqfstar. With -wildcards or -regex, and always for sqfstar, each is a
 * pattern for paths in the image. Otherwise it is a file of the host, which is left out under all its names.
 */

#include "compat/pack/sources.h"

/* Takes every -ef and -e, and the operands from `first_operand` on. */
int excludes_add(HostSources *sources, Command *command, size_t first_operand, Error *error);
