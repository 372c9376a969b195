/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <poll.h>
#include <string.h>
#include <sys/eventfd.h>

#include "base/escape.h"
#include "base/report.h"

/* A result has to fit into a message on the bus, and the daemon keeps many. */
#define DETAIL_BYTES_MAX KIB(256)

int report_new(bool strict, Report **ret) {
        _cleanup_close_ int cancel_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
        if (cancel_fd < 0)
                return -errno;

        Report *report = malloc(sizeof(*report));
        if (!report)
                return -ENOMEM;

        *report = (Report){
                .strict = strict,
                .cancel_fd = TAKE_FD(cancel_fd),
                .mutex = PTHREAD_MUTEX_INITIALIZER,
        };
        *ret = report;
        return 0;
}

Report *report_free(Report *report) {
        if (!report)
                return NULL;

        for (size_t i = 0; i < report->warnings.n; i++)
                free(report->warnings.items[i].example);
        for (size_t i = 0; i < report->details.n; i++)
                free(report->details.items[i].text);
        array_done(&report->details);
        safe_close(report->cancel_fd);
        free(report);
        return NULL;
}

void report_cancel(Report *report) {
        report->canceled = true;
        (void) eventfd_write(report->cancel_fd, 1);
}

int report_check_canceled(Report *report, Error *error) {
        return report->canceled ? error_set(error, -ECANCELED, "the job was canceled") : 0;
}

int report_poll(Report *report, int fd, short events, Error *error) {
        struct pollfd watched[] = { { fd, events }, { report->cancel_fd, POLLIN } };

        while (poll(watched, ELEMENTSOF(watched), -1) < 0)
                if (errno != EINTR)
                        return error_set_errno(error, -errno, "cannot wait for a descriptor");
        return report_check_canceled(report, error);
}

void report_note(Report *report, const char *kind, const char *summary, const char *example) {
        _cleanup_free_ char *escaped = escape_message(example);

        LOCK_SCOPE(&report->mutex);

        for (size_t i = 0; i < report->warnings.n; i++) {
                Warning *warning = &report->warnings.items[i];
                if (strcmp(warning->kind, kind) != 0)
                        continue;

                warning->count++;
                if (escaped && (!warning->example || strcmp(escaped, warning->example) < 0))
                        escaped = TAKE_VALUE(warning->example, escaped);
                return;
        }
        assert(report->warnings.n < REPORT_NAMES_MAX);
        report->warnings.items[report->warnings.n++] = (Warning){ kind, summary, TAKE_PTR(escaped), 1 };
}

int report_warn(Report *report, const char *kind, const char *summary, const char *example, Error *error) {
        if (report->strict)
                return error_set(error, -EOPNOTSUPP, "%s: %s (an error under --strict)", example, summary);

        report_note(report, kind, summary, example);
        return 0;
}

void report_add_figure(Report *report, const char *name, uint64_t amount) {
        LOCK_SCOPE(&report->mutex);

        for (size_t i = 0; i < report->figures.n; i++)
                if (strcmp(report->figures.items[i].name, name) == 0) {
                        report->figures.items[i].value += amount;
                        return;
                }
        assert(report->figures.n < REPORT_NAMES_MAX);
        report->figures.items[report->figures.n++] = (Figure){ name, amount };
}

int report_add_detail(Report *report, const char *name, const char *text, Error *error) {
        _cleanup_free_ char *escaped = escape_name(text);
        if (!escaped)
                return error_oom(error);

        LOCK_SCOPE(&report->mutex);

        report->detail_bytes += strlen(escaped);
        if (report->detail_bytes > DETAIL_BYTES_MAX)
                return 0;
        if (array_reserve(&report->details, 1) < 0)
                return error_oom(error);

        report->details.items[report->details.n++] = (Detail){ name, TAKE_PTR(escaped) };
        return 0;
}
