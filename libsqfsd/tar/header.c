/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <stdlib.h>
#include <string.h>

#include "tar/header.h"

#define NUMBER_FIELD_MAX 12

bool tar_put_number(char *field, size_t size, uint64_t value) {
        bool fits = value >> 3 * (size - 1) == 0;

        field[size - 1] = '\0';
        for (size_t i = size - 1; i > 0; i--, value >>= 3)
                field[i - 1] = fits ? '0' + (value & 7) : '0';
        return fits;
}

/* Writers differ in the blanks and NULs that they put around the digits. */
static bool get_number(const char *field, size_t size, uint64_t *ret) {
        char text[NUMBER_FIELD_MAX + 1] = {}, *end;

        *ret = strtoull(memcpy(text, field, size), &end, 8);
        return end > text;
}

bool tar_header_get_size(const TarHeader *header, uint64_t *ret) {
        return get_number(header->size, sizeof(header->size), ret) && *ret <= TAR_SIZE_MAX;
}

/* The sum of all bytes, with blanks in place of the checksum. POSIX takes the bytes as unsigned, but some
 * old writers took them as signed. Inlined, so that each kind of sum becomes a vector loop. */
static inline __attribute__((always_inline)) int sum_bytes(const TarHeader *header, bool as_signed) {
        TarHeader blanked = *header;
        const uint8_t *bytes = (const uint8_t *) &blanked;
        int sum = 0;

        memset(blanked.checksum, ' ', sizeof(blanked.checksum));
        for (size_t i = 0; i < sizeof(blanked); i++)
                sum += as_signed ? (int8_t) bytes[i] : bytes[i];
        return sum;
}

/* By custom six digits, a NUL and a blank. */
void tar_header_set_checksum(TarHeader *header) {
        size_t last = sizeof(header->checksum) - 1;

        (void) tar_put_number(header->checksum, last, sum_bytes(header, false));
        header->checksum[last] = ' ';
}

bool tar_header_checksum_matches(const TarHeader *header) {
        uint64_t stated;

        return get_number(header->checksum, sizeof(header->checksum), &stated) &&
               ((int64_t) stated == sum_bytes(header, false) || (int64_t) stated == sum_bytes(header, true));
}

bool tar_header_is_end_marker(const TarHeader *header) {
        static const TarHeader zeros;

        return memcmp(header, &zeros, sizeof(zeros)) == 0;
}
