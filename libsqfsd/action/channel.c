/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <poll.h>
#include <string.h>
#include <sys/socket.h>

#include "action/channel.h"

#define MESSAGE_SIZE_MAX MIB(16)

EntryStatus entry_status_from_stat(const struct stat *status) {
        return (EntryStatus){
                .mode = status->st_mode,
                .uid = status->st_uid,
                .gid = status->st_gid,
                .size = status->st_size,
                .blocks = status->st_blocks,
                .number = status->st_ino,
                .n_links = status->st_nlink,
        };
}

static int transfer(int fd, short direction, void *bytes, size_t size, Report *report, Error *error) {
        int flags = MSG_NOSIGNAL | (report ? MSG_DONTWAIT : 0);

        for (size_t done = 0; done < size;) {
                uint8_t *at = (uint8_t *) bytes + done;

                int r = report ? report_poll(report, fd, direction, error) : 0;
                if (r < 0)
                        return r;

                ssize_t n = direction == POLLIN ? recv(fd, at, size - done, flags)
                                                : send(fd, at, size - done, flags);
                if (n == 0 || (n < 0 && errno != EINTR && errno != EAGAIN))
                        return error_set_errno(error, n == 0 ? -EPIPE : -errno,
                                               "the action socket has failed");
                done += MAX(n, 0);
        }
        return 0;
}

static int check_size(size_t size, Error *error) {
        return size > MESSAGE_SIZE_MAX
                       ? error_set(error, -EMSGSIZE, "a message on the action socket is too long")
                       : 0;
}

int channel_send(int fd, const void *bytes, size_t size, Report *report, Error *error) {
        return check_size(size, error)
                ?: transfer(fd, POLLOUT, &(uint32_t){ size }, sizeof(uint32_t), report, error)
                ?: transfer(fd, POLLOUT, (void *) bytes, size, report, error);
}

int channel_receive(int fd, Buffer *message, Report *report, Error *error) {
        uint32_t size = 0;

        int r = transfer(fd, POLLIN, &size, sizeof(size), report, error) ?: check_size(size, error);
        if (r < 0)
                return r;

        message->n = 0;
        if (array_reserve(message, size + 1) < 0)
                return error_oom(error);

        message->n = size;
        message->items[size] = 0;
        return transfer(fd, POLLIN, message->items, size, report, error);
}

int channel_ask(int fd, const char *const *question, Buffer *answer, Report *report, Error *error) {
        _cleanup_array_ Buffer message = {};

        if (fd < 0)
                return error_set(error, -EINVAL,
                                 "an action uses '%s', which works only in the mksquashfs front end",
                                 *question);

        for (; *question; question++)
                if (buffer_append(&message, *question, strlen(*question) + 1) < 0)
                        return error_oom(error);
        return channel_send(fd, message.items, message.n, report, error)
                       ?: channel_receive(fd, answer, report, error);
}
