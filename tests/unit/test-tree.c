/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "base/glob.h"
#include "base/hashmap.h"
#include "base/text-file.h"
#include "test.h"
#include "tree/host-file.h"
#include "tree/manifest-format.h"
#include "tree/manifest.h"
#include "tree/name-sort.h"
#include "tree/path.h"
#include "tree/xattr.h"

static int file_with(const void *bytes, size_t size) {
        int fd = memfd_create("test", MFD_CLOEXEC);

        assert_int_equal(write(fd, bytes, size), size);
        return fd;
}

static Node *put(Tree *tree, const char *path, uint32_t mode, const char *target) {
        Inode *inode = tree_new_inode(tree, mode);
        TreeLocation place;

        if (target)
                assert_int_equal(tree_set_target(tree, inode, target, NULL), 0);
        assert_int_equal(tree_locate(tree, tree_root(tree), path, PATH_MAKE_PARENTS, &place, NULL), 0);
        assert_int_equal(tree_put(tree, &place, inode, NULL), 0);
        return place.node;
}

TEST(patterns_match_name_by_name) {
        static const struct {
                const char *pattern, *path;
                bool matches, covers, below;
        } cases[] = {
                { "a/b", "a", false, false, true },
                { "/a//b/", "/a/b", true, true, false },
                { "a", "a/b", false, true, false },
                { "a", "ab", false, false, false },
                { "*", "a/b", false, true, false },
                { "*/c", "a/b/c", false, false, false },
                { "a/**", "a", false, false, true },
                { "**/c", "c", true, true, true },
                { "**/a/b", "a/a/a/b", true, true, true },
                { "a/**/b/**/c", "a/b/x/b/c/d", false, true, true },
                { "a/**/c", "b", false, false, false },
                { "\\*", "a", false, false, false },
                { "[a]", "[a]", true, true, false },
                { "/", "a", false, true, false },
        };

        for (size_t i = 0; i < ELEMENTSOF(cases); i++) {
                _cleanup_(glob_set_freep) GlobSet *set = NULL;

                assert_int_equal(glob_set_add(&set, cases[i].pattern, NULL), 0);
                if (glob_set_matches(set, cases[i].path) != cases[i].matches ||
                    glob_set_covers(set, cases[i].path) != cases[i].covers ||
                    glob_set_may_match_below(set, cases[i].path) != cases[i].below)
                        fail_msg("'%s' against '%s'", cases[i].pattern, cases[i].path);
        }
}

TEST(shell_patterns_spare_hidden_names) {
        _cleanup_(glob_set_freep) GlobSet *set = NULL;

        assert_int_equal(glob_set_add_shell(&set, "a/*", NULL), 0);
        assert_int_equal(glob_set_add_shell(&set, "b/!(keep)", NULL), 0);
        assert_true(glob_set_matches(set, "a/x") && glob_set_matches(set, "b/x"));
        assert_false(glob_set_matches(set, "a/.x") || glob_set_matches(set, "b/keep"));
}

TEST(line_ends_may_fall_anywhere_in_the_buffer) {
        static const char *const ends[] = { "\n", "\r\n", "\r" };
        _cleanup_array_ Buffer text = {};
        const unsigned n_lines = 200000;
        uint64_t seed = 1;
        char *line;

        for (unsigned i = 0; i < n_lines; i++) {
                const char *end = ends[test_random(&seed) % ELEMENTSOF(ends)];
                assert_int_equal(buffer_append(&text, "abc", 1 + i % 3), 0);
                assert_int_equal(buffer_append(&text, end, strlen(end)), 0);
        }

        _cleanup_close_ int fd = file_with(text.items, text.n);
        _cleanup_(text_file_done) TextFile file = { .fd = fd, .name = "text" };
        for (unsigned i = 0; i < n_lines; i++) {
                assert_int_equal(text_file_next(&file, &line, NULL), 1);
                assert_int_equal(strlen(line), 1 + i % 3);
        }
        assert_int_equal(text_file_next(&file, &line, NULL), 0);
        assert_int_equal(file.offset, text.n);
}

