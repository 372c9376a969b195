/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <stdio.h>
#include <string.h>

#include "base/hex.h"
#include "base/json-reader.h"
#include "base/library.h"
#include "seal/signature.h"

#if HAVE_LIBCRYPTO
#include <openssl/err.h>
#include <openssl/pem.h>

#define CRYPTO_FUNCTIONS(X)        \
        X(BIO_free)                \
        X(BIO_new_mem_buf)         \
        X(ERR_clear_error)         \
        X(ERR_peek_error)          \
        X(ERR_reason_error_string) \
        X(EVP_DecodeBlock)         \
        X(EVP_EncodeBlock)         \
        X(EVP_PKEY_free)           \
        X(EVP_PKEY_is_a)           \
        X(EVP_sha256)              \
        X(OPENSSL_sk_free)         \
        X(OPENSSL_sk_new_null)     \
        X(OPENSSL_sk_push)         \
        X(PEM_read_bio_PrivateKey) \
        X(PEM_read_bio_X509)       \
        X(PKCS7_free)              \
        X(PKCS7_get0_signers)      \
        X(PKCS7_sign)              \
        X(PKCS7_verify)            \
        X(X509_check_private_key)  \
        X(X509_digest)             \
        X(X509_free)               \
        X(d2i_PKCS7)               \
        X(i2d_PKCS7)

typedef struct Libcrypto {
        CRYPTO_FUNCTIONS(LIBRARY_MEMBER)
} Libcrypto;

struct Signer {
        Libcrypto crypto;
        X509 *certificate;
        EVP_PKEY *key;
};

int signer_new(Signer **ret, Error *error) {
        _cleanup_free_ Signer *signer = calloc(1, sizeof(*signer));
        if (!signer)
                return error_oom(error);

        int r = library_load(SONAME_LIBCRYPTO, LIBRARY_NAMES(CRYPTO_FUNCTIONS), &signer->crypto, error);
        if (r >= 0)
                *ret = TAKE_PTR(signer);
        return r;
}

Signer *signer_free(Signer *signer) {
        if (signer) {
                signer->crypto.X509_free(signer->certificate);
                signer->crypto.EVP_PKEY_free(signer->key);
                signer->crypto.ERR_clear_error();
        }
        free(signer);
        return NULL;
}

/* libcrypto's reasons are fixed texts. */
static int crypto_error(const Libcrypto *crypto, int code, const char *problem, Error *error) {
        const char *reason = crypto->ERR_reason_error_string(crypto->ERR_peek_error());

        crypto->ERR_clear_error();
        return error_set(error, code, "%s%s%s%s", problem, reason ? " (" : "", reason ?: "",
                         reason ? ")" : "");
}

/* By default libcrypto would ask on the daemon's terminal. */
static int
refuse_passphrase(_unused_ char *buffer, _unused_ int size, _unused_ int writing, void *was_asked) {
        *(bool *) was_asked = true;
        return -1;
}

int signer_set_certificate(Signer *signer, const Buffer *text, Error *error) {
        const Libcrypto *crypto = &signer->crypto;
        BIO *input = crypto->BIO_new_mem_buf(text->items, text->n);

        signer->certificate =
                input ? crypto->PEM_read_bio_X509(input, NULL, refuse_passphrase, &(bool){ false }) : NULL;
        crypto->BIO_free(input);
        return signer->certificate
                       ? 0
                       : crypto_error(crypto, -EINVAL, "it holds no certificate in PEM format", error);
}

