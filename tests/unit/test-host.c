/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "pool/host.h"
#include "test.h"

static int remove_entry(const char *path,
                        _unused_ const struct stat *status,
                        _unused_ int type,
                        _unused_ struct FTW *walk) {
        return remove(path);
}

static void write_file(const char *root, const char *name, const char *text) {
        char path[PATH_MAX];

        (void) snprintf(path, sizeof(path), "%s/%s", root, name);
        for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/')); *slash = '/') {
                *slash = '\0';
                (void) mkdir(path, 0700);
        }

        FILE *file = fopen(path, "we");
        assert_non_null(file);
        assert_true(fputs(text, file) >= 0);
        assert_int_equal(fclose(file), 0);
}

/* `files` holds names and contents in turn. A `memory` of 0 stands for all there is. */
static void check_host(uint64_t memory, unsigned cpus, const char *const *files) {
        char root[] = "/tmp/sqfsd-host-XXXXXX";

        assert_non_null(mkdtemp(root));
        for (; *files; files += 2)
                write_file(root, files[0], files[1]);

        uint64_t found_memory = host_memory_limit_at(root);
        unsigned found_cpus = host_cpu_quota_at(root);
        assert_int_equal(nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS), 0);

        assert_int_equal(found_memory, memory ?: (uint64_t) sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
        assert_int_equal(found_cpus, cpus);
}

#define FILES(...) ((const char *const[]){ __VA_ARGS__, NULL })

/* clang-format off */
TEST(without_cgroups_the_host_is_the_limit) {
        check_host(0, UINT_MAX, FILES(NULL));
        check_host(0, UINT_MAX, FILES(
                "proc/self/cgroup", "2:memory:/\n1:cpu:/\n0::/\n",
                "sys/fs/cgroup/memory.max", "max\n",
                "sys/fs/cgroup/cpu.max", "max 100000\n",
                "sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n",
                "sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n"));
}

TEST(the_lowest_limit_on_the_way_up_counts) {
        check_host(MIB(48), 3, FILES(
                "proc/self/cgroup", "0::/a.slice/b:c.service\n",
                "sys/fs/cgroup/a.slice/b:c.service/memory.max", "67108864\n",
                "sys/fs/cgroup/a.slice/b:c.service/cpu.max", "250000 100000\n",
                "sys/fs/cgroup/a.slice/memory.high", "50331648\n",
                "sys/fs/cgroup/a.slice/cpu.max", "800000 100000\n",
                "sys/fs/cgroup/other.slice/memory.max", "4096\n"));
}

TEST(version_1_has_a_path_for_each_controller) {
        check_host(MIB(32), 1, FILES(
                "proc/self/cgroup", "5:cpuset:/x\n4:memory:/m\n3:cpuacct,cpu:/c\n0::/\n",
                "sys/fs/cgroup/memory/m/memory.limit_in_bytes", "33554432\n",
                "sys/fs/cgroup/cpu/c/cpu.cfs_quota_us", "50000\n",
                "sys/fs/cgroup/cpu/c/cpu.cfs_period_us", "100000\n"));
}

TEST(a_container_sees_its_own_cgroup_at_the_top) {
        check_host(MIB(32), UINT_MAX, FILES(
                "proc/self/cgroup", "4:memory:/docker/0123\n",
                "sys/fs/cgroup/memory/memory.limit_in_bytes", "33554432\n"));
        check_host(0, 2, FILES("sys/fs/cgroup/cpu.max", "200000 100000\n"));
}
/* clang-format on */

TEST_MAIN(cmocka_unit_test(without_cgroups_the_host_is_the_limit),
          cmocka_unit_test(the_lowest_limit_on_the_way_up_counts),
          cmocka_unit_test(version_1_has_a_path_for_each_controller),
          cmocka_unit_test(a_container_sees_its_own_cgroup_at_the_top))