TEST(random_edits_agree_with_an_array) {
        _cleanup_(tree_freep) Tree *tree = NULL;
        Inode *model[500] = {};
        uint64_t seed = 2;
        char name[16];

        assert_int_equal(tree_new(&tree), 0);
        for (unsigned step = 1; step <= 20000; step++) {
                unsigned i = step < 100 ? step : test_random(&seed) % ELEMENTSOF(model);

                (void) snprintf(name, sizeof(name), "%03u", i);
                Node *node = tree_child(tree, tree_root(tree), name);
                assert_ptr_equal(node ? node->inode : NULL, model[i]);

                if (node && test_random(&seed) % 2) {
                        node_remove(node);
                        model[i] = NULL;
                } else
                        model[i] = put(tree, name, S_IFREG, NULL)->inode;
                if (step % 1000 == 0)
                        assert_int_equal(tree_finish(tree, NULL, NULL), 0);
        }

        size_t n = 0;
        for (size_t i = 0; i < ELEMENTSOF(model); i++)
                if (model[i])
                        assert_ptr_equal(tree_root(tree)->inode->directory.children[n++]->inode, model[i]);
        assert_int_equal(tree_n_entries(tree), n + 1);
}

TEST(names_sort_by_unsigned_bytes) {
        enum {
                N = 20000,
                LONGEST = 24
        };
        _cleanup_free_ char *text = calloc(N, LONGEST + 1);
        _cleanup_free_ const char **names = calloc(N, sizeof(*names));
        uintptr_t sum = 0;
        uint64_t seed = 4;

        /* Mostly one byte, so that many names share a long start, and some are equal. */
        for (size_t i = 0; i < N; i++) {
                char *name = text + i * (LONGEST + 1);

                for (size_t j = test_random(&seed) % (LONGEST + 1); j-- > 0;)
                        name[j] = "aaaaaaaaa\1z\xff"[test_random(&seed) % 12];
                sum += (uintptr_t) (names[i] = name);
        }

        sort_names(names, N);
        for (size_t i = 0; i < N; i++) {
                assert_true(i == 0 || strcmp(names[i - 1], names[i]) <= 0);
                sum -= (uintptr_t) names[i];
        }
        assert_int_equal(sum, 0);
}

TEST(symlinks_lead_nowhere_outside) {
        _cleanup_(tree_freep) Tree *tree = NULL;
        const PathFlags all = PATH_FOLLOW | PATH_FOLLOW_LAST;
        Node *found;

        assert_int_equal(tree_new(&tree), 0);
        Node *file = put(tree, "usr/lib/file", S_IFREG, NULL), *root = tree_root(tree);
        Node *link = put(tree, "a/up", S_IFLNK, "../../../usr/./lib/");
        put(tree, "a/absolute", S_IFLNK, "/a/up/../lib/file");
        put(tree, "loop", S_IFLNK, "loop/x");

        assert_int_equal(tree_lookup(tree, root, "a/absolute", all, &found, NULL), 0);
        assert_ptr_equal(found, file);
        assert_int_equal(tree_lookup(tree, root, "/../a/up", PATH_FOLLOW, &found, NULL), 0);
        assert_ptr_equal(found, link);
        assert_int_equal(tree_lookup(tree, root, "a/up/file", 0, &found, NULL), -ENOTDIR);
        assert_int_equal(tree_lookup(tree, root, "a/up/none", all, &found, NULL), -ENOENT);
        assert_int_equal(tree_lookup(tree, root, "loop", all, &found, NULL), -ELOOP);

        /* A trailing slash means nothing here, and three dots are a name like any other. */
        assert_int_equal(tree_lookup(tree, root, "a/up/", PATH_FOLLOW, &found, NULL), 0);
        assert_ptr_equal(found, link);
        assert_int_equal(tree_lookup(tree, root, "a/...", all, &found, NULL), -ENOENT);
}

/* Hard links are found by inode number, and some file systems count those in steps of 65536. */
TEST(keys_that_share_their_low_bits_spread_out) {
        _cleanup_(hashmap_done) Hashmap map = {};
        const uint64_t n = 100000;
        size_t n_probes = 0;

        for (uint64_t i = 1; i <= n; i++)
                assert_int_equal(hashmap_add(&map, i << 16, i), 0);
        for (uint64_t i = 1; i <= n; i++) {
                size_t cursor = 0;

                assert_int_equal(hashmap_next(&map, i << 16, &cursor), i);
                n_probes += cursor;
        }
        assert_in_range(n_probes, n, 4 * n);
}

