/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <termios.h>

#include "base/thread.h"
#include "io/io.h"
#include "io/stream.h"
#include "test.h"

#define N_REQUESTS 500
#define PIECE 3000
#define BASE 777
#define STREAM_SIZE MIB(3)

static uint8_t *random_bytes(size_t size) {
        uint8_t *bytes = malloc(size);
        uint64_t seed = size;

        assert_non_null(bytes);
        for (size_t i = 0; i < size; i++)
                bytes[i] = test_random(&seed);
        return bytes;
}

/* Every third element is empty. */
static struct iovec *split(uint8_t *bytes, size_t size, size_t n) {
        struct iovec *vector = calloc(n, sizeof(*vector));

        assert_non_null(vector);
        for (size_t i = 0, done = 0; i < n; done += vector[i++].iov_len)
                vector[i] = (struct iovec){ bytes + done, i + 1 == n ? size - done : i % 3 ? size / n : 0 };
        return vector;
}

typedef struct Tracked {
        IoRequest request;
        struct iovec piece;
        sem_t *finished;
        unsigned *counter, place;
        int result;
} Tracked;

static void on_done(IoRequest *request, int result) {
        Tracked *tracked = CONTAINER_OF(request, Tracked, request);

        tracked->result = result;
        tracked->place = (*tracked->counter)++;
        sem_post(tracked->finished);
}

/* More requests than the ring has entries. Returns how many completed out of turn. */
static unsigned transfer_pieces(const IoFile *file, IoOperation operation, uint8_t *bytes) {
        _cleanup_free_ Tracked *all = calloc(N_REQUESTS, sizeof(*all));
        unsigned counter = 0, n_shuffled = 0;
        sem_t finished;

        assert_non_null(all);
        sem_init(&finished, 0, 0);
        for (size_t i = 0; i < N_REQUESTS; i++) {
                all[i] = (Tracked){ { operation, i * PIECE, &all[i].piece, 1, on_done },
                                    { bytes + i * PIECE, PIECE },
                                    &finished,
                                    &counter };
                io_submit(file, &all[i].request);
        }
        for (size_t i = 0; i < N_REQUESTS; i++)
                semaphore_wait(&finished);
        for (size_t i = 0; i < N_REQUESTS; i++) {
                assert_int_equal(all[i].result, 0);
                n_shuffled += all[i].place != i;
        }
        return n_shuffled;
}

static int transfer_vector(const IoFile *file, IoOperation operation, uint8_t *bytes, size_t size) {
        _cleanup_free_ struct iovec *vector = split(bytes, size, 3 * IOV_MAX + 5);
        sem_t finished;
        Tracked tracked = {
                { operation, 0, vector, 3 * IOV_MAX + 5, on_done }, {}, &finished, &(unsigned){ 0 }
        };

        sem_init(&finished, 0, 0);
        io_submit(file, &tracked.request);
        semaphore_wait(&finished);
        return tracked.result;
}

static void check_failures(const IoFile *file, uint8_t *bytes, size_t size) {
        _cleanup_error_ Error error = {};
        struct rlimit saved;

        assert_int_equal(io_read(file, size, bytes, 0, NULL), 0);
        assert_int_equal(io_read(file, UINT64_MAX - BASE, bytes, 1, NULL), -EOVERFLOW);
        assert_int_equal(io_read(file, size - 10, bytes, 11, &error), -ENODATA);
        assert_string_equal(sqfsd_error_message(&error), "cannot read scratch: the file ends too early");

        /* The first call is cut short at the limit, and only the next one fails. */
        assert_true(signal(SIGXFSZ, SIG_IGN) != SIG_ERR);
        assert_int_equal(getrlimit(RLIMIT_FSIZE, &saved), 0);
        assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){ BASE + size + 100, saved.rlim_max }), 0);
        int r = io_write(file, size, bytes, 200, NULL);
        assert_int_equal(setrlimit(RLIMIT_FSIZE, &saved), 0);
        assert_int_equal(r, -EFBIG);
}

static unsigned check_back_end(Ring *ring) {
        const size_t size = N_REQUESTS * PIECE;
        _cleanup_free_ uint8_t *written = random_bytes(size), *seen = random_bytes(size + 1);
        _cleanup_close_ int fd = memfd_create("scratch", MFD_CLOEXEC);
        IoFile file = { ring, fd, BASE, "scratch" };

        unsigned n_shuffled = transfer_pieces(&file, IO_WRITE, written);
        assert_int_equal(pread(fd, seen, size + 1, BASE), size);
        assert_memory_equal(seen, written, size);

        memset(seen, 0, size);
        assert_int_equal(transfer_vector(&file, IO_READ, seen, size), 0);
        assert_memory_equal(seen, written, size);

        assert_int_equal(ftruncate(fd, 0), 0);
        assert_int_equal(transfer_vector(&file, IO_WRITE, written, size), 0);
        memset(seen, 0, size);
        transfer_pieces(&file, IO_READ, seen);
        assert_memory_equal(seen, written, size);

        check_failures(&file, seen, size);
        return n_shuffled;
}

