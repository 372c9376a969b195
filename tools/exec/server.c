/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/installed.h"
#include "base/thread.h"
#include "exec/operations.h"
#include "exec/server.h"

#define LIBRARY_NAME "libsqfsd-preload.so"
#define PAYLOAD_MAX (2 * PATH_MAX + LIMIT_XATTR_VALUE)

typedef struct ExecPeer {
        ExecServer *server;
        int fd;
        pthread_t thread;
        _Atomic bool has_ended;
} ExecPeer;

struct ExecServer {
        ExecFolder folder, empty_folder;
        ExecSettings settings;
        ExecService service;

        int socket_fd;
        pthread_t acceptor;
        bool is_accepting;
        ARRAY(ExecPeer *) peers; /* the acceptor's while it runs */
};

typedef struct ExecMessage {
        ExecRequest request;
        char payload[PAYLOAD_MAX];
} ExecMessage;

static uint64_t message_size(const ExecRequest *request) {
        return sizeof(*request) + (uint64_t) request->path_size + request->text_size + request->value_size;
}

static bool is_text(const char *bytes, size_t size) {
        return size > 0 && bytes[size - 1] == '\0';
}

/* A peer sends nothing more until it has its answer. */
static bool receive_request(int fd, ExecMessage *message, ExecExchange *exchange) {
        const ExecRequest *request = &message->request;

        await_message(fd);

        for (size_t done = 0; done < sizeof(*request) || done < message_size(request);) {
                ssize_t n = recv(fd, (char *) message + done, sizeof(*message) - done, 0);
                if (n <= 0)
                        return false;
                done += n;
        }

        exchange->request = *request;
        exchange->text = message->payload + request->path_size;
        exchange->value = exchange->text + request->text_size;
        if (request->operation >= N_EXEC_OPERATIONS || request->path_size > PATH_MAX ||
            !is_text(message->payload, request->path_size) || !is_text(exchange->text, request->text_size))
                return false;

        strcpy(exchange->path, message->payload);
        return true;
}

/* It blocks and no signal interrupts it, so all is sent unless the peer is gone. */
static bool send_reply(int fd, ExecExchange *exchange) {
        _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))] = {};
        struct iovec parts[] = { { &exchange->reply, sizeof(exchange->reply) },
                                 { exchange->data.items, exchange->reply.size } };
        struct msghdr message = { .msg_iov = parts, .msg_iovlen = ELEMENTSOF(parts) };
        _cleanup_close_ int given_fd = TAKE_FD(exchange->fd);

        if (given_fd >= 0) {
                struct cmsghdr *header = message.msg_control = control;

                message.msg_controllen = sizeof(control);
                *header = (struct cmsghdr){ CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS };
                memcpy(CMSG_DATA(header), &given_fd, sizeof(int));
        }
        return sendmsg(fd, &message, MSG_NOSIGNAL) == (ssize_t) (parts[0].iov_len + parts[1].iov_len);
}

static void *serve_peer(void *argument) {
        ExecPeer *peer = argument;
        ExecService *service = &peer->server->service;
        ExecExchange exchange = { .lister = { &service->placed, &service->stand_ins } };
        ExecMessage message;

        while (receive_request(peer->fd, &message, &exchange)) {
                exec_answer(service, &exchange);
                if (!send_reply(peer->fd, &exchange))
                        break;

                while (lister_work_ahead(&exchange.lister) &&
                       poll(&(struct pollfd){ peer->fd, POLLIN }, 1, 0) == 0)
                        ;
        }

        lister_done(&exchange.lister);
        array_done(&exchange.data);
        (void) shutdown(peer->fd, SHUT_RDWR);
        peer->has_ended = true;
        return NULL;
}

static void end_peers(ExecServer *server, bool all) {
        for (size_t i = server->peers.n; i-- > 0;) {
                ExecPeer *peer = server->peers.items[i];

                if (!all && !peer->has_ended)
                        continue;

                (void) shutdown(peer->fd, SHUT_RDWR);
                (void) pthread_join(peer->thread, NULL);
                safe_close(peer->fd);
                free(peer);
                server->peers.items[i] = server->peers.items[--server->peers.n];
        }
}

static void add_peer(ExecServer *server, int fd) {
        ExecPeer *peer = array_reserve(&server->peers, 1) < 0 ? NULL : malloc(sizeof(*peer));

        if (peer)
                *peer = (ExecPeer){ server, fd };
        if (peer && thread_start(&peer->thread, serve_peer, peer) >= 0) {
                server->peers.items[server->peers.n++] = peer;
                return;
        }
        safe_close(fd);
        free(peer);
}

static void *accept_peers(void *argument) {
        ExecServer *server = argument;

        for (;;) {
                int fd = accept4(server->socket_fd, NULL, NULL, SOCK_CLOEXEC);
                if (fd < 0 && errno == EINVAL)
                        return NULL;

                if (fd >= 0)
                        add_peer(server, fd);
                else
                        (void) usleep(1000); /* for descriptors to come free */
                end_peers(server, false);
        }
}

