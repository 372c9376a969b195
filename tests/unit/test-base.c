/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <string.h>

#include "base/escape.h"
#include "base/hashmap.h"
#include "base/regex.h"
#include "base/report.h"
#include "test.h"

TEST(error_keeps_first_cause_and_gains_context) {
        _cleanup_error_ Error error = SQFSD_ERROR_NULL;

        assert_int_equal(error_set_errno(&error, -ENOENT, "cannot open %s", "a\nb"), -ENOENT);
        (void) error_set(&error, -EIO, "a later fault");
        (void) error_prefix(&error, -ENOENT, "line %d", 3);
        assert_string_equal(sqfsd_error_message(&error),
                            "line 3: cannot open a\\x0ab: No such file or directory");
}

TEST(names_are_escaped) {
        static const char *const cases[][2] = {
                { "caf\xc3\xa9", "caf\xc3\xa9" },
                { "\x1b[2J", "\\x1b[2J" },
                { "\xc2\x9b", "\\xc2\\x9b" },
                { "\xef\xbf\xbe", "\\xef\\xbf\\xbe" },
                { "\xed\xa0\x80", "\\xed\\xa0\\x80" },
                { "\xc0\xaf", "\\xc0\\xaf" },
                { "a\\x41", "a\\\\x41" },
                { "\xe2\x82", "\\xe2\\x82" },
        };

        for (size_t i = 0; i < ELEMENTSOF(cases); i++) {
                _cleanup_free_ char *escaped = escape_name(cases[i][0]);
                assert_string_equal(escaped, cases[i][1]);
        }
}

TEST(hashmap_agrees_with_an_array) {
        enum {
                N_VALUES = 600,
                N_KEYS = 200
        };
        _cleanup_(hashmap_done) Hashmap map = {};
        bool present[N_VALUES] = {};
        uint64_t seed = 1;

        for (int step = 0; step < 50000; step++) {
                uint64_t value = 1 + test_random(&seed) % (N_VALUES - 1), key = value % N_KEYS, found;
                size_t cursor = 0, matches = 0;

                while ((found = hashmap_next(&map, key, &cursor)) != 0)
                        matches += found == value;
                assert_int_equal(matches, present[value]);

                if (present[value])
                        hashmap_remove(&map, key, value);
                else
                        assert_int_equal(hashmap_add(&map, key, value), 0);
                present[value] = !present[value];
        }
}

TEST(warnings_are_counted_by_kind) {
        _cleanup_(report_freep) Report *report = NULL;

        assert_int_equal(report_new(false, &report), 0);
        assert_int_equal(report_warn(report, "kind", "summary", "/b", NULL), 0);
        assert_int_equal(report_warn(report, "kind", "summary", "/a", NULL), 0);
        assert_int_equal(report->warnings.n, 1);
        assert_int_equal(report->warnings.items[0].count, 2);
        assert_string_equal(report->warnings.items[0].example, "/a");

        report->strict = true;
        assert_int_equal(report_warn(report, "kind", "summary", "/c", NULL), -EOPNOTSUPP);
}

static int compile(const char *pattern) {
        _cleanup_(regex_freep) regex_t *regex = NULL;

        return regex_new(pattern, &regex, NULL);
}

TEST(costly_regular_expressions_are_refused) {
        static const char *const usual[] = {
                "",           "^[a-z]{1,255}\\.[0-9]{,255}$",
                "(ab|c+)+d*", "[\\1]",
                "[]\\1]",     "[^][:alpha:]\\1]",
                "\\\\1",      "a)",
        };
        static const char *const costly[] = {
                "(|)(\\1\\1)*", "[a]\\1",           "a{255}{255}{255}",
                "(a?){0,9999}", "((a{99})[)]){99}", "a++++++++++++++",
        };
        static const char *const unfinished[] = {
                "[", "[^", "[]", "[[:", "[[:a", "a{", "a{1", "a{1,", "a\\"
        };
        char nested[2 * 65 + 1] = {};

        for (size_t i = 0; i < ELEMENTSOF(usual); i++)
                assert_int_equal(compile(usual[i]), 0);
        for (size_t i = 0; i < ELEMENTSOF(costly); i++)
                assert_int_equal(compile(costly[i]), -EINVAL);
        for (size_t i = 0; i < ELEMENTSOF(unfinished); i++)
                assert_int_equal(compile(unfinished[i]), -EINVAL);

        memset(nested, '(', 65);
        memset(nested + 65, ')', 65);
        assert_int_equal(compile(nested), -EINVAL);
        assert_int_equal(compile(nested + 1), 0);
}

TEST_MAIN(cmocka_unit_test(error_keeps_first_cause_and_gains_context),
          cmocka_unit_test(names_are_escaped),
          cmocka_unit_test(costly_regular_expressions_are_refused),
          cmocka_unit_test(hashmap_agrees_with_an_array),
          cmocka_unit_test(warnings_are_counted_by_kind))
