/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "base/macro.h"

static inline unsigned high_bit(uint32_t value) {
        return 31 - __builtin_clz(value);
}

/* log2() in 256ths, good to a hundredth. The value must not be 0. Between two powers of two it is a
 * straight line, plus a parabola of weight 89/256 for the bulge of the curve. */
static inline uint32_t log2_cost(uint32_t value) {
        unsigned whole = high_bit(value);
        uint32_t fraction = value << (31 - whole) >> 23 & 0xff;

        return 256 * whole + fraction + (fraction * (256 - fraction) * 89 >> 16);
}
