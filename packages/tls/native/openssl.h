// The part of OpenSSL 3's binary interface that the addon uses. The functions are looked up in the host process by
// name, so the addon has no unresolved symbols, loads on a host without OpenSSL, and builds without OpenSSL's headers.
// test/native/declarations.cc compares every line of the two lists with the real headers.
#pragma once

#include <cstddef>
#include <cstdint>

using BIO = struct bio_st;
using BIO_METHOD = struct bio_method_st;
using CRYPTO_EX_DATA = struct crypto_ex_data_st;
using CRYPTO_EX_dup = int(CRYPTO_EX_DATA*, const CRYPTO_EX_DATA*, void**, int, long, void*);
using CRYPTO_EX_free = void(void*, void*, CRYPTO_EX_DATA*, int, long, void*);
using CRYPTO_EX_new = void(void*, void*, CRYPTO_EX_DATA*, int, long, void*);
using EVP_PKEY = struct evp_pkey_st;
using OPENSSL_STACK = struct stack_st;
using SSL = struct ssl_st;
using SSL_CIPHER = struct ssl_cipher_st;
using SSL_CTX = struct ssl_ctx_st;
using SSL_METHOD = struct ssl_method_st;
using SSL_SESSION = struct ssl_session_st;
using X509 = struct x509_st;
using X509_STORE = struct x509_store_st;
using X509_STORE_CTX = struct x509_store_ctx_st;
struct stack_st_X509;
struct stack_st_X509_NAME;

