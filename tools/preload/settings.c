/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "preload/preload.h"

#include <dlfcn.h>
#include <stdio.h>

void *next_function(void *wrapper) {
        int saved_errno = errno;
        Dl_info ours;

        void *next = dladdr(wrapper, &ours) && ours.dli_sname ? dlsym(RTLD_NEXT, ours.dli_sname) : NULL;
        if (!next)
                abort();

        errno = saved_errno;
        return next;
}

static bool load(Preload *ret, const char *folder) {
        char path[EXEC_FOLDER_MAX + sizeof(EXEC_SETTINGS)];

        if (!folder || strlen(folder) >= sizeof(ret->folder))
                return false;

        strcpy(ret->folder, folder);
        stpcpy(stpcpy(path, folder), "/" EXEC_SETTINGS);
        _cleanup_close_ int fd = NEXT(openat)(AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
        return fd >= 0 && read(fd, &ret->settings, sizeof(ret->settings)) == sizeof(ret->settings);
}

/* Threads that race here store the same bytes. */
const Preload *preload(void) {
        static enum {
                UNREAD,
                ABSENT,
                PRESENT
        } _Atomic state;
        static Preload loaded;

        if (state == UNREAD && environ) {
                int saved_errno = errno;

                state = load(&loaded, getenv(EXEC_VARIABLE)) ? PRESENT : ABSENT;
                errno = saved_errno;
        }
        return state == PRESENT ? &loaded : NULL;
}

/* Before the program can change its environment. */
__attribute__((constructor)) static void load_early(void) {
        (void) preload();
}