int signer_set_key(Signer *signer, const Buffer *text, Error *error) {
        const Libcrypto *crypto = &signer->crypto;
        BIO *input = crypto->BIO_new_mem_buf(text->items, text->n);
        bool is_encrypted = false;

        signer->key = input ? crypto->PEM_read_bio_PrivateKey(input, NULL, refuse_passphrase, &is_encrypted)
                            : NULL;
        crypto->BIO_free(input);
        if (is_encrypted)
                return error_set(
                        error, -ENOKEY,
                        "the key is encrypted; pass it through a pipe, as in --sign-key <(openssl pkey -in FILE)");
        if (!signer->key)
                return crypto_error(crypto, -EINVAL, "it holds no private key in PEM format", error);
        if (!signer_is_repeatable(signer) && !crypto->EVP_PKEY_is_a(signer->key, "EC"))
                return error_set(error, -EOPNOTSUPP,
                                 "the key is neither RSA nor ECDSA, so Linux could not check its signature");
        if (crypto->X509_check_private_key(signer->certificate, signer->key) != 1)
                return error_set(error, -EKEYREJECTED, "the key does not belong to the certificate");
        return 0;
}

bool signer_is_repeatable(const Signer *signer) {
        return signer->crypto.EVP_PKEY_is_a(signer->key, "RSA");
}

static int append_der(const Libcrypto *crypto, const PKCS7 *signature, Buffer *buffer, Error *error) {
        int size = crypto->i2d_PKCS7(signature, NULL);
        if (size <= 0 || array_reserve(buffer, (size_t) size) < 0)
                return error_oom(error);

        uint8_t *end = buffer->items + buffer->n;
        if (crypto->i2d_PKCS7(signature, &end) != size)
                return error_oom(error);

        buffer->n += size;
        return 0;
}

int signer_sign(const Signer *signer, const char *root_hash, Buffer *ret, Error *error) {
        const Libcrypto *crypto = &signer->crypto;
        BIO *text = crypto->BIO_new_mem_buf(root_hash, -1);
        PKCS7 *signature = text ? crypto->PKCS7_sign(signer->certificate, signer->key, NULL, text,
                                                     PKCS7_DETACHED | PKCS7_NOATTR | PKCS7_BINARY)
                                : NULL;

        int r = signature ? append_der(crypto, signature, ret, error)
                          : crypto_error(crypto, -EIO, "cannot sign the root hash", error);
        crypto->PKCS7_free(signature);
        crypto->BIO_free(text);
        return r;
}

int signer_sign_as_json(const Signer *signer, const char *root_hash, Buffer *ret, Error *error) {
        const Libcrypto *crypto = &signer->crypto;
        _cleanup_array_ Buffer signature = {};
        _cleanup_free_ char *json = NULL;
        uint8_t fingerprint[EVP_MAX_MD_SIZE];
        char fingerprint_text[2 * EVP_MAX_MD_SIZE + 1];
        unsigned size;

        int r = signer_sign(signer, root_hash, &signature, error);
        if (r < 0)
                return r;

        _cleanup_free_ uint8_t *base64 = malloc(4 * DIV_ROUND_UP(signature.n, 3) + 1);
        if (!base64 ||
            crypto->X509_digest(signer->certificate, crypto->EVP_sha256(), fingerprint, &size) != 1)
                return error_oom(error);

        crypto->EVP_EncodeBlock(base64, signature.items, signature.n);
        if (asprintf(&json, "{\"rootHash\":\"%s\",\"certificateFingerprint\":\"%s\",\"signature\":\"%s\"}",
                     root_hash, hex_encode(fingerprint, size, fingerprint_text), base64) < 0)
                return json = NULL, error_oom(error);
        return buffer_append(ret, json, strlen(json)) < 0 ? error_oom(error) : 0;
}

static bool names_its_certificate(const Libcrypto *crypto, PKCS7 *signature) {
        STACK_OF(X509) *signers = crypto->PKCS7_get0_signers(signature, NULL, 0);

        crypto->OPENSSL_sk_free((OPENSSL_STACK *) signers);
        return signers;
}

