/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "image/image.h"

/* Tells an image from others, wherever it lies and whatever surrounds it. It is part of the staging format.
 */
int image_identity(const Image *image, uint64_t *ret, Error *error);
