/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Talking to the server. A process keeps a few connections, and a call takes one that is free. If none is,
 * or in the child of a vfork(), which must leave its parent's memory alone, it makes one for itself. The
 * program may close or replace any descriptor, so a kept one is checked before each use. */

#include "preload/preload.h"

#include <pthread.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>

/* Above the numbers that programs choose for themselves, and below the usual limit. */
#define FIRST_DESCRIPTOR 900

#define REQUESTS_BEFORE_CATALOG 8

typedef struct Connection {
        atomic_bool busy;
        bool is_open;
        int fd;
        HostInode socket;
        ExecReply opened; /* the last reply with a descriptor, since fstat() nearly always follows */
} Connection;

static Connection connections[8];
static pid_t owner;

static bool is_intact(const Connection *connection) {
        struct stat status;

        return connection->is_open && NEXT(fstat)(connection->fd, &status) == 0 &&
               host_inode_equal(HOST_INODE(&status), connection->socket);
}

static void disconnect(Connection *connection) {
        if (is_intact(connection))
                (void) close(connection->fd);
        connection->is_open = false;
}

static void start_afresh(void) {
        for (size_t i = 0; i < ELEMENTSOF(connections); i++) {
                disconnect(&connections[i]);
                connections[i].busy = false;
        }
        owner = getpid();
}

__attribute__((constructor)) static void watch_forks(void) {
        if (pthread_atfork(NULL, NULL, start_afresh) == 0)
                owner = getpid();
}

static int move_aside(int fd) {
        struct rlimit limit = { .rlim_cur = FIRST_DESCRIPTOR };

        (void) getrlimit(RLIMIT_NOFILE, &limit);
        int moved = fcntl(fd, F_DUPFD_CLOEXEC, (int) MIN(limit.rlim_cur / 8 * 7, FIRST_DESCRIPTOR));
        if (moved < 0)
                return fd;

        (void) close(fd);
        return moved;
}

static int reconnect(Connection *connection) {
        struct sockaddr_un address = { .sun_family = AF_UNIX };
        struct stat status;

        connection->is_open = false;
        stpcpy(stpcpy(address.sun_path, preload()->folder), "/" EXEC_SOCKET);

        _cleanup_close_ int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
        if (fd < 0 || NEXT(fstat)(fd, &status) < 0)
                return -errno;
        if (TEMP_FAILURE_RETRY(connect(fd, (struct sockaddr *) &address, sizeof(address))) < 0)
                return -ENOTCONN;

        connection->fd = move_aside(TAKE_FD(fd));
        connection->socket = HOST_INODE(&status);
        connection->is_open = true;
        return 0;
}

static void advance(struct msghdr *message, size_t n) {
        for (; message->msg_iovlen > 0 && n >= message->msg_iov->iov_len; message->msg_iovlen--)
                n -= message->msg_iov++->iov_len;
        if (message->msg_iovlen > 0)
                *message->msg_iov = (struct iovec){ (char *) message->msg_iov->iov_base + n,
                                                    message->msg_iov->iov_len - n };
}

/* Only the server can tell whether a file is new, so each request that may make one says how. */
static mode_t current_umask(void) {
        char text[256] = {};

        _cleanup_close_ int fd = NEXT(openat)(AT_FDCWD, "/proc/self/status", O_RDONLY | O_CLOEXEC);
        const char *line = fd >= 0 && read(fd, text, sizeof(text) - 1) > 0 ? strstr(text, "\nUmask:") : NULL;
        if (line)
                return strtoul(line + strlen("\nUmask:"), NULL, 8);

        /* Another thread may create a file in between, which is then too private and not too open. */
        mode_t mask = umask(077);
        (void) umask(mask);
        return mask;
}

static int send_request(int fd, const PathCall *call, const char *path) {
        ExecRequest request = call->request;
        const char *text = call->text ?: "";

        if (request.operation == EXEC_CREATE ||
            (request.operation == EXEC_OPEN && request.flags & O_CREAT)) {
                request.mode &= S_ISLNK(request.mode) ? ~0U : ~current_umask();
                request.uid = geteuid();
                request.gid = getegid();
        }
        request.path_size = strlen(path) + 1;
        request.text_size = strlen(text) + 1;

        struct iovec parts[] = { { &request, sizeof(request) },
                                 { (void *) path, request.path_size },
                                 { (void *) text, request.text_size },
                                 { (void *) call->value, request.value_size } };
        struct msghdr message = { .msg_iov = parts, .msg_iovlen = ELEMENTSOF(parts) };
        while (message.msg_iovlen > 0) {
                ssize_t n = TEMP_FAILURE_RETRY(sendmsg(fd, &message, MSG_NOSIGNAL));
                if (n < 0)
                        return errno == EFAULT ? -EFAULT : -ENOTCONN;
                advance(&message, n);
        }
        return 0;
}

