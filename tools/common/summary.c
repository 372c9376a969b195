/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <string.h>

#include "common/print.h"
#include "common/summary.h"

uint64_t summary_figure(const JobStatus *status, const char *name) {
        for (size_t i = 0; i < status->figures.n; i++)
                if (strcmp(status->figures.items[i].name, name) == 0)
                        return status->figures.items[i].value;
        return 0;
}

static void print_savings(FILE *stream, const JobStatus *status) {
        uint64_t duplicates = summary_figure(status, "duplicate_files");
        uint64_t holes = summary_figure(status, "hole_bytes");
        uint64_t hits = summary_figure(status, "cache_hits");
        uint64_t lookups = hits + summary_figure(status, "cache_misses");

        if (duplicates > 0)
                fprintf(stream, "  %s duplicate %s saved %s\n", FORMAT_COUNT(duplicates),
                        PLURAL(duplicates, "file", "files"),
                        FORMAT_SIZE(summary_figure(status, "duplicate_bytes")));
        if (holes > 0)
                fprintf(stream, "  %s of zeros stored as holes\n", FORMAT_SIZE(holes));
        if (lookups > 0)
                fprintf(stream, "  %" PRIu64 "%% of %s %s came from the cache\n", hits * 100 / lookups,
                        FORMAT_COUNT(lookups), PLURAL(lookups, "block", "blocks"));
}

static void print_sizes(FILE *stream, const JobStatus *status) {
        uint64_t content = summary_figure(status, "content_bytes");
        uint64_t image = summary_figure(status, "image_bytes");

        switch (status->kind) {
        case JOB_PACK:
                fprintf(stream, "%s packed into %s", FORMAT_SIZE(content), FORMAT_SIZE(image));
                /* Of a tiny tree the ratio would only measure the padding. */
                if (content >= KIB(4) && content * 2 >= image)
                        fprintf(stream, " (%.1f%%)", 100.0 * image / content);
                break;
        case JOB_REPACK:
                fprintf(stream, "%s repacked into %s", FORMAT_SIZE(summary_figure(status, "input_bytes")),
                        FORMAT_SIZE(summary_figure(status, "output_bytes")));
                break;
        case JOB_UNPACK:
                fprintf(stream, "%s unpacked", FORMAT_SIZE(content));
                break;
        case JOB_VERIFY:
                fprintf(stream, "%s checked", FORMAT_SIZE(status->bytes_done));
                break;
        }
}

void summary_print(FILE *stream, const JobStatus *status) {
        uint64_t entries = summary_figure(status, "entries");

        print_name(stream, status->kind == JOB_VERIFY ? status->input : status->output);
        fputs(": ", stream);
        if (summary_figure(status, "unchanged"))
                fputs("unchanged; ", stream);
        if (status->kind == JOB_VERIFY)
                fputs("no damage found; ", stream);
        if (entries > 0)
                fprintf(stream, "%s %s, ", FORMAT_COUNT(entries), PLURAL(entries, "entry", "entries"));
        print_sizes(stream, status);
        fprintf(stream, " in %s\n", FORMAT_DURATION(status->elapsed_usec / 1e6));

        if (status->kind == JOB_VERIFY)
                fputs("  SquashFS has no checksums of its own, so damage that still decodes cannot be seen.\n",
                      stream);
        else if (status->kind != JOB_UNPACK)
                print_savings(stream, status);
}

void summary_write_json(Json *json, const JobStatus *status) {
        json_unsigned(json, "id", status->id);
        json_string(json, "kind", job_kind_name(status->kind));
        json_string(json, "state", job_state_name(status->state));
        json_string(json, "input", status->input);
        json_string(json, "output", *status->output ? status->output : NULL);
        json_real(json, "seconds", status->elapsed_usec / 1e6);

        for (size_t i = 0; i < status->figures.n; i++)
                json_unsigned(json, status->figures.items[i].name, status->figures.items[i].value);
}
