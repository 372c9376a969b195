/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <getopt.h>
#include <malloc.h>
#include <stdio.h>

#include "base/parse.h"
#include "log.h"
#include "manager.h"
#include "rlimits.h"

#define EXIT_USAGE 2

typedef struct Arguments {
        Scope scope;
        const char *config;
        int64_t workers; /* negative if not given */
} Arguments;

static const char help[] = "Usage: sqfsd [OPTION...]\n"
                           "Pack, unpack and edit SquashFS images for sqfsctl and other D-Bus clients.\n"
                           "\n"
                           "  --system         Serve the system bus (the default for root)\n"
                           "  --user           Serve the user bus (the default for others)\n"
                           "  --private        Serve the one client on descriptor 3, and end with it\n"
                           "  --config FILE    Read FILE in place of sqfsd.conf\n"
                           "  --workers N      Start N workers (default: one for each CPU)\n"
                           "  -h, --help       Show this help\n"
                           "  --version        Show the version\n";

/* Returns 1 to go on, and 0 after --help or --version. */
static int parse_arguments(int argc, char **argv, Arguments *arguments, Error *error) {
        static const struct option flags[] = {
                { "system", no_argument, NULL, 's' },        { "user", no_argument, NULL, 'u' },
                { "private", no_argument, NULL, 'p' },       { "config", required_argument, NULL, 'c' },
                { "workers", required_argument, NULL, 'w' }, { "help", no_argument, NULL, 'h' },
                { "version", no_argument, NULL, 'v' },       {},
        };

        for (int flag; (flag = getopt_long(argc, argv, ":h", flags, NULL)) >= 0;)
                switch (flag) {
                case 's':
                case 'u':
                case 'p':
                        arguments->scope = flag == 's'   ? SCOPE_SYSTEM
                                           : flag == 'u' ? SCOPE_USER
                                                         : SCOPE_PRIVATE;
                        break;
                case 'c':
                        arguments->config = optarg;
                        break;
                case 'w':
                        if (parse_integer(optarg, &arguments->workers, NULL) < 0 || arguments->workers < 0 ||
                            arguments->workers > WORKERS_MAX)
                                return error_set(error, -EINVAL, "--workers takes a number from 0 to %d",
                                                 WORKERS_MAX);
                        break;
                case 'h':
                case 'v':
                        (void) fputs(flag == 'h' ? help : "sqfsd " SQFSD_VERSION "\n", stdout);
                        return 0;
                case ':':
                        return error_set(error, -EINVAL, "%s needs a value", argv[optind - 1]);
                default:
                        return error_set(error, -EINVAL, "unknown option; see sqfsd --help");
                }

        if (optind < argc)
                return error_set(error, -EINVAL, "sqfsd takes no '%s'; jobs are started with sqfsctl",
                                 argv[optind]);
        return 1;
}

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

int main(int argc, char **argv) {
        Arguments arguments = { .scope = geteuid() == 0 ? SCOPE_SYSTEM : SCOPE_USER, .workers = -1 };
        _cleanup_error_ Error error = SQFSD_ERROR_NULL;

        int parsed = parse_arguments(argc, argv, &arguments, &error);
        if (parsed == 0 || (parsed > 0 && serve(&arguments, &error) >= 0))
                return EXIT_SUCCESS;

        log_message(LOG_ERR, "%s", sqfsd_error_message(&error));
        return parsed < 0 ? EXIT_USAGE : EXIT_FAILURE;
}
