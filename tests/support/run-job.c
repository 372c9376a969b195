/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* run-job KIND INPUT OUTPUT [OPTION[=VALUE]...]
 *
 * Runs the job once for each line of standard input, under the faults of faults.c, and answers with its
 * warnings, its figures and its result. As in the daemon, the workers and the ring outlive each job. An
 * OUTPUT that is a directory is unpacked into; any other is a name in the directory "out". */

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "faults.h"
#include "job/job.h"
#include "protocol/protocol.h"

#define N_WORKERS 2
#define HANG_SECONDS 120

static int read_request(char **argv, JobRequest *request, Error *error) {
        request->kind = job_kind_from_name(argv[1]);
        request->input_name = argv[2];
        request->output_name = argv[3];

        request->input_fd = open(argv[2], O_RDONLY | O_CLOEXEC);
        request->output_fd = open(argv[3], O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        if (request->output_fd < 0) {
                request->output_entry = argv[3];
                request->output_fd = open("out", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        }
        if (request->input_fd < 0 || request->output_fd < 0)
                return error_set_errno(error, -errno, "cannot open the input or the output");

        for (char **word = argv + 4; *word; word++) {
                _cleanup_free_ char *name = strndup(*word, strcspn(*word, "="));
                const char *equals = strchr(*word, '=');

                int r = options_set(&request->options, name, equals ? equals + 1 : NULL, error);
                if (r < 0)
                        return r;
        }
        return 0;
}

static void print_report(const Report *report) {
        for (size_t i = 0; i < report->warnings.n; i++)
                printf("warning %s %" PRIu64 "\n", report->warnings.items[i].kind,
                       report->warnings.items[i].count);
        for (size_t i = 0; i < report->figures.n; i++)
                printf("figure %s %" PRIu64 "\n", report->figures.items[i].name,
                       report->figures.items[i].value);
}

static int run_once(char **argv, const Engine *engine, Error *error) {
        _cleanup_(report_freep) Report *report = NULL;
        JobRequest request = {};
        uint64_t least;

        options_init(&request.options);
        int r = read_request(argv, &request, error);
        if (r >= 0)
                r = report_new(request.options.strict, &report);
        if (r >= 0) {
                job_memory_range(&request, engine, &least, &request.memory);
                faults_pause(false);
                r = job_run(&request, engine, report, error);
                faults_pause(true);
                print_report(report);
        }

        options_done(&request.options);
        safe_close(request.input_fd);
        safe_close(request.output_fd);
        return r;
}

int main(int argc, char **argv) {
        Engine engine = { .ring_error = "this host forbids io_uring", .hash_bits = 64 };

        faults_pause(true);
        if (argc < 4 || pool_new(N_WORKERS, &engine.pool, NULL) < 0)
                return EXIT_FAILURE;
        (void) ring_new(0, &engine.ring, NULL);

        while (getchar() == '\n') {
                _cleanup_error_ Error error = SQFSD_ERROR_NULL;

                alarm(HANG_SECONDS);
                int r = run_once(argv, &engine, &error);
                printf("result %d %s\n", MAX(-r, 0), r < 0 ? sqfsd_error_message(&error) : "");
                fflush(stdout);
        }

        ring_free(engine.ring);
        pool_free(engine.pool);
        return EXIT_SUCCESS;
}
