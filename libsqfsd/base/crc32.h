/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "base/macro.h"

/* The CRC-32 of zlib and Ethernet, which starts at 0. */
uint32_t crc32_add(uint32_t crc, const void *bytes, size_t size);
