/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "base/error.h"

/* If $SQFS_CMDLINE names a directory, adds the command line to the file sqfs_cmdline in it. */
int command_log_append(char **argv, Error *error);
