/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <string.h>

#include "options/options-bus.h"
#include "protocol/properties.h"
#include "protocol/protocol.h"

typedef enum FieldType {
        FIELD_U32,
        FIELD_U64,
        FIELD_BOOL,
        FIELD_TEXT,
        FIELD_FILE_NAME,
        FIELD_IDS,
        FIELD_ERRNO,
        FIELD_KIND,
        FIELD_STATE,
        FIELD_WARNINGS, /* these three take the whole JobStatus */
        FIELD_FIGURES,
        FIELD_DETAILS,
} FieldType;

static const char *const signatures[] = {
        [FIELD_U32] = "u",         [FIELD_U64] = "t",
        [FIELD_BOOL] = "b",        [FIELD_TEXT] = "s",
        [FIELD_FILE_NAME] = "ay",  [FIELD_IDS] = "au",
        [FIELD_ERRNO] = "i",       [FIELD_KIND] = "s",
        [FIELD_STATE] = "s",       [FIELD_WARNINGS] = "a(ssst)",
        [FIELD_FIGURES] = "a{st}", [FIELD_DETAILS] = "a(ss)",
};

typedef struct Field {
        const char *name;
        FieldType type;
        size_t offset;
} Field;

static const Field job_fields[] = {
        { "Id", FIELD_U64, offsetof(JobStatus, id) },
        { "Kind", FIELD_KIND, offsetof(JobStatus, kind) },
        { "State", FIELD_STATE, offsetof(JobStatus, state) },
        { "UID", FIELD_U32, offsetof(JobStatus, uid) },
        { "Detached", FIELD_BOOL, offsetof(JobStatus, detached) },
        { "Input", FIELD_FILE_NAME, offsetof(JobStatus, input) },
        { "Output", FIELD_FILE_NAME, offsetof(JobStatus, output) },
        { "BytesDone", FIELD_U64, offsetof(JobStatus, bytes_done) },
        { "BytesTotal", FIELD_U64, offsetof(JobStatus, bytes_total) },
        { "ElapsedUSec", FIELD_U64, offsetof(JobStatus, elapsed_usec) },
        { "Errno", FIELD_ERRNO, offsetof(JobStatus, error_code) },
        { "ErrorName", FIELD_TEXT, offsetof(JobStatus, error_name) },
        { "ErrorMessage", FIELD_TEXT, offsetof(JobStatus, error_message) },
        { "Warnings", FIELD_WARNINGS },
        { "Figures", FIELD_FIGURES },
        { "Details", FIELD_DETAILS },
        {},
};

static const Field daemon_fields[] = {
        { "Version", FIELD_TEXT, offsetof(DaemonStatus, version) },
        { "PID", FIELD_U32, offsetof(DaemonStatus, pid) },
        { "Workers", FIELD_U32, offsetof(DaemonStatus, workers) },
        { "IO", FIELD_TEXT, offsetof(DaemonStatus, io) },
        { "IOError", FIELD_TEXT, offsetof(DaemonStatus, io_error) },
        { "MemoryBudget", FIELD_U64, offsetof(DaemonStatus, memory_budget) },
        { "MemoryGranted", FIELD_U64, offsetof(DaemonStatus, memory_granted) },
        { "JobsRunning", FIELD_U32, offsetof(DaemonStatus, jobs_running) },
        { "JobsQueued", FIELD_U32, offsetof(DaemonStatus, jobs_queued) },
        { "JobsDone", FIELD_U64, offsetof(DaemonStatus, jobs_done) },
        { "JobsFailed", FIELD_U64, offsetof(DaemonStatus, jobs_failed) },
        { "JobsCanceled", FIELD_U64, offsetof(DaemonStatus, jobs_canceled) },
        { "UID", FIELD_U32, offsetof(DaemonStatus, identity.uid) },
        { "GID", FIELD_U32, offsetof(DaemonStatus, identity.gid) },
        { "Groups", FIELD_IDS, offsetof(DaemonStatus, identity.groups) },
        { "Capabilities", FIELD_U64, offsetof(DaemonStatus, identity.capabilities) },
        { "UserNamespace", FIELD_U64, offsetof(DaemonStatus, identity.user_namespace) },
        { "RootDevice", FIELD_U64, offsetof(DaemonStatus, identity.root_device) },
        { "RootInode", FIELD_U64, offsetof(DaemonStatus, identity.root_inode) },
        {},
};

static const Field *field_find(const Field *fields, const char *name) {
        for (const Field *field = fields; field->name; field++)
                if (strcmp(field->name, name) == 0)
                        return field;
        return NULL;
}

