/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <dlfcn.h>
#include <string.h>

#include "base/library.h"

int library_load(const char *soname, const char *const *names, void *ret_table, Error *error) {
        void *handle = dlopen(soname, RTLD_LAZY | RTLD_NODELETE);
        if (!handle)
                return error_set(error, -EOPNOTSUPP, "%s is needed; install it (%s)", soname, dlerror());

        for (char *member = ret_table; *names; names++) {
                void *function = dlsym(handle, *names);
                if (!function) {
                        (void) dlclose(handle);
                        return error_set(error, -EOPNOTSUPP, "%s is too old: it lacks %s", soname, *names);
                }
                member = mempcpy(member, &function, sizeof(function));
        }

        (void) dlclose(handle);
        return 0;
}
