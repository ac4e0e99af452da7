#include "details.h"

#include <algorithm>

#include "connection.h"

namespace anyloop::tls {
namespace {

// Names come from the peer, and need not be UTF-8. Node reads them as Latin-1 too.
Napi::Value TextOrFalse(Napi::Env env, const char* text, size_t length = NAPI_AUTO_LENGTH) {
  napi_value value;
  if (text == nullptr || napi_create_string_latin1(env, text, length, &value) != napi_ok) {
    return Napi::Boolean::New(env, false);
  }
  return Napi::Value(env, value);
}

// An `i2d` function measures when it is given no target.
template <typename T>
Napi::Value Encode(Napi::Env env, int (*encode)(const T*, Byte**), const T* object) {
  EmptyErrorQueue errors;
  const int length = object == nullptr ? 0 : encode(object, nullptr);
  if (length <= 0) return env.Undefined();
  const auto buffer = Napi::Buffer<Byte>::New(env, static_cast<size_t>(length));
  if (buffer.IsEmpty()) return buffer;
  Byte* cursor = buffer.Data();
  if (encode(object, &cursor) != length) return env.Undefined();
  return buffer;
}

// OpenSSL's own verdict is "no fault" when there was no certificate to find one in.
int32_t VerifyResult(Connection* connection) {
  if (openssl.SSL_get0_peer_certificate(connection->ssl()) == nullptr) return kX509_V_ERR_UNABLE_TO_GET_ISSUER_CERT;
  return static_cast<int32_t>(openssl.SSL_get_verify_result(connection->ssl()));
}

Napi::Value VerifyMessage(Napi::Env env, int32_t result) {
  return TextOrFalse(env, openssl.X509_verify_cert_error_string(result));
}

// The peer's own certificate is at depth 0. Its issuers come from the chain that OpenSSL built, not from what was sent.
Napi::Value PeerCertificate(Napi::Env env, Connection* connection, int32_t depth) {
  SSL* const ssl = connection->ssl();
  if (depth == 0) return Encode<X509>(env, openssl.i2d_X509, openssl.SSL_get0_peer_certificate(ssl));
  const auto* chain = reinterpret_cast<const OPENSSL_STACK*>(openssl.SSL_get0_verified_chain(ssl));
  if (depth < 0 || depth >= openssl.OPENSSL_sk_num(chain)) return env.Undefined();
  return Encode<X509>(env, openssl.i2d_X509, static_cast<X509*>(openssl.OPENSSL_sk_value(chain, depth)));
}

// 0 unless the key exchange was finite-field Diffie-Hellman.
int32_t DiffieHellmanBits(Connection* connection) {
  EmptyErrorQueue errors;
  EVP_PKEY* key = nullptr;
  if (openssl.SSL_ctrl(connection->ssl(), kSSL_CTRL_GET_PEER_TMP_KEY, 0, &key) != 1) return 0;
  const int bits = openssl.EVP_PKEY_get_base_id(key) == kEVP_PKEY_DH ? openssl.EVP_PKEY_get_bits(key) : 0;
  openssl.EVP_PKEY_free(key);
  return bits;
}

Napi::Value Version(Napi::Env env, Connection* connection) {
  return TextOrFalse(env, openssl.SSL_get_version(connection->ssl()));
}

Napi::Value Cipher(Napi::Env env, Connection* connection) {
  const SSL_CIPHER* const cipher = openssl.SSL_get_current_cipher(connection->ssl());
  if (cipher == nullptr) return env.Undefined();
  Napi::Object names = Napi::Object::New(env);
  // Defining a property, unlike setting it, runs no JavaScript.
  const auto define = [&](const char* key, const char* text) {
    names.DefineProperty(Napi::PropertyDescriptor::Value(key, TextOrFalse(env, text), napi_default_jsproperty));
  };
  define("name", openssl.SSL_CIPHER_get_name(cipher));
  define("standardName", openssl.SSL_CIPHER_standard_name(cipher));
  define("version", openssl.SSL_CIPHER_get_version(cipher));
  return names;
}

Napi::Value AlpnProtocol(Napi::Env env, Connection* connection) {
  const Byte* name = nullptr;
  unsigned length = 0;
  openssl.SSL_get0_alpn_selected(connection->ssl(), &name, &length);
  return TextOrFalse(env, length == 0 ? nullptr : reinterpret_cast<const char*>(name), length);
}

Napi::Value ServerName(Napi::Env env, Connection* connection) {
  return TextOrFalse(env, openssl.SSL_get_servername(connection->ssl(), kTLSEXT_NAMETYPE_host_name));
}

Napi::Value Finished(Napi::Env env, Connection* connection, bool of_peer) {
  Byte message[128];
  const auto get = of_peer ? openssl.SSL_get_peer_finished : openssl.SSL_get_finished;
  const size_t length = std::min(get(connection->ssl(), message, sizeof message), sizeof message);
  return length == 0 ? env.Undefined() : Napi::Buffer<Byte>::Copy(env, message, length);
}

Napi::Value Session(Napi::Env env, Connection* connection) {
  return Encode<SSL_SESSION>(env, openssl.i2d_SSL_SESSION, openssl.SSL_get_session(connection->ssl()));
}

int32_t IsSessionReused(Connection* connection) { return openssl.SSL_session_reused(connection->ssl()); }

int32_t ExportKeyingMaterial(Connection* connection, Bytes target, Bytes label, Bytes context, bool has_context) {
  // TLS 1.2 gives the context's length in two bytes, and older releases of OpenSSL do not check that it fits.
  constexpr size_t kLongest = 65535;
  if (!connection->is_open() || target.size == 0 || label.size > kLongest || context.size > kLongest) return 0;
  EmptyErrorQueue errors;
  // An empty view has no address, and OpenSSL gives these to memcpy.
  const auto address = [](Bytes bytes) { return bytes.size > 0 ? bytes.data : reinterpret_cast<const Byte*>(""); };
  return openssl.SSL_export_keying_material(connection->ssl(), target.data, target.size,
                                            reinterpret_cast<const char*>(address(label)), label.size, address(context),
                                            context.size, has_context) == 1;
}

// OpenSSL's "error:code:library:function:reason", or `false` if it gave no error.
Napi::Value Failure(Napi::Env env, Connection* connection) {
  char text[256];
  if (connection->error() == 0) return TextOrFalse(env, nullptr);
  openssl.ERR_error_string_n(connection->error(), text, sizeof text);
  return TextOrFalse(env, text);
}

int32_t RefusedRenegotiation(Connection* connection) { return connection->refused_renegotiation(); }

}  // namespace

void ExportDetails(Napi::Object exports) {
  Export<VerifyResult>(exports, "verifyResult");
  Export<VerifyMessage>(exports, "verifyMessage");
  Export<PeerCertificate>(exports, "peerCertificate");
  Export<DiffieHellmanBits>(exports, "diffieHellmanBits");
  Export<Version>(exports, "protocolVersion");
  Export<Cipher>(exports, "cipher");
  Export<AlpnProtocol>(exports, "alpnProtocol");
  Export<ServerName>(exports, "serverName");
  Export<Finished>(exports, "finished");
  Export<Session>(exports, "session");
  Export<IsSessionReused>(exports, "isSessionReused");
  Export<ExportKeyingMaterial>(exports, "exportKeyingMaterial");
  Export<Failure>(exports, "failure");
  Export<RefusedRenegotiation>(exports, "refusedRenegotiation");
}

}  // namespace anyloop::tls