namespace anyloop::tls {

using Byte = unsigned char;
using NewSessionCallback = int (*)(SSL*, SSL_SESSION*);
using AlpnCallback = int (*)(SSL*, const Byte**, Byte*, const Byte*, unsigned, void*);

// clang-format off
#define ANYLOOP_OPENSSL_FUNCTIONS(F)                                                                                   \
  F(BIO_clear_flags, void(BIO*, int))                                                                                  \
  F(BIO_get_data, void*(BIO*))                                                                                         \
  F(BIO_meth_new, BIO_METHOD*(int, const char*))                                                                       \
  F(BIO_meth_set_ctrl, int(BIO_METHOD*, long (*)(BIO*, int, long, void*)))                                             \
  F(BIO_meth_set_read_ex, int(BIO_METHOD*, int (*)(BIO*, char*, size_t, size_t*)))                                     \
  F(BIO_meth_set_write_ex, int(BIO_METHOD*, int (*)(BIO*, const char*, size_t, size_t*)))                              \
  F(BIO_new, BIO*(const BIO_METHOD*))                                                                                  \
  F(BIO_set_data, void(BIO*, void*))                                                                                   \
  F(BIO_set_flags, void(BIO*, int))                                                                                    \
  F(BIO_set_init, void(BIO*, int))                                                                                     \
  F(CRYPTO_get_ex_new_index, int(int, long, void*, CRYPTO_EX_new*, CRYPTO_EX_dup*, CRYPTO_EX_free*))                   \
  F(ERR_clear_error, void())                                                                                           \
  F(ERR_error_string_n, void(unsigned long, char*, size_t))                                                            \
  F(ERR_peek_error, unsigned long())                                                                                   \
  F(EVP_PKEY_free, void(EVP_PKEY*))                                                                                    \
  F(EVP_PKEY_get_base_id, int(const EVP_PKEY*))                                                                        \
  F(EVP_PKEY_get_bits, int(const EVP_PKEY*))                                                                           \
  F(OPENSSL_sk_num, int(const OPENSSL_STACK*))                                                                         \
  F(OPENSSL_sk_value, void*(const OPENSSL_STACK*, int))                                                                \
  F(OpenSSL_version, const char*(int))                                                                                 \
  F(SSL_CIPHER_get_name, const char*(const SSL_CIPHER*))                                                               \
  F(SSL_CIPHER_get_version, const char*(const SSL_CIPHER*))                                                            \
  F(SSL_CIPHER_standard_name, const char*(const SSL_CIPHER*))                                                          \
  F(SSL_CTX_ctrl, long(SSL_CTX*, int, long, void*))                                                                    \
  F(SSL_CTX_free, void(SSL_CTX*))                                                                                      \
  F(SSL_CTX_get0_certificate, X509*(const SSL_CTX*))                                                                   \
  F(SSL_CTX_get0_privatekey, EVP_PKEY*(const SSL_CTX*))                                                                \
  F(SSL_CTX_get_cert_store, X509_STORE*(const SSL_CTX*))                                                               \
  F(SSL_CTX_get_client_CA_list, stack_st_X509_NAME*(const SSL_CTX*))                                                   \
  F(SSL_CTX_get_ssl_method, const SSL_METHOD*(const SSL_CTX*))                                                         \
  F(SSL_CTX_sess_get_new_cb, NewSessionCallback(SSL_CTX*))                                                             \
  F(SSL_CTX_set_alpn_select_cb, void(SSL_CTX*, AlpnCallback, void*))                                                   \
  F(SSL_CTX_up_ref, int(SSL_CTX*))                                                                                     \
  F(SSL_SESSION_free, void(SSL_SESSION*))                                                                              \
  F(SSL_certs_clear, void(SSL*))                                                                                       \
  F(SSL_ctrl, long(SSL*, int, long, void*))                                                                            \
  F(SSL_do_handshake, int(SSL*))                                                                                       \
  F(SSL_dup_CA_list, stack_st_X509_NAME*(const stack_st_X509_NAME*))                                                   \
  F(SSL_export_keying_material, int(SSL*, Byte*, size_t, const char*, size_t, const Byte*, size_t, int))               \
  F(SSL_free, void(SSL*))                                                                                              \
  F(SSL_get0_alpn_selected, void(const SSL*, const Byte**, unsigned*))                                                 \
  F(SSL_get0_peer_certificate, X509*(const SSL*))                                                                      \
  F(SSL_get0_verified_chain, stack_st_X509*(const SSL*))                                                               \
  F(SSL_get_current_cipher, const SSL_CIPHER*(const SSL*))                                                             \
  F(SSL_get_error, int(const SSL*, int))                                                                               \
  F(SSL_get_ex_data, void*(const SSL*, int))                                                                           \
  F(SSL_get_finished, size_t(const SSL*, void*, size_t))                                                               \
  F(SSL_get_peer_finished, size_t(const SSL*, void*, size_t))                                                          \
  F(SSL_get_servername, const char*(const SSL*, int))                                                                  \
  F(SSL_get_session, SSL_SESSION*(const SSL*))                                                                         \
  F(SSL_get_verify_result, long(const SSL*))                                                                           \
  F(SSL_get_version, const char*(const SSL*))                                                                          \
  F(SSL_in_init, int(const SSL*))                                                                                      \
  F(SSL_new, SSL*(SSL_CTX*))                                                                                           \
  F(SSL_read_ex, int(SSL*, void*, size_t, size_t*))                                                                    \
  F(SSL_select_next_proto, int(Byte**, Byte*, const Byte*, unsigned, const Byte*, unsigned))                           \
  F(SSL_session_reused, int(const SSL*))                                                                               \
  F(SSL_set_accept_state, void(SSL*))                                                                                  \
  F(SSL_set_alpn_protos, int(SSL*, const Byte*, unsigned))                                                             \
  F(SSL_set_bio, void(SSL*, BIO*, BIO*))                                                                               \
  F(SSL_set_cert_cb, void(SSL*, int (*)(SSL*, void*), void*))                                                          \
  F(SSL_set_client_CA_list, void(SSL*, stack_st_X509_NAME*))                                                           \
  F(SSL_set_connect_state, void(SSL*))                                                                                 \
  F(SSL_set_ex_data, int(SSL*, int, void*))                                                                            \
  F(SSL_set_info_callback, void(SSL*, void (*)(const SSL*, int, int)))                                                 \
  F(SSL_set_options, uint64_t(SSL*, uint64_t))                                                                         \
  F(SSL_set_session, int(SSL*, SSL_SESSION*))                                                                          \
  F(SSL_set_verify, void(SSL*, int, int (*)(int, X509_STORE_CTX*)))                                                    \
  F(SSL_shutdown, int(SSL*))                                                                                           \
  F(SSL_use_PrivateKey, int(SSL*, EVP_PKEY*))                                                                          \
  F(SSL_use_certificate, int(SSL*, X509*))                                                                             \
  F(SSL_write_ex, int(SSL*, const void*, size_t, size_t*))                                                             \
  F(TLS_client_method, const SSL_METHOD*())                                                                            \
  F(TLS_method, const SSL_METHOD*())                                                                                   \
  F(TLS_server_method, const SSL_METHOD*())                                                                            \
  F(X509_verify_cert_error_string, const char*(long))                                                                  \
  F(d2i_SSL_SESSION, SSL_SESSION*(SSL_SESSION**, const Byte**, long))                                                  \
  F(i2d_SSL_SESSION, int(const SSL_SESSION*, Byte**))                                                                  \
  F(i2d_X509, int(const X509*, Byte**))

// Each becomes a constant with a `k` before its name, since the real headers define these names as macros.
#define ANYLOOP_OPENSSL_CONSTANTS(C)                                                                                   \
  C(BIO_CTRL_FLUSH, 11)                                                                                                \
  C(BIO_FLAGS_READ, 0x01)                                                                                              \
  C(BIO_FLAGS_SHOULD_RETRY, 0x08)                                                                                      \
  C(BIO_TYPE_SOURCE_SINK, 0x0400)                                                                                      \
  C(CRYPTO_EX_INDEX_SSL, 0)                                                                                            \
  C(EVP_PKEY_DH, 28)                                                                                                   \
  C(OPENSSL_NPN_NEGOTIATED, 1)                                                                                         \
  C(OPENSSL_VERSION_STRING, 6)                                                                                         \
  C(SSL3_RT_MAX_PLAIN_LENGTH, 16384)                                                                                   \
  C(SSL_AD_NO_RENEGOTIATION, 100)                                                                                      \
  C(SSL_CB_WRITE_ALERT, 0x4008)                                                                                        \
  C(SSL_CTRL_CHAIN, 88)                                                                                                \
  C(SSL_CTRL_GET_CHAIN_CERTS, 115)                                                                                     \
  C(SSL_CTRL_GET_PEER_TMP_KEY, 109)                                                                                    \
  C(SSL_CTRL_MODE, 33)                                                                                                 \
  C(SSL_CTRL_SET_TLSEXT_HOSTNAME, 55)                                                                                  \
  C(SSL_CTRL_SET_VERIFY_CERT_STORE, 106)                                                                               \
  C(SSL_ERROR_WANT_READ, 2)                                                                                            \
  C(SSL_ERROR_WANT_X509_LOOKUP, 4)                                                                                     \
  C(SSL_ERROR_ZERO_RETURN, 6)                                                                                          \
  C(SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER, 0x02)                                                                         \
  C(SSL_MODE_AUTO_RETRY, 0x04)                                                                                         \
  C(SSL_MODE_RELEASE_BUFFERS, 0x10)                                                                                    \
  C(SSL_OP_NO_RENEGOTIATION, 0x40000000)                                                                               \
  C(SSL_TLSEXT_ERR_ALERT_FATAL, 2)                                                                                     \
  C(SSL_TLSEXT_ERR_NOACK, 3)                                                                                           \
  C(SSL_TLSEXT_ERR_OK, 0)                                                                                              \
  C(SSL_VERIFY_FAIL_IF_NO_PEER_CERT, 0x02)                                                                             \
  C(SSL_VERIFY_NONE, 0x00)                                                                                             \
  C(SSL_VERIFY_PEER, 0x01)                                                                                             \
  C(TLSEXT_NAMETYPE_host_name, 0)                                                                                      \
  C(X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT, 2)
// clang-format on

#define ANYLOOP_DEFINE_CONSTANT(name, value) constexpr int k##name = value;
ANYLOOP_OPENSSL_CONSTANTS(ANYLOOP_DEFINE_CONSTANT)

template <typename Function>
using Pointer = Function*;

struct OpenSsl {
#define ANYLOOP_DECLARE_FUNCTION(name, ...) Pointer<__VA_ARGS__> name;
  ANYLOOP_OPENSSL_FUNCTIONS(ANYLOOP_DECLARE_FUNCTION)
};

// The host's functions. None may be called unless `FindOpenSsl` has succeeded.
extern OpenSsl openssl;

// Fills in `openssl`, once for the process. Gives null, or the name of a function that the host lacks.
const char* FindOpenSsl();

// OpenSSL keeps one queue of errors for each thread, which Node shares. `SSL_get_error` is right only if the queue was
// empty before the call that failed, and Node would report what we left there as an error of its own.
class EmptyErrorQueue {
 public:
  EmptyErrorQueue() { Clear(); }
  ~EmptyErrorQueue() { Clear(); }

 private:
  // Looking costs far less than clearing.
  static void Clear() {
    if (openssl.ERR_peek_error() != 0) openssl.ERR_clear_error();
  }
};

}  // namespace anyloop::tls
