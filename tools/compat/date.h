/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "base/error.h"

/* Takes seconds since 1970, or any text that date(1) understands, such as "last week"; for that it runs
 * date. An empty text is 0. The result is one that an image can store. */
int date_parse(const char *text, int64_t *ret, Error *error);
