/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <stdarg.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/escape.h"
#include "common/print.h"

static void print_message(const char *level, const char *message) {
        /* Where both streams go to one place, results come before what is said about them. */
        (void) fflush(stdout);
        if (level)
                fprintf(stderr, "%s: %s: %s\n", program_invocation_short_name, level, message);
        else
                fprintf(stderr, "%s\n", message);
}

void print_error(const Error *error) {
        print_message("error", sqfsd_error_message(error));
}

_printf_(2, 0) static void print_formatted(const char *level, const char *format, va_list arguments) {
        _cleanup_free_ char *text = NULL;

        if (vasprintf(&text, format, arguments) < 0)
                text = NULL;

        _cleanup_free_ char *escaped = text ? escape_message(text) : NULL;
        print_message(level, escaped ?: "out of memory");
}

void print_warning(const char *format, ...) {
        va_list arguments;

        va_start(arguments, format);
        print_formatted("warning", format, arguments);
        va_end(arguments);
}

void print_plain(const char *format, ...) {
        va_list arguments;

        va_start(arguments, format);
        print_formatted(NULL, format, arguments);
        va_end(arguments);
}

void print_name(FILE *stream, const char *name) {
        _cleanup_free_ char *escaped = escape_name(name);

        fputs(escaped ?: "(out of memory)", stream);
}

int print_flush(FILE *stream, Error *error) {
        if (fflush(stream) != 0)
                return error_set_errno(error, -errno, "cannot write the result");
        return ferror(stream) ? error_set(error, -EIO, "cannot write the result") : 0;
}

const char *format_size(char buffer[FORMAT_MAX], uint64_t bytes) {
        const char *unit = "KMGTPE";
        double value = bytes / 1024.0;

        /* A value from 1023.95 up would print as 1024.0, so it takes the next unit. */
        while (value >= 1023.95) {
                value /= 1024;
                unit++;
        }

        if (bytes < 1024)
                snprintf(buffer, FORMAT_MAX, "%" PRIu64 " B", bytes);
        else
                snprintf(buffer, FORMAT_MAX, "%.1f %ciB", value, *unit);
        return buffer;
}

const char *format_count(char buffer[FORMAT_MAX], uint64_t count) {
        char digits[FORMAT_MAX], *end = buffer;
        int n = snprintf(digits, sizeof(digits), "%" PRIu64, count);

        for (int i = 0; i < n; i++) {
                if (i > 0 && (n - i) % 3 == 0)
                        *end++ = ',';
                *end++ = digits[i];
        }
        *end = 0;
        return buffer;
}

const char *format_duration(char buffer[FORMAT_MAX], double seconds) {
        unsigned whole = MIN(seconds, UINT32_MAX);

        if (whole < 60)
                snprintf(buffer, FORMAT_MAX, "%.*f s", whole < 10 ? 2 : 0, seconds);
        else if (whole < 3600)
                snprintf(buffer, FORMAT_MAX, "%u min %u s", whole / 60, whole % 60);
        else
                snprintf(buffer, FORMAT_MAX, "%u h %u min", whole / 3600, whole / 60 % 60);
        return buffer;
}
