/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* The signature of a root hash, as Linux and systemd check it: detached PKCS#7 in DER, without attributes,
 * over the hash in lower-case hexadecimal. A partition holds it in JSON, beside the hash. */

#include "base/array.h"
#include "base/cleanup.h"
#include "base/error.h"

/* libcrypto, and perhaps a certificate and its key. */
typedef struct Signer Signer;

int signer_new(Signer **ret, Error *error);
Signer *signer_free(Signer *signer);
DEFINE_CLEANUP(Signer *, signer_free);

/* These take PEM, the certificate first. No error quotes the text. */
int signer_set_certificate(Signer *signer, const Buffer *text, Error *error);
int signer_set_key(Signer *signer, const Buffer *text, Error *error);

/* Whether the key signs the same hash with the same bytes each time. */
bool signer_is_repeatable(const Signer *signer);

/* Both append to the buffer. The JSON is not padded. */
int signer_sign(const Signer *signer, const char *root_hash, Buffer *ret, Error *error);
int signer_sign_as_json(const Signer *signer, const char *root_hash, Buffer *ret, Error *error);

/* Without a certificate these go by the one in the signature, if any, which shows damage but not who signed.
 * The JSON must name this root hash. */
int signer_check(const Signer *signer, const char *root_hash, const Buffer *signature, Error *error);
int signer_check_json(const Signer *signer, const char *root_hash, const char *json, Error *error);