static Ring *make_ring(unsigned max_delay_usec) {
        Error error = {};
        Ring *ring = NULL;

        if (ring_new(max_delay_usec, &ring, &error) < 0) {
                print_message("%s\n", sqfsd_error_message(&error));
                sqfsd_error_done(&error);
                skip();
        }
        return ring;
}

TEST(plain_calls_transfer_everything) {
        assert_int_equal(check_back_end(NULL), 0);
}

TEST(the_ring_transfers_everything) {
        _cleanup_(ring_freep) Ring *ring = make_ring(0);

        check_back_end(ring);
}

TEST(delays_shuffle_the_completions) {
        _cleanup_(ring_freep) Ring *ring = make_ring(5000);

        assert_true(check_back_end(ring) > N_REQUESTS / 2);
}

typedef enum Channel {
        CHANNEL_PIPE,
        CHANNEL_SOCKET,
        CHANNEL_TERMINAL,
} Channel;

typedef struct StreamWriter {
        int fds[2];
        Report *report;
        uint8_t *bytes;
        struct iovec *vector;
        pthread_t thread;
        int result;
} StreamWriter;

static void open_channel(Channel channel, int fds[2]) {
        struct termios settings;

        if (channel == CHANNEL_PIPE)
                assert_int_equal(pipe2(fds, O_CLOEXEC), 0);
        else if (channel == CHANNEL_SOCKET)
                assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, fds), 0);
        else {
                fds[0] = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
                assert_int_equal(unlockpt(fds[0]), 0);
                fds[1] = open(ptsname(fds[0]), O_RDWR | O_NOCTTY | O_CLOEXEC);
                assert_int_equal(tcgetattr(fds[1], &settings), 0);
                cfmakeraw(&settings);
                assert_int_equal(tcsetattr(fds[1], TCSANOW, &settings), 0);
        }
}

static void *write_stream(void *argument) {
        _cleanup_(stream_freep) OutputStream *stream = NULL;
        StreamWriter *writer = argument;

        writer->result = stream_new(writer->fds[1], "the channel", writer->report, &stream, NULL);
        if (writer->result >= 0)
                writer->result = stream_write_vector(stream, writer->vector, 2 * IOV_MAX, NULL);
        return NULL;
}

/* SIGPIPE keeps its default here, and would end the test. */
static void writer_start(StreamWriter *writer, Channel channel) {
        *writer = (StreamWriter){ .bytes = random_bytes(STREAM_SIZE) };
        writer->vector = split(writer->bytes, STREAM_SIZE, 2 * IOV_MAX);
        open_channel(channel, writer->fds);
        assert_int_equal(report_new(false, &writer->report), 0);
        assert_int_equal(pthread_create(&writer->thread, NULL, write_stream, writer), 0);
        assert_int_equal(poll(&(struct pollfd){ writer->fds[0], POLLIN }, 1, -1), 1);
}

static int writer_finish(StreamWriter *writer) {
        pthread_join(writer->thread, NULL);
        assert_false(fcntl(writer->fds[1], F_GETFL) & O_NONBLOCK);
        safe_close(writer->fds[0]);
        safe_close(writer->fds[1]);
        report_free(writer->report);
        free(writer->vector);
        free(writer->bytes);
        return writer->result;
}

TEST(a_stream_arrives_in_order) {
        for (Channel channel = CHANNEL_PIPE; channel <= CHANNEL_TERMINAL; channel++) {
                uint8_t piece[PIECE];
                StreamWriter writer;

                writer_start(&writer, channel);
                for (ssize_t n, done = 0; done < (ssize_t) STREAM_SIZE; done += n) {
                        n = read(writer.fds[0], piece, sizeof(piece));
                        assert_in_range(n, 1, STREAM_SIZE - done);
                        assert_memory_equal(piece, writer.bytes + done, n);
                }
                assert_int_equal(writer_finish(&writer), 0);
        }
}

TEST(a_stalled_stream_can_be_canceled) {
        for (Channel channel = CHANNEL_PIPE; channel <= CHANNEL_TERMINAL; channel++) {
                StreamWriter writer;

                writer_start(&writer, channel);
                (void) usleep(20000);
                report_cancel(writer.report);
                assert_int_equal(writer_finish(&writer), -ECANCELED);
        }
}

TEST(a_reader_that_leaves_gives_an_error_and_no_signal) {
        StreamWriter writer;

        writer_start(&writer, CHANNEL_PIPE);
        writer.fds[0] = safe_close(writer.fds[0]);
        assert_int_equal(writer_finish(&writer), -EPIPE);

        writer_start(&writer, CHANNEL_SOCKET);
        assert_int_equal(shutdown(writer.fds[0], SHUT_RDWR), 0);
        assert_int_equal(writer_finish(&writer), -EPIPE);
}

TEST_MAIN(cmocka_unit_test(plain_calls_transfer_everything),
          cmocka_unit_test(the_ring_transfers_everything),
          cmocka_unit_test(delays_shuffle_the_completions),
          cmocka_unit_test(a_stream_arrives_in_order),
          cmocka_unit_test(a_stalled_stream_can_be_canceled),
          cmocka_unit_test(a_reader_that_leaves_gives_an_error_and_no_signal))