static int find_library(ExecServer *server, Error *error) {
        /* In a build tree, in an installed tree that was moved, and side by side. */
        static const char *const places[] = { "preload/" LIBRARY_NAME, "../lib/sqfsd/" LIBRARY_NAME,
                                              LIBRARY_NAME, NULL };
        char *library = server->settings.library;

        _cleanup_free_ char *path = installed_path(places, SQFSD_PRELOAD_DIR "/" LIBRARY_NAME);
        if (!path)
                return error_oom(error);
        if (!realpath(path, library))
                return error_set_errno(error, -errno, "cannot find %s", path);

        /* The loader has no way to quote these. */
        if (!strpbrk(library, " :$"))
                return 0;
        if (symlinkat(library, server->folder.fd, LIBRARY_NAME) < 0)
                return error_set_errno(error, -errno, "cannot link to %s", path);

        (void) snprintf(library, PATH_MAX, "%s/" LIBRARY_NAME, server->folder.path);
        return 0;
}

static int write_settings(ExecServer *server, Error *error) {
        const ExecService *service = &server->service;
        ExecSettings *settings = &server->settings;
        struct stat folders[2];

        if (fstat(server->folder.fd, &folders[0]) < 0 || fstat(server->empty_folder.fd, &folders[1]) < 0)
                return error_set_errno(error, -errno, "cannot read %s", server->folder.path);

        settings->folders[0] = HOST_INODE(&folders[0]);
        settings->folders[1] = HOST_INODE(&folders[1]);
        strcpy(settings->stand_ins, server->empty_folder.path);
        settings->anchor = service->placed.anchor;
        settings->covered = service->placed.covered;
        settings->writable = service->staged->staging;
        strcpy(settings->top, service->placed.names.items[0]);

        /* Under a sanitizer, GCC 12 takes `settings` for a pointer to its first member. */
        const ExecSettings whole = *settings;
        _cleanup_close_ int fd =
                openat(server->folder.fd, EXEC_SETTINGS, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
        ssize_t n = fd < 0 ? -1 : write(fd, &whole, sizeof(whole));
        if (n != sizeof(whole))
                return error_set_errno(error, n < 0 ? -errno : -ENOSPC, "cannot write to %s",
                                       server->folder.path);
        return 0;
}

static int start_listening(ExecServer *server, Error *error) {
        struct sockaddr_un address = { .sun_family = AF_UNIX };

        (void) snprintf(address.sun_path, sizeof(address.sun_path), "%s/" EXEC_SOCKET, server->folder.path);
        server->socket_fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
        if (server->socket_fd < 0 ||
            bind(server->socket_fd, (struct sockaddr *) &address, sizeof(address)) < 0 ||
            listen(server->socket_fd, SOMAXCONN) < 0)
                return error_set_errno(error, -errno, "cannot listen on %s", address.sun_path);

        /* Growing the table of descriptors takes the kernel many milliseconds once there are threads. */
        safe_close(fcntl(server->socket_fd, F_DUPFD_CLOEXEC, 1000));

        int r = expander_new(server->service.staged->image, exec_share_copy, &server->service,
                             &server->service.expander, error);
        if (r < 0)
                return r;

        r = thread_start(&server->acceptor, accept_peers, server);
        server->is_accepting = r >= 0;
        return r < 0 ? error_set_errno(error, r, "cannot start a thread") : 0;
}

bool exec_is_nested(void) {
        const char *folder = getenv(EXEC_VARIABLE);

        return folder && access(folder, F_OK) == 0;
}

int exec_server_start(const StagedImage *staged, const char *point, ExecServer **ret, Error *error) {
        _cleanup_(exec_server_stopp) ExecServer *server = malloc(sizeof(*server));
        if (!server)
                return error_oom(error);

        *server = (ExecServer){ .service.staged = staged, .socket_fd = -EBADF };
        stand_ins_init(&server->service.stand_ins, &server->empty_folder, &server->folder);

        int r = placed_view_init(&server->service.placed, staged->view, point, error);
        if (r >= 0 && !staged->staging)
                placed_start_catalog(&server->service.placed);
        if (r >= 0)
                r = exec_folder_create(FOLDER_FOR_PROGRAMS, &server->folder, error)
                            ?: exec_folder_create(FOLDER_FOR_EMPTY, &server->empty_folder, error);
        if (r >= 0)
                r = find_library(server, error);
        if (r >= 0)
                r = write_settings(server, error);
        if (r >= 0)
                r = start_listening(server, error);
        if (r >= 0)
                *ret = TAKE_PTR(server);
        return r;
}

ExecServer *exec_server_stop(ExecServer *server) {
        if (!server)
                return NULL;

        if (server->is_accepting) {
                (void) shutdown(server->socket_fd, SHUT_RDWR);
                (void) pthread_join(server->acceptor, NULL);
        }
        safe_close(server->socket_fd);
        end_peers(server, true);
        array_done(&server->peers);

        expander_free(server->service.expander);
        stand_ins_done(&server->service.stand_ins);
        placed_view_done(&server->service.placed);
        exec_folder_remove(&server->empty_folder);
        exec_folder_remove(&server->folder);
        free(server);
        return NULL;
}

const char *exec_server_folder(const ExecServer *server) {
        return server->folder.path;
}

const char *exec_server_stand_ins(const ExecServer *server) {
        return server->empty_folder.path;
}

const char *exec_server_library(const ExecServer *server) {
        return server->settings.library;
}
