/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include <assert.h>
#include <errno.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define _cleanup_(function) __attribute__((cleanup(function)))
#define _printf_(string, first) __attribute__((format(printf, string, first)))
#define _public_ __attribute__((visibility("default")))
#define _unused_ __attribute__((unused))
#define _must_check_ __attribute__((warn_unused_result))

/* For the parts of a hot loop, which must stay in its registers. */
#define _always_inline_ static inline __attribute__((always_inline))

#define KIB(n) ((uint64_t) (n) << 10)
#define MIB(n) ((uint64_t) (n) << 20)
#define GIB(n) ((uint64_t) (n) << 30)

#define ELEMENTSOF(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member) ((type *) ((char *) (pointer) - (offsetof(type, member))))

/* These evaluate their arguments more than once. */
#undef MIN
#undef MAX
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define CLAMP(value, low, high) MIN(MAX(value, low), high)
#define CMP(a, b) (((a) > (b)) - ((a) < (b)))
#define DIV_ROUND_UP(value, unit) ((value) / (unit) + ((value) % (unit) != 0))
#define ROUND_UP(value, unit) (DIV_ROUND_UP(value, unit) * (unit))
