/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* What xz and lzma share: both go through liblzma's stream interface. */

#include <lzma.h>

#include "base/cleanup.h"

/* A decoder's state is a bare stream. */
void *liblzma_decoder_create(void);
void liblzma_decoder_destroy(void *state);

/* Gives a started stream all of its input at once. */
lzma_ret
liblzma_run(lzma_stream *stream, const uint8_t *input, size_t size, uint8_t *output, size_t capacity);

/* The largest dictionary that a block may declare: that of xz -9, which a writer may leave in place. */
#define XZ_DICTIONARY_MAX MIB(64)

/* Through our own decoder. Returns -1 for a block that is damaged or unusual, which liblzma then judges. */
int xz_expand_quickly(const uint8_t *input, size_t size, uint8_t *output, size_t capacity);
