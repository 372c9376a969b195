/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/cleanup.h"
#include "base/error.h"

#define TEST(name) static void name(_unused_ void **state)

#define TEST_MAIN(...)                                             \
        int main(void) {                                           \
                const struct CMUnitTest tests[] = { __VA_ARGS__ }; \
                return cmocka_run_group_tests(tests, NULL, NULL);  \
        }

/* The same numbers for the same seed, on every host. */
static inline uint32_t test_random(uint64_t *seed) {
        *seed = *seed * 6364136223846793005U + 1442695040888963407U;
        return *seed >> 32;
}
