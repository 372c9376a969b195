/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Makes the Nth allocation or the Nth write fail.
 *
 * This file defines malloc(), write() and their kin, so it stands in front of libc, and of ASan, for every
 * caller: our code, libc's own helpers and the codecs. It is linked into run-job, or preloaded.
 *
 * The plan and the counters lie in the file that $SQFSD_FAULT_PLAN names. The test maps it too, and a client
 * and its daemon count together. */

#undef _FORTIFY_SOURCE

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <liburing.h>
#include <malloc.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "faults.h"

#pragma GCC visibility push(default)

/* The sanitizers allocate while they start, before instrumented code can run. */
#define _unsanitized_ __attribute__((no_sanitize("address", "thread", "undefined")))

#define NEXT(function, symbol) ((typeof(function) *) dlsym(RTLD_NEXT, symbol))

typedef enum FaultKind {
        FAULT_ALLOCATION = 1,
        FAULT_WRITE,       /* anything that changes a file system */
        FAULT_SHORT_WRITE, /* a write of data takes only some of it */
} FaultKind;

/* As sweeps.py packs it. */
typedef struct FaultPlan {
        uint32_t kind;
        uint32_t code;          /* the errno value */
        uint32_t lasting;       /* whether all later calls fail too */
        _Atomic uint32_t first; /* the call to fail, counted from 1 */
        _Atomic uint32_t n_calls, n_injected;
        char function[32]; /* the first that failed */
} FaultPlan;

static FaultPlan *plan;
static int full_fd;
static atomic_bool paused;
static __thread bool thread_paused __attribute__((tls_model("initial-exec")));

void __sanitizer_print_stack_trace(void) __attribute__((weak));

