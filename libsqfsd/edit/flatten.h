/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Lays tars over the tree by the rules of the OCI image specification. */

#include "source/layers.h"

/* The lowest layer comes first. Once for each source. */
int flatten_layers(Source *source, Tree *tree, const TarInput *layers, size_t n, Error *error);