TEST(a_tar_that_changes_under_its_files_is_noticed) {
        _cleanup_close_ int fd = file_with("headdata", 8);
        ContentHandle handle = { .inode = &(Inode){ .file = { .size = 4, .content.offset = 4 } } };
        struct stat status;
        char bytes[4];

        assert_int_equal(fstat(fd, &status), 0);
        HostFileContent content = host_file_content(fd, "tar", &status);
        ContentProvider *provider = &content.provider;

        assert_int_equal(provider->read(provider, &handle, 0, bytes, 4, NULL), 0);
        assert_memory_equal(bytes, "data", 4);
        assert_int_equal(provider->close(provider, &handle, NULL), 0);

        assert_int_equal(ftruncate(fd, 6), 0);
        assert_int_equal(provider->read(provider, &handle, 0, bytes, 4, NULL), -ESTALE);
        assert_int_equal(provider->close(provider, &handle, NULL), -ESTALE);
}

/* Mostly the bytes that mean something in a manifest. */
static void random_text(uint64_t *seed, char *text, size_t length) {
        static const char awkward[] = " \t\n\r\"\\#=0x7t";

        for (size_t i = 0; i < length; i++) {
                uint32_t dice = test_random(seed);
                text[i] = dice % 4 ? awkward[dice / 4 % strlen(awkward)] : (char) (0x7f + dice / 4 % 0x80);
        }
        text[length] = 0;
}

TEST(any_entry_survives_being_written_and_read) {
        for (uint64_t round = 0, seed = 3; round < 3000; round++) {
                char name[8], other[8] = "L", target[8], key[16] = "user.", value[8];
                _cleanup_(manifest_freep) Manifest *manifest = NULL;
                _cleanup_(tree_freep) Tree *tree = NULL;
                _cleanup_free_ char *text = NULL;
                size_t size;

                random_text(&seed, name, 1 + round % 5);
                random_text(&seed, other + 1, round % 4);
                random_text(&seed, target, 1 + round % 3);
                random_text(&seed, key + strlen(key), 1 + round % 2);
                random_text(&seed, value, round % 7);
                Xattr xattr = { key, (uint8_t *) value, round % 7 + round % 2 };

                FILE *stream = open_memstream(&text, &size);
                manifest_write_entry(stream, name, &(Inode){ .mode = S_IFLNK | 0777, .target = target });
                manifest_write_link(stream, other, name);
                manifest_write_xattr(stream, name, &xattr);
                assert_int_equal(fclose(stream), 0);

                _cleanup_close_ int fd = file_with(text, size);
                assert_int_equal(tree_new(&tree), 0);
                if (manifest_read(fd, "manifest", NULL, &manifest, NULL) < 0 ||
                    manifest_apply(manifest, tree, &(ManifestRules){}, NULL) < 0)
                        fail_msg("refused:\n%s", text);

                const Inode *inode = tree_child(tree, tree_root(tree), other)->inode;
                assert_ptr_equal(inode, tree_child(tree, tree_root(tree), name)->inode);
                assert_string_equal(inode->target, target);
                assert_string_equal(inode->xattrs->items[0].name, key);
                assert_int_equal(inode->xattrs->items[0].size, xattr.size);
                assert_memory_equal(inode->xattrs->items[0].value, value, xattr.size);
        }
}

TEST_MAIN(cmocka_unit_test(patterns_match_name_by_name),
          cmocka_unit_test(shell_patterns_spare_hidden_names),
          cmocka_unit_test(line_ends_may_fall_anywhere_in_the_buffer),
          cmocka_unit_test(random_edits_agree_with_an_array),
          cmocka_unit_test(names_sort_by_unsigned_bytes),
          cmocka_unit_test(symlinks_lead_nowhere_outside),
          cmocka_unit_test(keys_that_share_their_low_bits_spread_out),
          cmocka_unit_test(a_tar_that_changes_under_its_files_is_noticed),
          cmocka_unit_test(any_entry_survives_being_written_and_read))
