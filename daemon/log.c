/* SPDX-License-Identifier: LGPL-2.1-or-later */
#define SD_JOURNAL_SUPPRESS_LOCATION

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <systemd/sd-journal.h>

#include "base/escape.h"
#include "log.h"

#define MESSAGE_ID_JOB_ENDED "8d1c6f5e0b7a4e39a2c4d5f17e9b3a60"

typedef ARRAY(struct iovec) Entry;

static bool stderr_is_journal(void) {
        char stream[sizeof("18446744073709551615:18446744073709551615")];
        struct stat status;

        if (fstat(STDERR_FILENO, &status) < 0)
                return false;
        (void) snprintf(stream, sizeof(stream), "%ju:%ju", (uintmax_t) status.st_dev,
                        (uintmax_t) status.st_ino);
        return strcmp(stream, getenv("JOURNAL_STREAM") ?: "") == 0;
}

void log_message(int priority, const char *format, ...) {
        _cleanup_free_ char *text = NULL, *escaped = NULL;
        va_list arguments;

        va_start(arguments, format);
        if (vasprintf(&text, format, arguments) < 0)
                text = NULL;
        va_end(arguments);

        escaped = text ? escape_message(text) : NULL;
        if (stderr_is_journal())
                (void) fprintf(stderr, "<%d>%s\n", priority, escaped ?: format);
        else
                (void) fprintf(stderr, "sqfsd: %s%s\n", priority <= LOG_ERR ? "error: " : "",
                               escaped ?: format);
}

/* A field that memory does not suffice for is left out. */
_printf_(2, 3) static void entry_add(Entry *entry, const char *format, ...) {
        va_list arguments;
        char *text;

        if (array_reserve(entry, 1) < 0)
                return;

        va_start(arguments, format);
        int length = vasprintf(&text, format, arguments);
        va_end(arguments);
        if (length >= 0)
                entry->items[entry->n++] = (struct iovec){ text, length };
}

static void entry_done(Entry *entry) {
        for (size_t i = 0; i < entry->n; i++)
                free(entry->items[i].iov_base);
        array_done(entry);
}

static void entry_add_figure(Entry *entry, const Figure *figure) {
        char name[48] = {};

        for (size_t i = 0; figure->name[i] && i < sizeof(name) - 1; i++)
                name[i] = isalnum((unsigned char) figure->name[i]) ? toupper((unsigned char) figure->name[i])
                                                                   : '_';
        entry_add(entry, "SQFSD_FIGURE_%s=%" PRIu64, name, figure->value);
}

static void entry_add_job(Entry *entry, const JobStatus *status) {
        entry_add(entry, "MESSAGE_ID=" MESSAGE_ID_JOB_ENDED);
        entry_add(entry, "SQFSD_JOB=%" PRIu64, status->id);
        entry_add(entry, "SQFSD_KIND=%s", job_kind_name(status->kind));
        entry_add(entry, "SQFSD_STATE=%s", job_state_name(status->state));
        entry_add(entry, "SQFSD_UID=%" PRIu32, status->uid);
        entry_add(entry, "SQFSD_INPUT=%s", status->input);
        entry_add(entry, "SQFSD_OUTPUT=%s", status->output);
        entry_add(entry, "SQFSD_BYTES=%" PRIu64, status->bytes_done);
        entry_add(entry, "SQFSD_ELAPSED_USEC=%" PRIu64, status->elapsed_usec);

        if (status->error_code != 0) {
                entry_add(entry, "ERRNO=%d", -status->error_code);
                entry_add(entry, "SQFSD_ERROR=%s", status->error_name);
        }
        for (size_t i = 0; i < status->warnings.n; i++) {
                const Warning *warning = &status->warnings.items[i];
                entry_add(entry, "SQFSD_WARNING=%s %" PRIu64 " %s", warning->kind, warning->count,
                          warning->example);
        }
        for (size_t i = 0; i < status->figures.n; i++)
                entry_add_figure(entry, &status->figures.items[i]);
}

void log_job(const JobStatus *status) {
        _cleanup_(entry_done) Entry entry = {};
        _cleanup_free_ char *text = NULL, *escaped = NULL;
        int priority = status->state == SQFSD_JOB_FAILED ? LOG_WARNING : LOG_INFO;

        if (asprintf(&text, "job %" PRIu64 " (%s %s%s%s) %s%s%s", status->id, job_kind_name(status->kind),
                     status->input, *status->output ? " to " : "", status->output,
                     job_state_name(status->state), *status->error_message ? ": " : "",
                     status->error_message) < 0) {
                text = NULL;
                return;
        }

        if (stderr_is_journal() && (escaped = escape_message(text))) {
                entry_add(&entry, "MESSAGE=%s", escaped);
                entry_add(&entry, "PRIORITY=%d", priority);
                entry_add_job(&entry, status);
                if (sd_journal_sendv(entry.items, entry.n) >= 0)
                        return;
        }
        log_message(priority, "%s", text);
}