static int receive_bytes(int fd, void *bytes, size_t size) {
        for (size_t done = 0; done < size;) {
                ssize_t n = TEMP_FAILURE_RETRY(recv(fd, (char *) bytes + done, size - done, 0));
                if (n <= 0)
                        return n < 0 && errno == EFAULT ? -EFAULT : -ENOTCONN;
                done += n;
        }
        return 0;
}

static int receive_header(int fd, PathCall *call) {
        _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
        struct msghdr message = { .msg_iov = &(struct iovec){ &call->reply, sizeof(call->reply) },
                                  .msg_iovlen = 1,
                                  .msg_control = control,
                                  .msg_controllen = sizeof(control) };
        int flags = call->request.flags & O_CLOEXEC ? MSG_CMSG_CLOEXEC : 0;

        await_message(fd);

        ssize_t n = TEMP_FAILURE_RETRY(recvmsg(fd, &message, flags));
        if (n <= 0)
                return -ENOTCONN;
        if (message.msg_flags & MSG_CTRUNC)
                return -EMFILE;
        if (CMSG_FIRSTHDR(&message))
                memcpy(&call->fd, CMSG_DATA((struct cmsghdr *) control), sizeof(int));
        return receive_bytes(fd, (char *) &call->reply + n, sizeof(call->reply) - n);
}

static int receive_data(int fd, PathCall *call) {
        size_t size = call->reply.size;
        char excess[256];

        if (call->reply.outcome != EXEC_DONE)
                return size <= PATH_MAX ? receive_bytes(fd, call->scratch, size) : -EPROTO;
        if (call->allocates && size > 0) {
                call->data = malloc(call->capacity = size);
                if (!call->data)
                        return -ENOMEM;
        }

        size_t done = MIN(size, call->capacity);
        int r = receive_bytes(fd, call->data, done);
        for (; r >= 0 && done < size; done += sizeof(excess))
                r = receive_bytes(fd, excess, MIN(size - done, sizeof(excess)));
        return r;
}

static int exchange_on(Connection *connection, PathCall *call, const char *path) {
        if (call->request.operation == EXEC_STAT && !*path && !preload()->settings.writable &&
            call->request.start.number != 0 &&
            host_inode_equal(call->request.start, connection->opened.stand_in)) {
                call->reply = connection->opened;
                return 0;
        }

        int r = is_intact(connection) ? 0 : reconnect(connection);
        if (r >= 0)
                r = send_request(connection->fd, call, path)
                            ?: receive_header(connection->fd, call) ?: receive_data(connection->fd, call);
        if (r < 0)
                disconnect(connection);
        else if (call->fd >= 0 && call->request.operation == EXEC_OPEN)
                connection->opened = call->reply;
        return r;
}

static Connection *take_connection(void) {
        if (owner != getpid())
                return NULL;

        for (size_t i = 0; i < ELEMENTSOF(connections); i++)
                if (!atomic_exchange(&connections[i].busy, true))
                        return &connections[i];
        return NULL;
}

static void ask_server(PathCall *call, const char *path) {
        Connection single = {}, *kept = take_connection();
        int cancel_state;

        (void) pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);

        int r = exchange_on(kept ?: &single, call, path);
        if (r < 0) {
                call->fd = safe_close(call->fd);
                call->reply = (ExecReply){ .error = -r };
        }

        if (kept)
                kept->busy = false;
        else
                disconnect(&single);
        (void) pthread_setcancelstate(cancel_state, NULL);
}

/* A process that asks little is better off without. */
static void map_catalog_in_time(void) {
        static atomic_uint n_requests;

        if (preload()->settings.writable || n_requests > REQUESTS_BEFORE_CATALOG || owner != getpid() ||
            n_requests++ != REQUESTS_BEFORE_CATALOG)
                return;

        PathCall call = { .request = { EXEC_CATALOG, .flags = O_CLOEXEC }, .fd = -EBADF };
        ask_server(&call, "");
        if (call.fd >= 0)
                catalog_map(call.fd);
        safe_close(call.fd);
}

void exchange(PathCall *call, const char *path) {
        call->fd = -EBADF;
        call->request.directory = 0;

        map_catalog_in_time();
        if (!catalog_answer(call, &path))
                ask_server(call, path);
}
