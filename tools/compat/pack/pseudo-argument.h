/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "base/error.h"

/* Returns whether an argument of -p, which is not blank, is to be read as the lines of a -pf file are.
 * Otherwise it is one definition. */
int pseudo_argument_has_lines(const char *text, Error *error);
