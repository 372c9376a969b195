/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Loads a shared library on first use into a table of functions that its user owns:
 *
 *     #define CRYPTO_FUNCTIONS(X) X(SHA256) X(OpenSSL_version)
 *     typedef struct Crypto { CRYPTO_FUNCTIONS(LIBRARY_MEMBER) } Crypto;
 *
 *     r = library_load(SONAME_LIBCRYPTO, LIBRARY_NAMES(CRYPTO_FUNCTIONS), &crypto, error);
 */

#include "base/error.h"

#define LIBRARY_MEMBER(function) __typeof__(function) *(function);
#define LIBRARY_NAME(function) #function,
#define LIBRARY_NAMES(list) ((const char *const[]){ list(LIBRARY_NAME) NULL })

/* `soname` is one of the SONAME_* in config.h, which name the libraries whose headers the build used. The
 * library stays loaded until the process ends. */
int library_load(const char *soname, const char *const *names, void *ret_table, Error *error);
