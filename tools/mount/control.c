/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The socket is abstract, so a killed server leaves nothing behind. Anyone may take any such name or connect
 * to it. So the name ends in a random number, the client looks it up by its start, and each side checks who
 * the other is. */

#include <ctype.h>
#include <fcntl.h>
#include <string.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/cleanup.h"
#include "base/hashmap.h"
#include "mount/control.h"

#define CONTROL_VERSION 1
#define SOCKET_TABLE "/proc/net/unix"
#define ANSWER_MAX MIB(16)

typedef struct SocketName {
        char text[96];
} SocketName;

/* The kernel reuses a device number while the last mount that had it still commits, to another image. */
static SocketName name_start(const MountEntry *mount) {
        SocketName name;

        (void) snprintf(name.text, sizeof(name.text), "@sqfsd-mount/%" PRIx64 "/%" PRIx64 "/",
                        (uint64_t) mount->device, hash_bytes(mount->image, strlen(mount->image), 0));
        return name;
}

static socklen_t make_address(const char *name, struct sockaddr_un *ret) {
        size_t size = MIN(strcspn(name, "\n"), sizeof(ret->sun_path));

        *ret = (struct sockaddr_un){ .sun_family = AF_UNIX };
        memcpy(ret->sun_path + 1, name + 1, size - 1);
        return offsetof(struct sockaddr_un, sun_path) + size;
}

static bool peer_is(int fd, uid_t user) {
        struct ucred peer;
        socklen_t size = sizeof(peer);

        return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
               (peer.uid == user || peer.uid == 0);
}

static int send_all(int fd, const void *bytes, size_t size) {
        for (size_t done = 0; done < size;) {
                ssize_t n = send(fd, (const uint8_t *) bytes + done, size - done, MSG_NOSIGNAL);
                if (n < 0 && errno != EINTR)
                        return -errno;
                done += MAX(n, 0);
        }
        return 0;
}

int control_listen(const MountEntry *mount, Error *error) {
        SocketName name = name_start(mount);
        size_t length = strlen(name.text);
        struct sockaddr_un address;
        uint64_t random;

        _cleanup_close_ int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
        if (fd < 0 || getrandom(&random, sizeof(random), 0) < 0)
                return error_set_errno(error, -errno, "cannot make the mount's socket");

        (void) snprintf(name.text + length, sizeof(name.text) - length, "%" PRIx64, random);
        socklen_t size = make_address(name.text, &address);
        if (bind(fd, (struct sockaddr *) &address, size) < 0 || listen(fd, SOMAXCONN) < 0)
                return error_set_errno(error, -errno, "cannot make the mount's socket");
        return TAKE_FD(fd);
}

int control_accept(int listener_fd, ControlRequest *ret) {
        _cleanup_close_ int fd = accept4(listener_fd, NULL, NULL, SOCK_CLOEXEC);

        if (fd < 0)
                return -errno;
        if (!peer_is(fd, geteuid()))
                return -EPERM;
        if (recv(fd, ret, sizeof(*ret), MSG_WAITALL) != sizeof(*ret) || ret->version != CONTROL_VERSION)
                return -EPROTO;
        return send_all(fd, &ret->version, sizeof(ret->version)) ?: TAKE_FD(fd);
}

/* An answer is a list of strings: the output, four for each warning, an empty one, the result and the
 * error's message. */
static int send_text(int fd, const char *text) {
        return send_all(fd, text, strlen(text) + 1);
}

static int send_number(int fd, int64_t number) {
        char text[FORMAT_MAX];

        (void) snprintf(text, sizeof(text), "%" PRIi64, number);
        return send_text(fd, text);
}

int control_answer(int fd,
                   const Command *command,
                   size_t first_warning,
                   const char *output,
                   int result,
                   const Error *failure) {
        int r = send_text(fd, output);

        for (size_t i = first_warning; r >= 0 && i < command->warnings.n; i++) {
                const CommandWarning *warning = &command->warnings.items[i];

                r = send_text(fd, warning->kind) ?: send_text(fd, warning->summary);
                if (r >= 0)
                        r = send_text(fd, warning->example ?: "") ?: send_number(fd, warning->count);
        }
        if (r >= 0)
                r = send_text(fd, "") ?: send_number(fd, result);
        return r < 0 ? r : send_text(fd, result < 0 ? sqfsd_error_message(failure) : "");
}

