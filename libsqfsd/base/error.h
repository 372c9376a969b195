/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* Errors are a negative errno value plus one line of context. The first cause recorded wins, and it is
 * reported once, at the edge. Messages are escaped here, so file names can be passed as they are.
 * Every function accepts NULL for the error. */

#include "base/macro.h"
#include "sqfsd-error.h"

typedef sqfsd_error Error;

#define _cleanup_error_ _cleanup_(sqfsd_error_done)

void error_record(Error *error, int code, bool describe_code, const char *format, ...) _printf_(4, 5);
void error_record_prefix(Error *error, int code, const char *format, ...) _printf_(3, 4);

/* The code is read before the other arguments, which may change errno, and is always negative. */
#define ERROR_RETURN(code, call)                        \
        ({                                              \
                int given_ = (code);                    \
                int code_ = given_ < 0 ? given_ : -EIO; \
                call;                                   \
                code_;                                  \
        })

/* return error_set(error, -EBADMSG, "inode %u: block list leaves the image", number); */
#define error_set(error, code, ...) ERROR_RETURN(code, error_record(error, code_, false, __VA_ARGS__))

/* Appends the code's description: return error_set_errno(error, -errno, "cannot open %s", path); */
#define error_set_errno(error, code, ...) ERROR_RETURN(code, error_record(error, code_, true, __VA_ARGS__))

/* Puts "context: " before the message on the way up: return error_prefix(error, r, "%s", path); */
#define error_prefix(error, code, ...) ERROR_RETURN(code, error_record_prefix(error, code_, __VA_ARGS__))

#define error_oom(error) error_set(error, -ENOMEM, "out of memory")

/* Hands an error from one thread's variable to another's. Returns its code, 0 if there was none. */
int error_move(Error *to, Error *from);