__attribute__((constructor)) static void map_plan(void) {
        int fd = open(getenv("SQFSD_FAULT_PLAN") ?: "", O_RDWR | O_CLOEXEC);
        void *mapped = mmap(NULL, sizeof(*plan), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

        close(fd);
        full_fd = open("/dev/full", O_WRONLY | O_CLOEXEC);
        if (mapped == MAP_FAILED || full_fd < 0)
                abort();
        plan = mapped;
}

void faults_pause(bool pause) {
        paused = pause;
}

/* Whether code at this address is in a library that $SQFSD_FAULT_SPARE names. */
static bool is_spared(const void *caller) {
        const char *spared = getenv("SQFSD_FAULT_SPARE");
        char name[64];
        Dl_info info;

        if (!spared || !caller || !dladdr(caller, &info))
                return false;
        const char *file = basename(info.dli_fname);
        (void) snprintf(name, sizeof(name), " %.*s ", (int) strcspn(file, ".-"), file);
        return strstr(spared, name);
}

static void note_first(const char *function) {
        (void) snprintf(plan->function, sizeof(plan->function), "%s", function);
        if (__sanitizer_print_stack_trace && getenv("SQFSD_FAULT_TRACE")) {
                thread_paused = true;
                __sanitizer_print_stack_trace();
                thread_paused = false;
        }
}

_unsanitized_ static bool is_due(FaultKind kind, const char *function, const void *caller) {
        if (!plan || plan->kind != kind || paused || thread_paused)
                return false;

        uint32_t number = ++plan->n_calls;
        if (number < plan->first || (number > plan->first && !plan->lasting))
                return false;
        if (is_spared(caller)) {
                /* The next call takes its turn. */
                if (number == plan->first)
                        plan->first++;
                return false;
        }

        if (plan->n_injected++ == 0)
                note_first(function);
        errno = plan->code;
        return true;
}

/* Allocations. dlsym() may allocate, so these find the next allocator by name. */

#define DECLARE_ALLOCATOR(name, ...)                                   \
        void *__interceptor_##name(__VA_ARGS__) __attribute__((weak)); \
        void *__libc_##name(__VA_ARGS__)
#define ALLOCATE(name, ...)                                                                                  \
        (is_due(FAULT_ALLOCATION, __func__, __builtin_return_address(0)) ? NULL                              \
         : __interceptor_##name                                          ? __interceptor_##name(__VA_ARGS__) \
                                                                         : __libc_##name(__VA_ARGS__))

DECLARE_ALLOCATOR(malloc, size_t);
DECLARE_ALLOCATOR(calloc, size_t, size_t);
DECLARE_ALLOCATOR(realloc, void *, size_t);
DECLARE_ALLOCATOR(memalign, size_t, size_t);

_unsanitized_ void *malloc(size_t size) {
        return ALLOCATE(malloc, size);
}

_unsanitized_ void *calloc(size_t n, size_t size) {
        return ALLOCATE(calloc, n, size);
}

_unsanitized_ void *realloc(void *old, size_t size) {
        return ALLOCATE(realloc, old, size);
}

void *aligned_alloc(size_t alignment, size_t size) {
        return ALLOCATE(memalign, alignment, size);
}

int posix_memalign(void **ret, size_t alignment, size_t size) {
        return (*ret = ALLOCATE(memalign, alignment, size)) ? 0 : ENOMEM;
}

/* ASan's versions of the next three do not go through malloc(). */

void *reallocarray(void *old, size_t n, size_t size) {
        size_t total;

        if (__builtin_mul_overflow(n, size, &total)) {
                errno = ENOMEM;
                return NULL;
        }
        return ALLOCATE(realloc, old, total);
}

_unsanitized_ char *strdup(const char *text) {
        size_t size = strlen(text) + 1;
        char *copy = ALLOCATE(malloc, size);

        return copy ? memcpy(copy, text, size) : NULL;
}

char *strndup(const char *text, size_t limit) {
        size_t length = strnlen(text, limit);
        char *copy = ALLOCATE(calloc, length + 1, 1);

        return copy ? memcpy(copy, text, length) : NULL;
}

/* The sanitizers call this for each new thread, and abort if it fails. */
_unsanitized_ int pthread_getattr_np(pthread_t thread, pthread_attr_t *attributes) {
        thread_paused = true;
        int r = NEXT(pthread_getattr_np, "pthread_getattr_np")(thread, attributes);
        thread_paused = false;
        return r;
}

/* Writes. */

#define WRITE_IS_DUE() is_due(FAULT_WRITE, __func__, NULL)

static bool is_cut_short(size_t size, const char *function) {
        return size > 1 && is_due(FAULT_SHORT_WRITE, function, NULL);
}

ssize_t write(int fd, const void *bytes, size_t size) {
        size /= 1 + is_cut_short(size, __func__);
        return WRITE_IS_DUE() ? -1 : NEXT(write, "write")(fd, bytes, size);
}

ssize_t pwrite(int fd, const void *bytes, size_t size, off_t offset) {
        size /= 1 + is_cut_short(size, __func__);
        return WRITE_IS_DUE() ? -1 : NEXT(pwrite, "pwrite64")(fd, bytes, size, offset);
}

ssize_t writev(int fd, const struct iovec *vector, int n) {
        if (n > 0 && is_cut_short(vector->iov_len, __func__))
                return NEXT(write, "write")(fd, vector->iov_base, vector->iov_len / 2);
        return WRITE_IS_DUE() ? -1 : NEXT(writev, "writev")(fd, vector, n);
}

ssize_t pwritev(int fd, const struct iovec *vector, int n, off_t offset) {
        if (n > 0 && is_cut_short(vector->iov_len, __func__))
                return NEXT(pwrite, "pwrite64")(fd, vector->iov_base, vector->iov_len / 2, offset);
        return WRITE_IS_DUE() ? -1 : NEXT(pwritev, "pwritev64")(fd, vector, n, offset);
}

/* A write on the ring is sent to /dev/full, so the kernel itself fails it, always with ENOSPC. */
int io_uring_submit_and_wait(struct io_uring *ring, unsigned n_awaited) {
        for (unsigned i = ring->sq.sqe_head; i != ring->sq.sqe_tail; i++) {
                struct io_uring_sqe *entry = &ring->sq.sqes[i & *ring->sq.kring_mask];
                const struct iovec *first = (const struct iovec *) (uintptr_t) entry->addr;

                if (entry->opcode != IORING_OP_WRITEV)
                        continue;
                if (is_cut_short(first->iov_len, "ring")) {
                        entry->opcode = IORING_OP_WRITE;
                        entry->addr = (uintptr_t) first->iov_base;
                        entry->len = first->iov_len / 2;
                } else if (is_due(FAULT_WRITE, "ring", NULL))
                        entry->fd = full_fd;
        }
        return NEXT(io_uring_submit_and_wait, "io_uring_submit_and_wait")(ring, n_awaited);
}

int openat(int dirfd, const char *path, int flags, ...) {
        bool creates = (flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE;
        va_list arguments;

        va_start(arguments, flags);
        mode_t mode = creates ? va_arg(arguments, mode_t) : 0;
        va_end(arguments);
        return creates && WRITE_IS_DUE() ? -1 : NEXT(openat, "openat64")(dirfd, path, flags, mode);
}

#define FAILING(type, function, symbol, parameters, ...)                          \
        type function parameters {                                                \
                return WRITE_IS_DUE() ? -1 : NEXT(function, symbol)(__VA_ARGS__); \
        }

#ifdef __USE_TIME_BITS64
#define TIMED(name) "__" name "64"
#else
#define TIMED(name) name
#endif

/* clang-format off */
FAILING(ssize_t, splice, "splice", (int a, off64_t *b, int c, off64_t *d, size_t e, unsigned f), a, b, c, d, e, f)
FAILING(int, ftruncate, "ftruncate64", (int a, off_t b), a, b)
FAILING(int, fsync, "fsync", (int a), a)
FAILING(int, fdatasync, "fdatasync", (int a), a)
FAILING(int, syncfs, "syncfs", (int a), a)
FAILING(int, renameat, "renameat", (int a, const char *b, int c, const char *d), a, b, c, d)
FAILING(int, renameat2, "renameat2", (int a, const char *b, int c, const char *d, unsigned e), a, b, c, d, e)
FAILING(int, linkat, "linkat", (int a, const char *b, int c, const char *d, int e), a, b, c, d, e)
FAILING(int, symlinkat, "symlinkat", (const char *a, int b, const char *c), a, b, c)
FAILING(int, mkdirat, "mkdirat", (int a, const char *b, mode_t c), a, b, c)
FAILING(int, mknodat, "mknodat", (int a, const char *b, mode_t c, dev_t d), a, b, c, d)
FAILING(int, mkostemp, "mkostemp64", (char *a, int b), a, b)
FAILING(int, fchmod, "fchmod", (int a, mode_t b), a, b)
FAILING(int, fchmodat, "fchmodat", (int a, const char *b, mode_t c, int d), a, b, c, d)
FAILING(int, fchown, "fchown", (int a, uid_t b, gid_t c), a, b, c)
FAILING(int, fchownat, "fchownat", (int a, const char *b, uid_t c, gid_t d, int e), a, b, c, d, e)
FAILING(int, fsetxattr, "fsetxattr", (int a, const char *b, const void *c, size_t d, int e), a, b, c, d, e)
FAILING(int, lsetxattr, "lsetxattr", (const char *a, const char *b, const void *c, size_t d, int e), a, b, c, d, e)
FAILING(int, futimens, TIMED("futimens"), (int a, const struct timespec b[2]), a, b)
FAILING(int, utimensat, TIMED("utimensat"), (int a, const char *b, const struct timespec c[2], int d), a, b, c, d)
/* clang-format on */
