/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#ifdef __cplusplus
extern "C" {
#endif

/**
 * Why a call failed. Functions return a negative errno value and, unless their `error` argument is NULL,
 * fill in one of these. Start from SQFSD_ERROR_NULL and release it with sqfsd_error_done().
 */
typedef struct sqfsd_error {
        int code;      /**< The negative errno value that the call returned, or 0. */
        char *message; /**< Private: use sqfsd_error_message(). */
} sqfsd_error;

#define SQFSD_ERROR_NULL ((sqfsd_error){ 0, 0 })

/** One line of UTF-8, safe to print on a terminal. Never NULL; valid until the error is released. */
const char *sqfsd_error_message(const sqfsd_error *error);

/** Frees the message and makes the error ready for another call. */
void sqfsd_error_done(sqfsd_error *error);

#ifdef __cplusplus
}
#endif
