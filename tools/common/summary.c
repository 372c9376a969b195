/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <string.h>

#include "common/print.h"
#include "common/summary.h"

/* The changes that a dry run lists, with the signs of sqfsctl diff. */
static const struct {
        const char *detail, *figure;
        char sign;
} changes[] = {
        { "added", "entries_added", '+' },
        { "replaced", "entries_replaced", '~' },
        { "changed", "entries_changed", '~' },
        { "removed", "entries_removed", '-' },
};

static const Figure *find_figure(const JobStatus *status, const char *name) {
        for (size_t i = 0; i < status->figures.n; i++)
                if (strcmp(status->figures.items[i].name, name) == 0)
                        return &status->figures.items[i];
        return NULL;
}

uint64_t summary_figure(const JobStatus *status, const char *name) {
        const Figure *figure = find_figure(status, name);

        return figure ? figure->value : 0;
}

/* The next text of that name from `*position` on, or NULL. */
static const char *next_detail(const JobStatus *status, const char *name, size_t *position) {
        while (*position < status->details.n) {
                const Detail *detail = &status->details.items[(*position)++];

                if (strcmp(detail->name, name) == 0)
                        return detail->text;
        }
        return NULL;
}

static const char *first_detail(const JobStatus *status, const char *name) {
        return next_detail(status, name, &(size_t){ 0 });
}

static void print_wrapper(FILE *stream, const JobStatus *status, const char *label) {
        const char *kind, *source = first_detail(status, "limit_source");
        size_t position = 0;
        unsigned n = 0;

        while ((kind = next_detail(status, "wrapper", &position)))
                fprintf(stream, "%s%s", n++ == 0 ? label : ", ", kind);
        if (n == 0)
                return;

        if (source)
                fprintf(stream, "\n  Size limit: %s bytes, from %s\n",
                        FORMAT_COUNT(summary_figure(status, "limit_bytes")), source);
        else
                fputs("\n  Size limit: none known\n", stream);
}

static void print_changes(FILE *stream, const JobStatus *status) {
        const char *path;

        for (size_t i = 0; i < ELEMENTSOF(changes); i++)
                fprintf(stream, "%s%s %s", i == 0 ? "  Entries: " : ", ",
                        FORMAT_COUNT(summary_figure(status, changes[i].figure)), changes[i].detail);
        fputc('\n', stream);

        for (size_t i = 0; i < ELEMENTSOF(changes); i++)
                for (size_t position = 0; (path = next_detail(status, changes[i].detail, &position));)
                        fprintf(stream, "    %c %s\n", changes[i].sign, path);
}

static void
print_resize(FILE *stream, const JobStatus *status, const char *label, const char *old, const char *new) {
        if (find_figure(status, new) && !find_figure(status, old))
                fprintf(stream, "  %s: %s bytes\n", label, FORMAT_COUNT(summary_figure(status, new)));
        else if (find_figure(status, new))
                fprintf(stream, "  %s: %s -> %s bytes\n", label, FORMAT_COUNT(summary_figure(status, old)),
                        FORMAT_COUNT(summary_figure(status, new)));
}

static void print_dry_run(FILE *stream, const JobStatus *status) {
        print_name(stream, status->output);
        fprintf(stream, ": dry run, nothing written; the result %s\n",
                summary_figure(status, "fits") ? "fits" : "does not fit");
        if (status->kind == JOB_PACK)
                fprintf(stream, "  Source: %s entries, %s%s\n",
                        FORMAT_COUNT(summary_figure(status, "entries")),
                        FORMAT_SIZE(summary_figure(status, "content_bytes")),
                        summary_figure(status, "unchanged") ? "; the output would stay as it is" : "");
        print_changes(stream, status);
        if (status->kind == JOB_REPACK)
                print_resize(stream, status, "Image", "input_image_bytes", "image_bytes");
        print_resize(stream, status, "File", "input_bytes", "output_bytes");
        print_wrapper(stream, status, "  Wrappers to update: ");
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

static void print_seal_checks(FILE *stream, const JobStatus *status) {
        if (!first_detail(status, "seal"))
                fputs("  SquashFS has no checksums of its own, so damage that still decodes cannot be seen.\n",
                      stream);
        else if (summary_figure(status, "signature_checked"))
                fputs("  Every block matches the hash tree, and the signature is the certificate's.\n",
                      stream);
        else if (summary_figure(status, "signed"))
                fputs("  Every block matches the hash tree. It is signed; --sign-cert checks by whom.\n",
                      stream);
        else if (summary_figure(status, "root_hash_checked"))
                fputs("  Every block matches the hash tree and its root hash.\n", stream);
        else
                fputs("  Every block matches the hash tree. Nothing vouches for its root hash; see --root-hash.\n",
                      stream);
}

void summary_print(FILE *stream, const JobStatus *status) {
        uint64_t entries = summary_figure(status, "entries");

        if (find_figure(status, "fits")) {
                print_dry_run(stream, status);
                return;
        }
        if (status->state != SQFSD_JOB_DONE)
                return;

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

        if (first_detail(status, "root_hash"))
                fprintf(stream, "  Root hash: %s\n", first_detail(status, "root_hash"));
        if (status->kind == JOB_VERIFY) {
                print_wrapper(stream, status, "  Wrappers: ");
                print_seal_checks(stream, status);
        } else if (status->kind != JOB_UNPACK)
                print_savings(stream, status);
}

static void write_texts(Json *json, const char *key, const JobStatus *status, const char *name) {
        const char *text;

        json_begin_array(json, key);
        for (size_t position = 0; (text = next_detail(status, name, &position));)
                json_string(json, NULL, text);
        json_end(json);
}

static void write_details(Json *json, const JobStatus *status) {
        static const char *const texts[] = { "manifest_digest", "config_digest", "seal", "root_hash",
                                             "sha256" };

        for (size_t i = 0; i < ELEMENTSOF(texts); i++)
                if (first_detail(status, texts[i]))
                        json_string(json, texts[i], first_detail(status, texts[i]));
        if (status->kind == JOB_REPACK || status->kind == JOB_VERIFY) {
                write_texts(json, "wrapper", status, "wrapper");
                json_string(json, "limit_source", first_detail(status, "limit_source"));
        }
        for (size_t i = 0; i < ELEMENTSOF(changes); i++)
                if (find_figure(status, changes[i].figure))
                        write_texts(json, changes[i].detail, status, changes[i].detail);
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
        write_details(json, status);
}
