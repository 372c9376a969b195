/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/error.h"
#include "base/escape.h"

static const char *describe(int code) {
        return strerrordesc_np(-code) ?: "Unknown error";
}

_public_ const char *sqfsd_error_message(const sqfsd_error *error) {
        return error && error->message ? error->message : describe(error ? error->code : 0);
}

_public_ void sqfsd_error_done(sqfsd_error *error) {
        if (!error)
                return;
        free(error->message);
        *error = SQFSD_ERROR_NULL;
}

/* Returns NULL when memory runs out. The error's message is then the description of its code. */
_printf_(2, 0) static char *compose(const char *cause, const char *format, va_list arguments) {
        _cleanup_free_ char *context = NULL, *joined = NULL;

        if (vasprintf(&context, format, arguments) < 0)
                return context = NULL;
        if (!cause)
                return escape_message(context);
        if (asprintf(&joined, "%s: %s", context, cause) < 0)
                return joined = NULL;
        return escape_message(joined);
}

void error_record(Error *error, int code, bool describe_code, const char *format, ...) {
        va_list arguments;

        if (!error || error->code != 0)
                return;

        va_start(arguments, format);
        *error = (Error){ code, compose(describe_code ? describe(code) : NULL, format, arguments) };
        va_end(arguments);
}

void error_record_prefix(Error *error, int code, const char *format, ...) {
        va_list arguments;

        if (!error)
                return;
        if (error->code == 0)
                error->code = code;

        va_start(arguments, format);
        char *message = compose(sqfsd_error_message(error), format, arguments);
        va_end(arguments);

        if (message) {
                free(error->message);
                error->message = message;
        }
}

int error_move(Error *to, Error *from) {
        int code = from->code;

        if (to && to->code == 0)
                *to = TAKE_VALUE(*from, SQFSD_ERROR_NULL);
        else
                sqfsd_error_done(from);
        return code;
}