/* As in systemd, the certificate is trusted as it is: its issuer and its dates do not count. */
static int check_parsed(const Signer *signer, const char *root_hash, PKCS7 *signature, Error *error) {
        const Libcrypto *crypto = &signer->crypto;
        int flags = PKCS7_NOVERIFY | PKCS7_BINARY | (signer->certificate ? PKCS7_NOINTERN : 0), r = 0;

        if (!signer->certificate && !names_its_certificate(crypto, signature))
                return 0;

        OPENSSL_STACK *trusted = crypto->OPENSSL_sk_new_null();
        BIO *text = crypto->BIO_new_mem_buf(root_hash, -1);

        if (!trusted || !text ||
            (signer->certificate && crypto->OPENSSL_sk_push(trusted, signer->certificate) <= 0))
                r = error_oom(error);
        else if (crypto->PKCS7_verify(signature, (STACK_OF(X509) *) trusted, NULL, text, NULL, flags) != 1)
                r = crypto_error(crypto, -EKEYREJECTED,
                                 signer->certificate
                                         ? "the signature is not this certificate's for the root hash"
                                         : "the signature does not match the root hash",
                                 error);

        crypto->BIO_free(text);
        crypto->OPENSSL_sk_free(trusted);
        return r;
}

int signer_check(const Signer *signer, const char *root_hash, const Buffer *signature, Error *error) {
        const Libcrypto *crypto = &signer->crypto;
        const uint8_t *bytes = signature->items;

        PKCS7 *parsed = crypto->d2i_PKCS7(NULL, &bytes, signature->n);
        if (!parsed)
                return crypto_error(crypto, -EBADMSG, "the signature is damaged", error);

        int r = check_parsed(signer, root_hash, parsed, error);
        crypto->PKCS7_free(parsed);
        return r;
}

int signer_check_json(const Signer *signer, const char *root_hash, const char *json, Error *error) {
        _cleanup_(json_document_freep) JsonDocument *document = NULL;
        _cleanup_array_ Buffer signature = {};

        int r = json_document_parse(json, strlen(json), &document, error);
        if (r < 0)
                return error_prefix(error, r, "the signature's partition");

        const char *signed_hash = json_text(json_member(json_root(document), "rootHash"));
        const char *base64 = json_text(json_member(json_root(document), "signature"));
        if (!signed_hash || !base64)
                return error_set(error, -EBADMSG,
                                 "the signature's partition lacks the root hash or the signature");
        if (strcasecmp(signed_hash, root_hash) != 0)
                return error_set(error, -EBADMSG,
                                 "the root hash is %s, and the signature's partition says %.128s", root_hash,
                                 signed_hash);
        if (array_reserve(&signature, strlen(base64) + 1) < 0)
                return error_oom(error);

        r = signer->crypto.EVP_DecodeBlock(signature.items, (const uint8_t *) base64, strlen(base64));
        signature.n = MAX(r, 0);
        return signer_check(signer, root_hash, &signature, error);
}
#else
int signer_new(_unused_ Signer **ret, Error *error) {
        return error_set(error, -EOPNOTSUPP, "sqfsd was built without libcrypto");
}

/* With no signer, nothing calls the rest. */
Signer *signer_free(_unused_ Signer *signer) {
        return NULL;
}

int signer_set_certificate(_unused_ Signer *signer, _unused_ const Buffer *text, Error *error) {
        return signer_new(NULL, error);
}

int signer_set_key(_unused_ Signer *signer, _unused_ const Buffer *text, Error *error) {
        return signer_new(NULL, error);
}

bool signer_is_repeatable(_unused_ const Signer *signer) {
        return false;
}

int signer_sign(_unused_ const Signer *signer,
                _unused_ const char *root_hash,
                _unused_ Buffer *ret,
                Error *error) {
        return signer_new(NULL, error);
}

int signer_sign_as_json(const Signer *signer, const char *root_hash, Buffer *ret, Error *error) {
        return signer_sign(signer, root_hash, ret, error);
}

int signer_check(_unused_ const Signer *signer,
                 _unused_ const char *root_hash,
                 _unused_ const Buffer *signature,
                 Error *error) {
        return signer_new(NULL, error);
}

int signer_check_json(const Signer *signer, const char *root_hash, _unused_ const char *json, Error *error) {
        return signer_check(signer, root_hash, NULL, error);
}
#endif
