/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include <stdbool.h>

/* While paused, no thread's calls are counted or fail. */
void faults_pause(bool pause);
