/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* A RAUC bundle is an image, perhaps a dm-verity tree without a superblock, a CMS structure in DER, and that
 * structure's length as a big-endian 64-bit number. RAUC installs nothing whose signature fails, so a bundle
 * is recognised only to be refused. In the crypt format the image is encrypted, and is never found. */

#include "wrapper/rauc.h"
#include "wrapper/layer.h"

#define LENGTH_SIZE 8
#define DER_SEQUENCE 0x30
#define DER_OBJECT_IDENTIFIER 0x06

/* 1.2.840.113549.1, under which all of CMS's content types lie. */
#define PKCS_ARC "\x2a\x86\x48\x86\xf7\x0d\x01"

int rauc_ends_in_signature(const WrapperFile *file, Span span, Error *error) {
        uint8_t length[LENGTH_SIZE], der[16];

        if (span_size(span) < LENGTH_SIZE)
                return 0;
        span.end -= LENGTH_SIZE;

        int r = file_read(file, span.end, length, sizeof(length), error);
        if (r < 0 || peek_be32(length) != 0 || peek_be32(length + 4) > span_size(span))
                return MIN(r, 0);

        span.start = span.end - peek_be32(length + 4);
        r = file_peek(file, span, der, sizeof(der), error);
        if (r <= 0 || der[0] != DER_SEQUENCE || der[1] < 0x80 || der[1] > 0x84)
                return MIN(r, 0);

        const uint8_t *content = der + 2 + (der[1] - 0x80);
        return content[0] == DER_OBJECT_IDENTIFIER && memcmp(content + 2, PKCS_ARC, strlen(PKCS_ARC)) == 0;
}

static int rauc_detect(const LayerProbe *probe, WrapperLayer *layer, Error *error) {
        /* The image starts the bundle. Any other is part of its payload, or the bundle is inside a layer
         * that is yet to be found. */
        if (probe->image.start != probe->region.start)
                return 0;

        int r = rauc_ends_in_signature(probe->file, (Span){ probe->image.end, probe->region.end }, error);
        if (r <= 0)
                return r;

        /* The verity tree counts as part of the trailer. */
        layer->span = probe->region;
        layer->inner = probe->image;
        layer->rest = probe->image.end;
        layer->not_flashed = true;
        layer->signature =
                (LayerSignature){ "the CMS signature of this RAUC bundle",
                                  "unpack it, and make a new one with rauc bundle and your key", true };
        return 1;
}

const LayerType layer_rauc = { .name = "rauc", .detect = rauc_detect };