static int append_warnings(sd_bus_message *message, const JobStatus *status) {
        int r = sd_bus_message_open_container(message, 'a', "(ssst)");

        for (size_t i = 0; r >= 0 && i < status->warnings.n; i++) {
                const Warning *warning = &status->warnings.items[i];
                r = sd_bus_message_append(message, "(ssst)", warning->kind, warning->summary,
                                          warning->example, warning->count);
        }
        return r < 0 ? r : sd_bus_message_close_container(message);
}

static int append_figures(sd_bus_message *message, const JobStatus *status) {
        int r = sd_bus_message_open_container(message, 'a', "{st}");

        for (size_t i = 0; r >= 0 && i < status->figures.n; i++) {
                const Figure *figure = &status->figures.items[i];
                r = sd_bus_message_append(message, "{st}", figure->name, figure->value);
        }
        return r < 0 ? r : sd_bus_message_close_container(message);
}

static int append_details(sd_bus_message *message, const JobStatus *status) {
        int r = sd_bus_message_open_container(message, 'a', "(ss)");

        for (size_t i = 0; r >= 0 && i < status->details.n; i++) {
                const Detail *detail = &status->details.items[i];
                r = sd_bus_message_append(message, "(ss)", detail->name, detail->text);
        }
        return r < 0 ? r : sd_bus_message_close_container(message);
}

static int append_value(sd_bus_message *message, const Field *field, const void *object) {
        if (!field)
                return -ENOENT;

        const void *value = (const char *) object + field->offset;
        const char *const *text = value;
        const IdList *ids = value;

        switch (field->type) {
        case FIELD_U32:
        case FIELD_U64:
                return sd_bus_message_append_basic(message, *signatures[field->type], value);
        case FIELD_BOOL:
                return sd_bus_message_append(message, "b", *(const bool *) value);
        case FIELD_TEXT:
                return sd_bus_message_append(message, "s", *text);
        case FIELD_FILE_NAME:
                return bus_append_name(message, *text);
        case FIELD_IDS:
                return sd_bus_message_append_array(message, 'u', ids->items, ids->n * sizeof(uint32_t));
        case FIELD_ERRNO:
                return sd_bus_message_append(message, "i", -*(const int *) value);
        case FIELD_KIND:
                return sd_bus_message_append(message, "s", job_kind_name(*(const JobKind *) value));
        case FIELD_STATE:
                return sd_bus_message_append(message, "s", job_state_name(*(const sqfsd_job_state *) value));
        case FIELD_WARNINGS:
                return append_warnings(message, value);
        case FIELD_FIGURES:
                return append_figures(message, value);
        case FIELD_DETAILS:
                return append_details(message, value);
        }
        return -EINVAL;
}

int job_status_append_property(sd_bus_message *message, const char *name, const JobStatus *status) {
        return append_value(message, field_find(job_fields, name), status);
}

int daemon_status_append_property(sd_bus_message *message, const char *name, const DaemonStatus *status) {
        return append_value(message, field_find(daemon_fields, name), status);
}

static int append_entry(sd_bus_message *message, const Field *field, const void *object) {
        int r = sd_bus_message_open_container(message, 'e', "sv");
        if (r >= 0)
                r = sd_bus_message_append(message, "s", field->name);
        if (r >= 0)
                r = sd_bus_message_open_container(message, 'v', signatures[field->type]);
        if (r >= 0)
                r = append_value(message, field, object);
        if (r >= 0)
                r = sd_bus_message_close_container(message);
        return r < 0 ? r : sd_bus_message_close_container(message);
}

int job_status_append(sd_bus_message *message, const JobStatus *status) {
        int r = sd_bus_message_open_container(message, 'a', "{sv}");

        for (const Field *field = job_fields; r >= 0 && field->name; field++)
                r = append_entry(message, field, status);
        return r < 0 ? r : sd_bus_message_close_container(message);
}

static int read_warnings(sd_bus_message *message, JobStatus *status) {
        int r = sd_bus_message_enter_container(message, 'a', "(ssst)");

        while (r >= 0) {
                Warning warning;
                r = sd_bus_message_read(message, "(ssst)", &warning.kind, &warning.summary, &warning.example,
                                        &warning.count);
                if (r == 0)
                        return sd_bus_message_exit_container(message);
                if (r > 0)
                        r = job_status_add_warning(status, &warning);
        }
        return r;
}

static int read_figures(sd_bus_message *message, JobStatus *status) {
        int r = sd_bus_message_enter_container(message, 'a', "{st}");

        while (r >= 0) {
                Figure figure;
                r = sd_bus_message_read(message, "{st}", &figure.name, &figure.value);
                if (r == 0)
                        return sd_bus_message_exit_container(message);
                if (r > 0)
                        r = job_status_add_figure(status, &figure);
        }
        return r;
}

