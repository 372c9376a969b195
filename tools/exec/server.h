/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Serves a view to the preloaded library, with a thread for each connection. */

#include "view/staged-image.h"

typedef struct ExecServer ExecServer;

/* Whether this process is itself served by one. The library can show only one image. */
bool exec_is_nested(void);

/* The image is to appear at `point`. */
int exec_server_start(const StagedImage *staged, const char *point, ExecServer **ret, Error *error);

/* Cuts off any process that is still connected. Nothing uses the view after that. */
ExecServer *exec_server_stop(ExecServer *server);
DEFINE_CLEANUP(ExecServer *, exec_server_stop);

const char *exec_server_folder(const ExecServer *server);

/* The folder of those that are empty. */
const char *exec_server_stand_ins(const ExecServer *server);

/* As LD_PRELOAD can take it. */
const char *exec_server_library(const ExecServer *server);
