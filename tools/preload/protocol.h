/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* What the preloaded library and sqfsctl exec both know. They come from one build, so nothing has a version.
 *
 * A descriptor for something in the image is a real one, for a *stand-in*: an empty directory, an expanded
 * copy or a staged file. A stand-in has a mode that no ordinary file has, and the server knows it by its
 * device and inode number. So the library keeps no table of descriptors, and they may be duplicated,
 * inherited, passed on and closed behind its back. */

#include <limits.h>
#include <poll.h>
#include <sched.h>
#include <sys/stat.h>

#include "base/macro.h"

/* Names the server's private folder, which holds these. */
#define EXEC_VARIABLE "SQFSD_EXEC"
#define EXEC_SOCKET "socket"
#define EXEC_SETTINGS "settings"
#define EXEC_PROGRAMS "programs" /* copies for the kernel and the loader, each under its whole path */

#define EXEC_FOLDER_MAX 96 /* with the socket's name, it fits a sockaddr_un */
#define EXEC_LINKS_MAX 40  /* as in Linux */

#define STAND_IN_READ_ONLY (S_ISVTX | 0500)
#define STAND_IN_WRITABLE (S_ISVTX | 0600)

static inline bool may_be_stand_in(uint32_t mode) {
        return (mode & 07777) == STAND_IN_READ_ONLY || (mode & 07777) == STAND_IN_WRITABLE;
}

#define EMPTY_STAND_IN_NAME_SIZE 17

/* Without printf(), which a signal handler may not call. */
static inline void empty_stand_in_name(uint64_t node, char *ret) {
        for (int shift = 60; shift >= 0; shift -= 4)
                *ret++ = "0123456789abcdef"[node >> shift & 15];
        *ret = '\0';
}

typedef struct HostInode {
        uint64_t device, number;
} HostInode;

static inline bool host_inode_equal(HostInode a, HostInode b) {
        return a.device == b.device && a.number == b.number;
}

#define HOST_INODE(status) ((HostInode){ (status)->st_dev, (status)->st_ino })

typedef struct ExecSettings {
        HostInode anchor;       /* the last real directory on the way to the image */
        HostInode covered;      /* the host's directory that the image hides; zero if there is none */
        char top[NAME_MAX + 1]; /* the name in it that the server takes over */
        HostInode folders[2];   /* the private one, and the next */
        char stand_ins[EXEC_FOLDER_MAX]; /* the folder of those that are empty */
        char library[PATH_MAX];
        bool writable;
} ExecSettings;

typedef enum ExecOperation {
        EXEC_STAT,
        EXEC_LOCATE, /* gives the last name, which need not exist, and its directory */
        EXEC_ACCESS,
        EXEC_OPEN,
        EXEC_LIST, /* gives ExecEntry records */
        EXEC_READ_LINK,
        EXEC_REAL_PATH,
        EXEC_PROGRAM,     /* redirects to a copy that can be run or loaded */
        EXEC_FILE_SYSTEM, /* gives a folder with as much room, and the size of the image */
        EXEC_GET_XATTR,
        EXEC_LIST_XATTRS,
        EXEC_SYNC,
        EXEC_CATALOG, /* gives its descriptor; see catalog.h */
        EXEC_CREATE,
        EXEC_LINK,
        EXEC_REMOVE,
        EXEC_RENAME,
        EXEC_TRUNCATE,
        EXEC_SET_OWNER,
        EXEC_SET_MODE,
        EXEC_SET_TIME,
        EXEC_SET_XATTR,
        EXEC_REMOVE_XATTR,
        N_EXEC_OPERATIONS,
} ExecOperation;

/* Followed by the path and the text, each with its NUL, and the value. */
typedef struct ExecRequest {
        uint32_t operation;
        uint32_t follow;    /* a symlink at the end of the path */
        HostInode start;    /* the stand-in at which the path starts; zero for the top */
        uint64_t directory; /* or else, unless it is zero, this node from the catalog */
        uint32_t flags, mode, uid, gid;
        uint64_t number; /* a size, a device, or a node from an earlier reply */
        int64_t seconds, nanoseconds;
        uint32_t path_size, text_size, value_size;
} ExecRequest;

typedef enum ExecOutcome {
        EXEC_DONE,
        EXEC_LEFT,       /* the path leads out of the image, and goes on as the one in the data */
        EXEC_REDIRECTED, /* the real call is to be made on the stand-in whose path is the data */
        EXEC_UNKNOWN,    /* `start` is no stand-in after all, or its node is gone */
} ExecOutcome;

/* Followed by the data. It may carry a descriptor. */
typedef struct ExecReply {
        uint32_t outcome;
        int32_t error; /* an errno value, or 0 */
        uint64_t node, directory;
        HostInode stand_in; /* of the descriptor */
        struct statx status;
        uint64_t size;
} ExecReply;

typedef struct ExecEntry {
        uint64_t number;
        uint16_t size; /* of the record, which is a multiple of 8 */
        uint8_t type;  /* DT_* */
        char name[];
} ExecEntry;

/* Waking a thread costs more than most answers do, so each side looks a few times before it sleeps. It
 * sleeps in poll(), as one in recv() is also woken when the other side takes a message. */
static inline void await_message(int fd) {
        struct pollfd wanted = { fd, POLLIN };

        for (unsigned i = 0; i < 100; i++) {
                if (poll(&wanted, 1, 0) != 0)
                        return;
                (void) sched_yield();
        }
        (void) poll(&wanted, 1, -1);
}

/* The library's one function of its own. Finds the real file that execvp() would have the kernel load, which
 * for a script is its interpreter. Returns 0 or an errno value. */
int sqfsd_find_program(const char *name, char ret[PATH_MAX]);
