/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <string.h>

#include "protocol/protocol.h"
#include "protocol/status.h"

static const char *const state_names[] = {
        [SQFSD_JOB_QUEUED] = "queued", [SQFSD_JOB_RUNNING] = "running",   [SQFSD_JOB_DONE] = "done",
        [SQFSD_JOB_FAILED] = "failed", [SQFSD_JOB_CANCELED] = "canceled",
};

const char *job_state_name(sqfsd_job_state state) {
        return state_names[state];
}

int job_state_from_name(const char *name) {
        for (size_t i = 0; i < ELEMENTSOF(state_names); i++)
                if (strcmp(name, state_names[i]) == 0)
                        return i;
        return -EINVAL;
}

const char *strings_keep(KeptStrings *strings, const char *text, size_t size) {
        if (size == 0)
                return "";
        if (array_reserve(strings, 1) < 0)
                return NULL;
        return strings->items[strings->n++] = strndup(text, size);
}

static void strings_done(KeptStrings *strings) {
        for (size_t i = 0; i < strings->n; i++)
                free(strings->items[i]);
        array_done(strings);
}

const char *job_status_keep(JobStatus *status, const char *text) {
        return strings_keep(&status->strings, text, strlen(text));
}

void job_status_end(JobStatus *status, int code, const char *message) {
        status->state = code == 0            ? SQFSD_JOB_DONE
                        : code == -ECANCELED ? SQFSD_JOB_CANCELED
                                             : SQFSD_JOB_FAILED;
        status->error_code = code;
        status->error_name = job_error_name(code);
        status->error_message = code == 0 ? "" : job_status_keep(status, message) ?: "out of memory";
}

int job_status_add_warning(JobStatus *status, const Warning *warning) {
        Warning copy = {
                .kind = job_status_keep(status, warning->kind),
                .summary = job_status_keep(status, warning->summary),
                .example = (char *) job_status_keep(status, warning->example ?: ""),
                .count = warning->count,
        };

        return copy.kind && copy.summary && copy.example ? array_append(&status->warnings, copy) : -ENOMEM;
}

int job_status_add_figure(JobStatus *status, const Figure *figure) {
        Figure copy = { job_status_keep(status, figure->name), figure->value };

        return copy.name ? array_append(&status->figures, copy) : -ENOMEM;
}

int job_status_add_detail(JobStatus *status, const Detail *detail) {
        Detail copy = { job_status_keep(status, detail->name),
                        (char *) job_status_keep(status, detail->text) };

        return copy.name && copy.text ? array_append(&status->details, copy) : -ENOMEM;
}

void job_status_done(JobStatus *status) {
        array_done(&status->warnings);
        array_done(&status->figures);
        array_done(&status->details);
        strings_done(&status->strings);
}

void daemon_status_done(DaemonStatus *status) {
        identity_done(&status->identity);
        strings_done(&status->strings);
}
