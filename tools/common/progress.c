/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <string.h>
#include <sys/ioctl.h>

#include "common/print.h"
#include "common/progress.h"

#define ERASE_TO_END "\033[K"
#define BAR_MIN 10
#define BAR_MAX 40

/* The rate follows about this much of the past. */
#define RATE_WINDOW_USEC 3e6

bool progress_is_possible(void) {
        return isatty(STDERR_FILENO) && strcmp(getenv("TERM") ?: "", "dumb") != 0;
}

static int terminal_columns(void) {
        struct winsize size;

        return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

static void update_rate(Progress *progress, const JobStatus *status) {
        if (status->elapsed_usec <= progress->last_usec || status->bytes_done < progress->last_bytes)
                return;

        double usec = status->elapsed_usec - progress->last_usec;
        double latest = (status->bytes_done - progress->last_bytes) * 1e6 / usec;
        double window = MIN(status->elapsed_usec, RATE_WINDOW_USEC);

        progress->rate += (latest - progress->rate) * MIN(usec / window, 1);
        progress->last_usec = status->elapsed_usec;
        progress->last_bytes = status->bytes_done;
}

static void describe_share(const JobStatus *status, double rate, int columns, char *line, size_t size) {
        static const char filled[BAR_MAX + 1] = "########################################";
        uint64_t done = MIN(status->bytes_done, status->bytes_total);
        double share = (double) done / status->bytes_total;
        char bar[BAR_MAX + 4] = "", left[FORMAT_MAX + 8] = "";

        /* The width must not follow the text beside it, or the bar would jitter. */
        int width = MIN(columns - 64, BAR_MAX);
        if (width >= BAR_MIN)
                snprintf(bar, sizeof(bar), "[%-*.*s] ", width, (int) (share * width), filled);

        if (rate >= 1) {
                double seconds = (status->bytes_total - done) / rate;

                if (seconds < 59)
                        snprintf(left, sizeof(left), ", %d s left", (int) seconds + 1);
                else
                        snprintf(left, sizeof(left), ", %s left", FORMAT_DURATION(seconds));
        }
        snprintf(line, size, "%s%3d%% of %s, %s/s%s", bar, (int) (share * 100),
                 FORMAT_SIZE(status->bytes_total), FORMAT_SIZE(rate), left);
}

void progress_draw(const JobStatus *status, void *userdata) {
        Progress *progress = userdata;
        int columns = terminal_columns();
        char line[256];

        /* A job in the background would scribble over the prompt. */
        pid_t foreground = tcgetpgrp(STDERR_FILENO);
        if (foreground > 0 && foreground != getpgrp())
                return;

        update_rate(progress, status);
        if (status->state == SQFSD_JOB_QUEUED)
                snprintf(line, sizeof(line), "Waiting for other jobs");
        else if (status->bytes_total == 0)
                snprintf(line, sizeof(line), "%s, %s/s", FORMAT_SIZE(status->bytes_done),
                         FORMAT_SIZE(progress->rate));
        else
                describe_share(status, progress->rate, columns, line, sizeof(line));

        fprintf(stderr, "\r%.*s" ERASE_TO_END, columns - 1, line);
        progress->drawn = true;
}

void progress_erase(Progress *progress) {
        if (TAKE_VALUE(progress->drawn, false))
                fputs("\r" ERASE_TO_END, stderr);
}

void progress_print_percentage(const JobStatus *status, void *userdata) {
        Progress *progress = userdata;
        int percent =
                status->bytes_total > 0 ? MIN(100.0 * status->bytes_done / status->bytes_total, 99) : 0;

        if (percent > progress->percent) {
                printf("%d\n", progress->percent = percent);
                (void) fflush(stdout);
        }
}

void progress_print_full_bar(uint64_t n_steps) {
        int width = 69 - 2 * snprintf(NULL, 0, "%" PRIu64, n_steps);

        fputs(n_steps > 0 ? "\r[" : "\r[|", stdout);
        for (int i = 0; i < width; i++)
                putchar(n_steps > 0 ? '=' : ' ');
        printf("%s] %" PRIu64 "/%" PRIu64 " 100%%\n", n_steps > 0 ? "|" : "", n_steps, n_steps);
}
