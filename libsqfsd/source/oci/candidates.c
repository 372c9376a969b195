/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The host's own platform plays no part in the choice, since an image must not depend on where it is built.
 */

#include <stdio.h>
#include <string.h>

#include "source/oci/candidates.h"

#define LISTED_MAX 32

typedef const char *(*CandidateLabel)(const OciCandidate *candidate);

static const char *label_by_tag(const OciCandidate *candidate) {
        return candidate->tag ?: candidate->digest ?: "one without a name";
}

static const char *label_by_platform(const OciCandidate *candidate) {
        return *candidate->platform.text ? candidate->platform.text : "an unknown platform";
}

static const char *label_by_digest(const OciCandidate *candidate) {
        return candidate->digest ?: label_by_tag(candidate);
}

static const char *label_by_content(const OciCandidate *candidate) {
        return candidate->config ?: label_by_digest(candidate);
}

static bool all_alike(const OciCandidates *candidates, CandidateLabel label) {
        for (size_t i = 1; i < candidates->n; i++)
                if (strcmp(label(candidates->items), label(&candidates->items[i])) != 0)
                        return false;
        return true;
}

/* Fails with "NAME PROBLEM: A, B, C". */
static int refuse(const char *name,
                  const char *problem,
                  const char *subject,
                  const OciCandidates *candidates,
                  CandidateLabel label,
                  Error *error) {
        const char *listed[LISTED_MAX];
        _cleanup_free_ char *list = NULL;
        size_t n = 0, size, i;

        FILE *stream = open_memstream(&list, &size);
        if (!stream)
                return error_oom(error);

        for (i = 0; i < candidates->n && n < LISTED_MAX; i++) {
                size_t earlier = 0;

                listed[n] = label(&candidates->items[i]);
                while (strcmp(listed[earlier], listed[n]) != 0)
                        earlier++;
                if (earlier < n)
                        continue;
                fprintf(stream, "%s%.200s", n > 0 ? ", " : "", listed[n]);
                n++;
        }
        fputs(i < candidates->n ? " and more" : "", stream);
        if (fclose(stream) != 0 || !list)
                return error_oom(error);

        if (subject)
                return error_set(error, -ENOENT, "%s %s %s; it has %s", name, problem, subject, list);
        return error_set(error, -EINVAL, "%s %s: %s", name, problem, list);
}

typedef unsigned (*CandidateScore)(const OciCandidate *candidate, const void *wanted);

/* Keeps those with the highest score. If that is 0, it keeps all and returns false. */
static bool keep_best(OciCandidates *candidates, CandidateScore score, const void *wanted) {
        unsigned best = 0;
        size_t n = 0;

        for (size_t i = 0; i < candidates->n; i++)
                best = MAX(best, score(&candidates->items[i], wanted));
        for (size_t i = 0; i < candidates->n; i++)
                if (score(&candidates->items[i], wanted) == best)
                        candidates->items[n++] = candidates->items[i];
        candidates->n = n;
        return best > 0;
}

static unsigned score_tag(const OciCandidate *candidate, const void *wanted) {
        return candidate->digest && strcmp(candidate->digest, wanted) == 0
                       ? TAG_EQUAL
                       : tag_match(candidate->tag, wanted);
}

static unsigned score_platform(const OciCandidate *candidate, const void *wanted) {
        const Platform *platform = wanted;

        return strcmp(candidate->platform.text, platform->text) == 0
                       ? 2
                       : platform_is_variant_of(&candidate->platform, platform);
}

static unsigned score_whole(const OciCandidate *candidate, _unused_ const void *wanted) {
        return candidate->is_whole;
}

/* Entries without tags may be one image's platforms. */
static const char *label_untagged_alike(const OciCandidate *candidate) {
        return candidate->tag ?: "";
}

bool candidates_have_tag(const OciCandidates *candidates, const char *tag) {
        for (size_t i = 0; i < candidates->n; i++)
                if (score_tag(&candidates->items[i], tag) > 0)
                        return true;
        return false;
}

int candidates_choose_tag(const char *name, const char *tag, OciCandidates *candidates, Error *error) {
        if (candidates->n == 0)
                return error_set(error, -ENOENT, "%s holds no container image", name);
        if (tag && !keep_best(candidates, score_tag, tag))
                return refuse(name, "has no image named", tag, candidates, label_by_tag, error);
        if (!all_alike(candidates, label_untagged_alike) && !all_alike(candidates, label_by_content))
                return refuse(name, "holds several images; add a colon and one of these to its name", NULL,
                              candidates, label_by_tag, error);

        if (all_alike(candidates, label_by_content))
                candidates->n = 1;
        return 0;
}

int candidates_choose_platform(const char *name,
                               const Platform *wanted,
                               OciCandidates *candidates,
                               Error *error) {
        if (candidates->n == 0)
                return error_set(error, -ENOENT, "%s holds no container image, only other kinds of artifact",
                                 name);
        if (*wanted->text && !keep_best(candidates, score_platform, wanted))
                return refuse(name, "has no image for", wanted->text, candidates, label_by_platform, error);

        /* Docker saves the whole index, but only the platforms that it has pulled. */
        if (!all_alike(candidates, label_by_platform) || all_alike(candidates, label_by_content))
                (void) keep_best(candidates, score_whole, NULL);

        if (!all_alike(candidates, label_by_platform))
                return refuse(name, "has several platforms; choose one with --platform", NULL, candidates,
                              label_by_platform, error);
        if (!all_alike(candidates, label_by_content))
                return refuse(name, "holds several images; add a colon and one of these to its name", NULL,
                              candidates, label_by_digest, error);

        candidates->n = 1;
        return 0;
}
