/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Our own encoders are compiled twice on x86-64 and arm64, and once elsewhere. The *scalar variant* is plain
 * C. The *vector variant* may use AVX2, BMI and LZCNT, or NEON, and encoder.c runs it where the processor
 * has them. Both must give the same bytes.
 *
 * meson.build lists the files, and defines VECTORS for them as 0 or 1. So that the two copies can be linked
 * into one program, the declaration of each function that they export ends in VARIANT_SYMBOL(). To any other
 * file, such a declaration means the scalar variant. */

#ifndef VECTORS
#define VECTORS 0
#endif

#if VECTORS
#define VARIANT(name) name##_vector
#define VARIANT_SYMBOL(name) __asm__(#name "_vector")
#else
#define VARIANT(name) name##_scalar
#define VARIANT_SYMBOL(name) __asm__(#name "_scalar")
#endif

#if VECTORS && defined(__x86_64__)
#include <immintrin.h>
#define VECTORS_AVX2 1
#else
#define VECTORS_AVX2 0
#endif

#if VECTORS && defined(__aarch64__)
#include <arm_neon.h>
#define VECTORS_NEON 1
#else
#define VECTORS_NEON 0
#endif
