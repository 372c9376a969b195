/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Growing arrays. A zeroed one is empty. */

#include <stdlib.h>

#include "base/macro.h"

#define ARRAY(type)                 \
        struct {                    \
                type *items;        \
                size_t n, capacity; \
        }

_must_check_ int array_grow(void *items_pointer, size_t *capacity, size_t needed, size_t item_size);

/* Makes room for `more` items after the last. Returns 0 or -ENOMEM. */
#define array_reserve(array, more)                                                      \
        ((array)->capacity - (array)->n >= (more)                                       \
                 ? 0                                                                    \
                 : array_grow(&(array)->items, &(array)->capacity, (array)->n + (more), \
                              sizeof(*(array)->items)))

/* Returns 0 or -ENOMEM. */
#define array_append(array, ...) \
        (array_reserve(array, 1) < 0 ? -ENOMEM : ((array)->items[(array)->n++] = (__VA_ARGS__), 0))

#define array_done(array) \
        (free((array)->items), (array)->items = NULL, (void) ((array)->n = (array)->capacity = 0))

/* For `_cleanup_array_ ARRAY(int) numbers = {};` */
void array_donep(void *array);
#define _cleanup_array_ _cleanup_(array_donep)

typedef ARRAY(uint8_t) Buffer;

_must_check_ int buffer_append(Buffer *buffer, const void *bytes, size_t size);
