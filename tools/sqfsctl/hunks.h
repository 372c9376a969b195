/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "base/array.h"
#include "base/error.h"

/* Appends the hunks of a unified diff that turn one text into another, which differs from it. */
int hunks_find(const Buffer *old, const Buffer *new, Buffer *hunks, Error *error);
