/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A gzip stream can only be inflated on one thread, which so limits the whole job. ISA-L takes a third of
 * zlib's time for it, but is not on every host, and misreads a header that is split between two inputs. So
 * zlib reads each member's header. If ISA-L could be loaded, it takes over for the data and the checksum;
 * otherwise zlib goes on. */

#include <zlib.h>

#if HAVE_ISAL
#include <isa-l/igzip_lib.h>
#endif

#include "base/library.h"
#include "source/tar/gunzip.h"

#define OUTPUT_SIZE KIB(256)

/* zlib sets this in `data_type` when it has stopped before a deflate block. */
#define ZLIB_AT_BLOCK_START 128

#define ISAL_FUNCTIONS(X) X(isal_inflate_init) X(isal_inflate)

typedef enum GunzipState {
        BETWEEN_MEMBERS,
        IN_ZLIB,
        IN_ISAL,
} GunzipState;

struct Gunzip {
        const char *name;
        GunzipState state;
        z_stream zlib; /* its positions in the input and the output serve both libraries */
        bool has_isal;
#if HAVE_ISAL
        struct {
                ISAL_FUNCTIONS(LIBRARY_MEMBER)
        } library;
        struct inflate_state isal;
#endif
        uint8_t output[OUTPUT_SIZE];
};

static int damaged(const Gunzip *gunzip, const char *cause, Error *error) {
        return error_set(error, -EBADMSG, "%s is damaged: gzip: %s", gunzip->name, cause);
}

#if HAVE_ISAL
static bool load_isal(Gunzip *gunzip) {
        return library_load(SONAME_ISAL, LIBRARY_NAMES(ISAL_FUNCTIONS), &gunzip->library, NULL) >= 0;
}

static int inflate_with_isal(Gunzip *gunzip, Error *error) {
        struct inflate_state *isal = &gunzip->isal;
        z_stream *zlib = &gunzip->zlib;

        if (TAKE_VALUE(gunzip->state, IN_ISAL) != IN_ISAL) {
                gunzip->library.isal_inflate_init(isal);
                isal->crc_flag = ISAL_GZIP_NO_HDR_VER; /* no header, but a trailer to verify */
        }

        isal->next_in = (uint8_t *) zlib->next_in;
        isal->avail_in = zlib->avail_in;
        isal->next_out = zlib->next_out;
        isal->avail_out = zlib->avail_out;

        int r = gunzip->library.isal_inflate(isal);
        if (r < 0)
                return damaged(gunzip,
                               r == ISAL_INCORRECT_CHECKSUM ? "incorrect data check" : "invalid data",
                               error);

        zlib->next_in = isal->next_in;
        zlib->avail_in = isal->avail_in;
        zlib->next_out = isal->next_out;
        zlib->avail_out = isal->avail_out;
        if (isal->block_state == ISAL_BLOCK_FINISH)
                gunzip->state = BETWEEN_MEMBERS;
        return 0;
}
#else
static bool load_isal(_unused_ Gunzip *gunzip) {
        return false;
}

static int inflate_with_isal(_unused_ Gunzip *gunzip, _unused_ Error *error) {
        abort();
}
#endif

static int inflate_with_zlib(Gunzip *gunzip, Error *error) {
        z_stream *zlib = &gunzip->zlib;

        int r = inflate(zlib, gunzip->has_isal ? Z_BLOCK : Z_NO_FLUSH);
        if (r == Z_MEM_ERROR)
                return error_oom(error);
        if (r == Z_STREAM_END)
                gunzip->state = BETWEEN_MEMBERS;
        else if (r != Z_OK && r != Z_BUF_ERROR) /* the latter only asks for input */
                return damaged(gunzip, zlib->msg ?: zError(r), error);

        if (gunzip->has_isal && (zlib->data_type & ZLIB_AT_BLOCK_START))
                return inflate_with_isal(gunzip, error);
        return 0;
}

/* Skips zeros. Returns false if that was all of the input. */
static bool begin_member(Gunzip *gunzip) {
        z_stream *zlib = &gunzip->zlib;

        for (; zlib->avail_in > 0 && *zlib->next_in == 0; zlib->avail_in--)
                zlib->next_in++;
        if (zlib->avail_in == 0)
                return false;

        (void) inflateReset(zlib);
        gunzip->state = IN_ZLIB;
        return true;
}

int gunzip_new(const char *name, Gunzip **ret, Error *error) {
        _cleanup_free_ Gunzip *gunzip = calloc(1, sizeof(*gunzip));

        /* Adding 16 asks for gzip's header and checksum in place of zlib's. */
        if (!gunzip || inflateInit2(&gunzip->zlib, 16 + MAX_WBITS) != Z_OK)
                return error_oom(error);

        gunzip->name = name;
        gunzip->has_isal = load_isal(gunzip);
        *ret = TAKE_PTR(gunzip);
        return 0;
}

Gunzip *gunzip_free(Gunzip *gunzip) {
        if (gunzip)
                (void) inflateEnd(&gunzip->zlib);
        free(gunzip);
        return NULL;
}

void gunzip_feed(Gunzip *gunzip, const void *bytes, size_t size) {
        assert(gunzip->zlib.avail_in == 0 && size == (uInt) size);

        gunzip->zlib.next_in = (Bytef *) bytes;
        gunzip->zlib.avail_in = size;
}

ssize_t gunzip_read(Gunzip *gunzip, const void **ret, Error *error) {
        z_stream *zlib = &gunzip->zlib;

        *ret = zlib->next_out = gunzip->output;
        zlib->avail_out = OUTPUT_SIZE;

        /* A library is called even without input, as it may hold output that did not fit the last time. */
        do {
                if (gunzip->state == BETWEEN_MEMBERS && !begin_member(gunzip))
                        break;

                int r = gunzip->state == IN_ISAL ? inflate_with_isal(gunzip, error)
                                                 : inflate_with_zlib(gunzip, error);
                if (r < 0)
                        return r;
        } while (zlib->avail_out == OUTPUT_SIZE && zlib->avail_in > 0);

        return OUTPUT_SIZE - zlib->avail_out;
}

bool gunzip_is_in_member(const Gunzip *gunzip) {
        return gunzip->state != BETWEEN_MEMBERS;
}
