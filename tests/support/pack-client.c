/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Packs an image with nothing but the public header: pack-client SOURCE IMAGE [OPTION VALUE]... */

#include <inttypes.h>
#include <signal.h>
#include <sqfsd-client.h>
#include <stdio.h>

static void print_result(const sqfsd_job *job) {
        const char *kind;
        uint64_t number;

        if (sqfsd_job_get_figure(job, "image_bytes", &number) >= 0)
                printf("%" PRIu64 " bytes\n", number);
        for (size_t i = 0; sqfsd_job_get_warning(job, i, &kind, NULL, NULL, &number) >= 0; i++)
                printf("warning %s %" PRIu64 "\n", kind, number);
}

static void on_signal(int number) {
        (void) number;
}

int main(int argc, char **argv) {
        sqfsd_error error = SQFSD_ERROR_NULL;
        sqfsd_request *request = NULL;
        sqfsd_client *client = NULL;
        sqfsd_job *job = NULL;

        if (argc < 3)
                return 2;
        sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = on_signal }, NULL);

        int r = sqfsd_request_new("pack", &request, &error);
        for (int i = 3; r >= 0 && i < argc; i += 2)
                r = sqfsd_request_set_option(request, argv[i], argv[i + 1], &error);
        if (r >= 0)
                r = sqfsd_request_set_input(request, argv[1], &error);
        if (r >= 0)
                r = sqfsd_request_set_output(request, argv[2], &error);
        if (r >= 0)
                r = sqfsd_client_new(SQFSD_DAEMON_AUTO, &client, &error);
        if (r >= 0)
                r = sqfsd_client_submit(client, request, &job, &error);
        if (r >= 0)
                r = sqfsd_job_wait(job, SQFSD_WAIT_FOREVER, &error);
        if (r >= 0)
                r = sqfsd_job_get_result(job, &error);

        if (r >= 0)
                print_result(job);
        else
                fprintf(stderr, "%s\n", sqfsd_error_message(&error));

        sqfsd_job_free(job);
        sqfsd_request_free(request);
        sqfsd_client_free(client);
        sqfsd_error_done(&error);
        return r < 0;
}