static int read_details(sd_bus_message *message, JobStatus *status) {
        int r = sd_bus_message_enter_container(message, 'a', "(ss)");

        while (r >= 0) {
                Detail detail;
                r = sd_bus_message_read(message, "(ss)", &detail.name, &detail.text);
                if (r == 0)
                        return sd_bus_message_exit_container(message);
                if (r > 0)
                        r = job_status_add_detail(status, &detail);
        }
        return r;
}

static int read_array(sd_bus_message *message, FieldType type, void *value, KeptStrings *strings) {
        const void *bytes;
        size_t size;

        int r = sd_bus_message_read_array(message, signatures[type][1], &bytes, &size);
        if (r < 0)
                return r;
        if (type == FIELD_FILE_NAME)
                return (*(const char **) value = strings_keep(strings, bytes, size)) ? 0 : -ENOMEM;

        for (size_t i = 0; r >= 0 && i < size / sizeof(uint32_t); i++)
                r = array_append((IdList *) value, ((const uint32_t *) bytes)[i]);
        return r;
}

static int read_text(sd_bus_message *message, FieldType type, void *value, KeptStrings *strings) {
        const char *text;

        int r = sd_bus_message_read(message, "s", &text);
        if (r < 0)
                return r;
        if (type == FIELD_TEXT)
                return (*(const char **) value = strings_keep(strings, text, strlen(text))) ? 0 : -ENOMEM;

        r = type == FIELD_KIND ? job_kind_from_name(text) : job_state_from_name(text);
        if (r < 0)
                return -EBADMSG;
        if (type == FIELD_KIND)
                *(JobKind *) value = r;
        else
                *(sqfsd_job_state *) value = r;
        return 0;
}

static int read_value(sd_bus_message *message, FieldType type, void *value, KeptStrings *strings) {
        int r, number = 0;

        switch (type) {
        case FIELD_U32:
        case FIELD_U64:
                return sd_bus_message_read_basic(message, *signatures[type], value);
        case FIELD_BOOL:
                r = sd_bus_message_read(message, "b", &number);
                *(bool *) value = number;
                return r;
        case FIELD_ERRNO:
                r = sd_bus_message_read(message, "i", &number);
                *(int *) value = number > 0 ? -number : 0;
                return r;
        case FIELD_TEXT:
        case FIELD_KIND:
        case FIELD_STATE:
                return read_text(message, type, value, strings);
        case FIELD_FILE_NAME:
        case FIELD_IDS:
                return read_array(message, type, value, strings);
        case FIELD_WARNINGS:
                return read_warnings(message, value);
        case FIELD_FIGURES:
                return read_figures(message, value);
        case FIELD_DETAILS:
                return read_details(message, value);
        }
        return -EINVAL;
}

static int read_entry(sd_bus_message *message, const Field *fields, void *object, KeptStrings *strings) {
        const char *name;

        int r = sd_bus_message_read(message, "s", &name);
        if (r < 0)
                return r;

        const Field *field = field_find(fields, name);
        if (!field)
                return sd_bus_message_skip(message, "v");

        r = sd_bus_message_enter_container(message, 'v', signatures[field->type]);
        if (r >= 0)
                r = read_value(message, field->type, (char *) object + field->offset, strings);
        return r < 0 ? r : sd_bus_message_exit_container(message);
}

static int read_fields(sd_bus_message *message, const Field *fields, void *object, KeptStrings *strings) {
        int r = sd_bus_message_enter_container(message, 'a', "{sv}");
        if (r <= 0)
                return r;

        while ((r = sd_bus_message_enter_container(message, 'e', "sv")) > 0) {
                r = read_entry(message, fields, object, strings);
                if (r >= 0)
                        r = sd_bus_message_exit_container(message);
                if (r < 0)
                        return r;
        }
        if (r >= 0)
                r = sd_bus_message_exit_container(message);
        return r < 0 ? r : 1;
}

int job_status_read(sd_bus_message *message, JobStatus *ret) {
        _cleanup_(job_status_done) JobStatus status = JOB_STATUS_EMPTY;

        int r = read_fields(message, job_fields, &status, &status.strings);
        if (r > 0)
                *ret = TAKE_VALUE(status, (JobStatus){});
        return r;
}

int daemon_status_read(sd_bus_message *message, DaemonStatus *ret) {
        _cleanup_(daemon_status_done) DaemonStatus status = { .version = "", .io = "", .io_error = "" };

        int r = read_fields(message, daemon_fields, &status, &status.strings);
        if (r > 0)
                *ret = TAKE_VALUE(status, (DaemonStatus){});
        return r;
}
