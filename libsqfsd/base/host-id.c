/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <grp.h>
#include <pwd.h>

#include "base/cleanup.h"
#include "base/host-id.h"

#define RECORD_MAX MIB(1) /* a group's record lists all its members */

bool host_id_by_name(const char *name, bool is_group, uint32_t *ret) {
        _cleanup_free_ char *space = malloc(RECORD_MAX);
        struct group group, *found_group = NULL;
        struct passwd user, *found_user = NULL;

        if (space && is_group)
                (void) getgrnam_r(name, &group, space, RECORD_MAX, &found_group);
        else if (space)
                (void) getpwnam_r(name, &user, space, RECORD_MAX, &found_user);

        *ret = found_group ? group.gr_gid : found_user ? user.pw_uid : 0;
        return found_group || found_user;
}
