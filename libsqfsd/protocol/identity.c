/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <linux/capability.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "protocol/identity.h"

#define FILE_CAPABILITIES                                                                      \
        (CAP_TO_MASK(CAP_CHOWN) | CAP_TO_MASK(CAP_DAC_OVERRIDE) | CAP_TO_MASK(CAP_FOWNER) |    \
         CAP_TO_MASK(CAP_DAC_READ_SEARCH) | CAP_TO_MASK(CAP_FSETID) | CAP_TO_MASK(CAP_MKNOD) | \
         CAP_TO_MASK(CAP_SYS_ADMIN) | (1U << CAP_SETFCAP))

static int get_groups(IdList *groups) {
        int n = getgroups(0, NULL);
        if (n <= 0)
                return n < 0 ? -errno : 0;
        if (array_reserve(groups, (size_t) n) < 0)
                return -ENOMEM;

        n = getgroups(n, groups->items);
        if (n < 0)
                return -errno;
        groups->n = n;
        return 0;
}

int identity_get(Identity *ret) {
        _cleanup_(identity_done) Identity identity = { .uid = geteuid(), .gid = getegid() };
        struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
        struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {};
        struct stat root, namespace;

        int r = get_groups(&identity.groups);
        if (r < 0)
                return r;

        if (syscall(SYS_capget, &header, sets) < 0 || stat("/", &root) < 0)
                return -errno;
        identity.capabilities = sets[0].effective & FILE_CAPABILITIES;
        identity.root_device = root.st_dev;
        identity.root_inode = root.st_ino;

        if (stat("/proc/self/ns/user", &namespace) == 0)
                identity.user_namespace = namespace.st_ino;

        *ret = TAKE_VALUE(identity, (Identity){});
        return 0;
}

void identity_done(Identity *identity) {
        array_done(&identity->groups);
}

bool identity_is_faked(void) {
        const char *preload = getenv("LD_PRELOAD") ?: "";

        return getenv("FAKEROOTKEY") || strstr(preload, "fakeroot") || strstr(preload, "fakechroot") ||
               strstr(preload, "pseudo") || geteuid() != (uid_t) syscall(SYS_geteuid);
}

static bool is_in_group(const Identity *identity, uint32_t gid) {
        for (size_t i = 0; i < identity->groups.n; i++)
                if (identity->groups.items[i] == gid)
                        return true;
        return identity->gid == gid;
}

static bool has_groups_of(const Identity *identity, const Identity *other) {
        for (size_t i = 0; i < other->groups.n; i++)
                if (!is_in_group(identity, other->groups.items[i]))
                        return false;
        return true;
}

const char *identity_difference(const Identity *client, const Identity *daemon) {
        if (client->user_namespace == 0 || daemon->user_namespace == 0)
                return "its user namespace cannot be compared without /proc";
        if (client->user_namespace != daemon->user_namespace)
                return "it runs in another user namespace";
        if (client->root_device != daemon->root_device || client->root_inode != daemon->root_inode)
                return "it has another root directory";
        if (client->uid != daemon->uid)
                return "it runs as another user";
        if (client->capabilities != daemon->capabilities)
                return "it has other capabilities";

        /* The primary group owns new files. The others only grant access, which CAP_DAC_OVERRIDE does
         * anyway. */
        bool groups_matter = !(daemon->capabilities & CAP_TO_MASK(CAP_DAC_OVERRIDE));
        if (client->gid != daemon->gid || (groups_matter && !has_groups_of(daemon, client)))
                return "it runs with other groups";
        return NULL;
}
