/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <getopt.h>
#include <stdio.h>

#include "base/parse.h"
#include "log.h"
#include "serve.h"

#define EXIT_USAGE 2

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

int main(int argc, char **argv) {
        Arguments arguments = { .scope = geteuid() == 0 ? SCOPE_SYSTEM : SCOPE_USER, .workers = -1 };
        _cleanup_error_ Error error = SQFSD_ERROR_NULL;

        int r = parse_arguments(argc, argv, &arguments, &error);
        if (r >= 0)
                return r > 0 ? daemon_run(&arguments) : EXIT_SUCCESS;

        log_message(LOG_ERR, "%s", sqfsd_error_message(&error));
        return EXIT_USAGE;
}
