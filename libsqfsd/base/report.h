/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* All that passes between a running job and whoever started it: progress and results one way, cancellation
 * the other. Every function is thread-safe. */

#include <stdatomic.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "base/error.h"

typedef struct Warning {
        const char *kind;    /* a stable name for programs, such as "posix-acl" */
        const char *summary; /* such as "POSIX ACLs cannot be stored" */
        char *example;       /* the smallest in byte order, so that timing does not choose it; escaped */
        uint64_t count;
} Warning;

/* The summary of a warning that the client, the daemon and the cache can each give. */
#define WARNING_CACHE_UNUSABLE "the cache cannot be used"

/* Likewise, for the client and the job. */
#define WARNING_STALE_SEAL \
        "files of an earlier seal lie beside the new image, and will make systemd refuse it; remove or renew them"

/* A number in a job's result. The names are part of the D-Bus and JSON interfaces. */
typedef struct Figure {
        const char *name;
        uint64_t value;
} Figure;

/* A text in a job's result, such as the path of an added entry. A name may come many times. */
typedef struct Detail {
        const char *name;
        char *text; /* escaped */
} Detail;

/* Kinds of warning and names of figures are literals, so they are few. With room for all of them, a job that
 * is short of memory loses none, but at worst a warning's example, which is then NULL. */
#define REPORT_NAMES_MAX 64

typedef struct Report {
        bool strict;
        _Atomic uint64_t bytes_done;
        _Atomic uint64_t bytes_total; /* 0 while unknown */
        atomic_bool canceled;
        int cancel_fd; /* readable once canceled: poll it beside anything that can block for ever */

        pthread_mutex_t mutex; /* guards the rest */
        struct {
                Warning items[REPORT_NAMES_MAX];
                size_t n;
        } warnings;
        struct {
                Figure items[REPORT_NAMES_MAX];
                size_t n;
        } figures;
        ARRAY(Detail) details;
        size_t detail_bytes;
} Report;

int report_new(bool strict, Report **ret);
Report *report_free(Report *report);
DEFINE_CLEANUP(Report *, report_free);

void report_cancel(Report *report);

/* Returns -ECANCELED once the job is canceled, else 0. */
int report_check_canceled(Report *report, Error *error);

/* Waits until poll() reports `events` on the descriptor, or the job is canceled. */
int report_poll(Report *report, int fd, short events, Error *error);

/* Counts one more warning of a kind, or fails if the job is strict. `kind` and `summary` are literals. */
_must_check_ int
report_warn(Report *report, const char *kind, const char *summary, const char *example, Error *error);

/* The same for what loses nothing or follows from a stated rule, and so is no error for a strict job. */
void report_note(Report *report, const char *kind, const char *summary, const char *example);

/* Adds to a figure, which starts at 0. The name is a literal. */
void report_add_figure(Report *report, const char *name, uint64_t amount);

/* The name is a literal. Once the texts add up to 256K, further ones are dropped. */
int report_add_detail(Report *report, const char *name, const char *text, Error *error);