/* It does not block, as a stranger's socket might never accept. */
static int connect_to(const char *name, uid_t owner) {
        struct sockaddr_un address;
        socklen_t size = make_address(name, &address);

        _cleanup_close_ int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
        if (fd < 0 || connect(fd, (struct sockaddr *) &address, size) < 0 || !peer_is(fd, owner) ||
            fcntl(fd, F_SETFL, 0) < 0)
                return -ECONNREFUSED;
        return TAKE_FD(fd);
}

static int find_server(const MountEntry *mount, Error *error) {
        const SocketName start = name_start(mount);
        _cleanup_free_ char *line = NULL;
        int fd = -ECONNREFUSED;
        size_t capacity = 0;

        FILE *table = fopen(SOCKET_TABLE, "re");
        if (!table)
                return error_set_errno(error, -errno, "cannot read " SOCKET_TABLE);

        while (fd < 0 && getline(&line, &capacity, table) > 0) {
                const char *name = strstr(line, start.text);
                if (name)
                        fd = connect_to(name, mount->owner);
        }
        (void) fclose(table);
        return fd;
}

bool control_has_server(const MountEntry *mount) {
        _cleanup_close_ int fd = find_server(mount, NULL);

        return fd >= 0;
}

int control_request(const MountEntry *mount, ControlRequest request, Error *error) {
        _cleanup_close_ int fd = find_server(mount, error);
        if (fd < 0)
                return fd;

        request.version = CONTROL_VERSION;
        if (send_all(fd, &request, sizeof(request)) < 0 || recv(fd, &request.version, 1, 0) != 1)
                return error_set(error, -ECONNRESET, "the server of %s did not take the request",
                                 mount->point);
        return TAKE_FD(fd);
}

void control_withdraw(int fd) {
        (void) send_all(fd, "", 1);
}

static int receive_all(int fd, Buffer *buffer) {
        for (ssize_t n = 1; n > 0 && buffer->n < ANSWER_MAX; buffer->n += MAX(n, 0)) {
                if (array_reserve(buffer, KIB(4)) < 0)
                        return -ENOMEM;
                n = recv(fd, buffer->items + buffer->n, buffer->capacity - buffer->n, 0);
        }
        return 0;
}

/* NULL once the answer has run out. */
static const char *next_text(const Buffer *answer, size_t *position) {
        const char *text = (const char *) answer->items + *position;

        if (!memchr(text, '\0', answer->n - *position))
                return NULL;
        *position += strlen(text) + 1;
        return text;
}

int control_relay_answer(int fd, Command *command, Error *error) {
        _cleanup_array_ Buffer answer = {};
        const char *kind;
        size_t at = 0;

        (void) shutdown(fd, SHUT_WR);
        if (receive_all(fd, &answer) < 0)
                return error_oom(error);

        const char *output = next_text(&answer, &at);
        while ((kind = next_text(&answer, &at)) && *kind) {
                const char *summary = next_text(&answer, &at), *example = next_text(&answer, &at),
                           *count = next_text(&answer, &at);

                if (summary && example && count)
                        command_warn(command, kind, summary, *example ? example : NULL,
                                     strtoull(count, NULL, 10));
        }

        const char *result = next_text(&answer, &at), *message = next_text(&answer, &at);
        if (!output || !result || !message)
                return error_set(error, -ECONNRESET,
                                 "the mount's server ended without an answer; changes that did not reach "
                                 "the image are still staged");

        /* The server may be another user's, and is not to command this terminal. */
        for (; *output; output++)
                putc(*output != '\n' && iscntrl((unsigned char) *output) ? '?' : *output, command->out);

        int r = (int) strtol(result, NULL, 10);
        return r < 0 ? error_set(error, r, "%s", message) : 0;
}
