/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "wrapper/file.h"

/* Returns 1 if the span ends in the signature of a RAUC bundle, else 0. */
int rauc_ends_in_signature(const WrapperFile *file, Span span, Error *error);
