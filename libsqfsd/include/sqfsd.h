/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/** libsqfsd: jobs for sqfsd, and a reader for SquashFS images. Build with `pkg-config sqfsd`. */

#include "sqfsd-client.h"
#include "sqfsd-error.h"
#include "sqfsd-image.h"
