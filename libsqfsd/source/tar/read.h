/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* A tar's members, one after the other. read.c has the method. */

#include "source/layers.h"
#include "source/tar/entry.h"
#include "tree/host-file.h"

typedef struct TarReader TarReader;

/* The input's digests are checked by the time that tar_reader_next() returns 0. */
int tar_reader_new(Source *source, const TarInput *input, TarReader **ret, Error *error);
TarReader *tar_reader_free(TarReader *tar);
DEFINE_CLEANUP(TarReader *, tar_reader_free);

/* Returns 1 and the next member, which is valid until the next call, or 0 at the end. */
int tar_reader_next(TarReader *tar, TarEntry **ret, Error *error);

/* Where the member's content begins: counted as in the input's file if the tar is plain, and rising in any
 * case. */
uint64_t tar_reader_offset(const TarReader *tar);

/* Gives a file the member's content. The provider belongs to the reader; if it is a sequential one, the
 * content is gone with the next member. */
int tar_reader_take_content(TarReader *tar, Inode *inode, Error *error);

/* What provides the content that can be read by offset, or NULL if the input is a pipe. */
const HostFileContent *tar_reader_file(const TarReader *tar);

/* For the progress display: about how many bytes of the tar are still to come, or 0 for a pipe. */
uint64_t tar_reader_estimate_rest(const TarReader *tar);
