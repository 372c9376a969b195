/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include <sys/uio.h>

#include "base/digest.h"

/* The same as digest_add() on each of two SHA-256 digests, but faster on some processors. */
void sha256_add_pair(Digest digests[static 2], const struct iovec inputs[static 2]);
