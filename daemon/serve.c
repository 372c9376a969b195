/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <locale.h>
#include <malloc.h>
#include <stdio.h>
#include <sys/prctl.h>

#include "embedded.h"
#include "log.h"
#include "rlimits.h"
#include "serve.h"

static int load_config(const Arguments *arguments, Settings *settings, Error *error) {
        const char *xdg = getenv("XDG_CONFIG_HOME"), *home = getenv("HOME");
        bool has_xdg = xdg && *xdg == '/';
        _cleanup_free_ char *path = NULL;

        if (arguments->config)
                return settings_load(settings, arguments->config, true, error);
        if (arguments->scope == SCOPE_SYSTEM)
                return settings_load(settings, "/etc/sqfsd/sqfsd.conf", false, error);
        if (arguments->scope == SCOPE_PRIVATE || (!has_xdg && !home))
                return 0;

        if (asprintf(&path, "%s%s/sqfsd/sqfsd.conf", has_xdg ? xdg : home, has_xdg ? "" : "/.config") < 0) {
                path = NULL;
                return error_oom(error);
        }
        return settings_load(settings, path, false, error);
}

static int serve(const Arguments *arguments, Error *error) {
        _cleanup_(manager_freep) Manager *manager = NULL;
        Settings settings;

        settings_init(&settings);
        int r = load_config(arguments, &settings, error);
        if (r < 0)
                return r;
        if (arguments->workers >= 0)
                settings.workers = arguments->workers;

        rlimits_fit_address_space(&settings);

        uint64_t open_files = rlimits_raise_open_files();
        if (arguments->scope != SCOPE_PRIVATE) {
                settings_fit_open_files(&settings, open_files);

                /* By default glibc raises its thresholds as it goes, until the heap of every thread keeps
                 * the buffers of jobs that have ended. Setting one fixes them all; this is its initial
                 * value. */
                (void) mallopt(M_TRIM_THRESHOLD, KIB(128));
        }

        r = manager_new(arguments->scope, &settings, &manager, error);
        if (r < 0)
                return r;

        r = manager_run(manager, error);
        if (r == -ETIMEDOUT)
                TAKE_PTR(manager); /* threads still use it */
        return r;
}

int daemon_run(const Arguments *arguments) {
        _cleanup_error_ Error error = SQFSD_ERROR_NULL;

        if (serve(arguments, &error) >= 0)
                return EXIT_SUCCESS;

        log_message(LOG_ERR, "%s", sqfsd_error_message(&error));
        return EXIT_FAILURE;
}

int daemon_run_embedded(int64_t workers) {
        (void) prctl(PR_SET_NAME, "sqfsd");

        /* A pattern must match here what it matches in a shared daemon, whatever the client has chosen. */
        (void) setlocale(LC_ALL, "C");

        return daemon_run(&(Arguments){ .scope = SCOPE_PRIVATE, .workers = MIN(workers, WORKERS_MAX) });
}
