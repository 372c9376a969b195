/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <string.h>

#include "base/array.h"

int array_grow(void *items_pointer, size_t *capacity, size_t needed, size_t item_size) {
        size_t grown = MAX(needed, *capacity + *capacity / 2 + 4);
        void *items;

        /* Copied, since the caller's pointer is not of type void *. */
        memcpy(&items, items_pointer, sizeof(items));
        items = reallocarray(items, grown, item_size);
        if (!items)
                return -ENOMEM;

        memcpy(items_pointer, &items, sizeof(items));
        *capacity = grown;
        return 0;
}

void array_donep(void *array) {
        void *items;

        memcpy(&items, array, sizeof(items));
        free(items);
}

int buffer_append(Buffer *buffer, const void *bytes, size_t size) {
        if (size == 0)
                return 0;
        if (size > SIZE_MAX - buffer->n || array_reserve(buffer, size) < 0)
                return -ENOMEM;

        memcpy(buffer->items + buffer->n, bytes, size);
        buffer->n += size;
        return 0;
}
