// The entry points. src/native/addon.ts describes them.
#include "connection.h"
#include "details.h"

namespace anyloop::tls {
namespace {

template <typename T>
int32_t IdOf(Napi::Env env, std::unique_ptr<T> object) {
  return object ? Objects::Of(env).Add(std::move(object)) : -1;
}

int32_t AdoptContext(Napi::Env env, NodeContext source) { return IdOf(env, std::make_unique<Context>(source)); }

int32_t OpenClient(Napi::Env env, Context* context, Bytes server_name, Bytes protocols, Bytes session) {
  return IdOf(env, Connection::Client(*context, server_name, protocols, session));
}

int32_t OpenServer(Napi::Env env, Context* context, Bytes protocols, bool verifies_client, bool requires_client,
                   bool asks_certificate) {
  const int when_verifying = kSSL_VERIFY_PEER | (requires_client ? kSSL_VERIFY_FAIL_IF_NO_PEER_CERT : 0);
  const int mode = verifies_client ? when_verifying : kSSL_VERIFY_NONE;
  return IdOf(env, Connection::Server(*context, protocols, mode, asks_certificate));
}

int32_t Handshake(Connection* connection, Slice input) { return connection->Handshake(input); }

void PutAside(Connection* connection, Slice input) { connection->PutAside(input); }

int32_t UseContext(Connection* connection, NodeContext chosen) { return connection->UseContext(chosen); }

int32_t Decrypt(Connection* connection, Slice input, Bytes plaintext) { return connection->Decrypt(input, plaintext); }

int32_t Encrypt(Connection* connection, Slice plaintext, Bytes records) {
  return connection->Encrypt(plaintext, records);
}

int32_t Shutdown(Connection* connection) { return connection->Shutdown(); }

Napi::Value TakeOutput(Napi::Env env, Connection* connection) {
  const std::vector<Byte> output = connection->TakeOutput();
  return output.empty() ? Napi::Buffer<Byte>::New(env, 0) : Napi::Buffer<Byte>::Copy(env, output.data(), output.size());
}

Napi::Object Initialize(Napi::Env, Napi::Object exports) {
  // Without the whole of OpenSSL 3 there are no entry points, so nothing can call what is missing.
  const char* missing = FindOpenSsl();
  if (missing == nullptr && !CanReadNodeContexts()) missing = "v8::External::Value";
  if (missing != nullptr) return exports.Set("missing", missing), exports;
  const char* const version = openssl.OpenSSL_version(kOPENSSL_VERSION_STRING);
  exports.Set("version", version);
  if (version[0] != '3' || version[1] != '.') return exports;

  Export<AdoptContext>(exports, "adoptContext");
  Export<Destroy<Context>>(exports, "closeContext");
  Export<OpenClient>(exports, "openClient");
  Export<OpenServer>(exports, "openServer");
  Export<Handshake>(exports, "handshake");
  Export<PutAside>(exports, "putAside");
  Export<UseContext>(exports, "useContext");
  Export<Decrypt>(exports, "decrypt");
  Export<Encrypt>(exports, "encrypt");
  Export<Shutdown>(exports, "shutdown");
  Export<TakeOutput>(exports, "takeOutput");
  Export<Destroy<Connection>>(exports, "close");
  ExportDetails(exports);

  ANYLOOP_EXPORT_CONSTANT(exports, COUNT_MASK);
  ANYLOOP_EXPORT_CONSTANT(exports, HAS_OUTPUT);
  ANYLOOP_EXPORT_CONSTANT(exports, HAS_INPUT);
  ANYLOOP_EXPORT_CONSTANT(exports, ESTABLISHED);
  ANYLOOP_EXPORT_CONSTANT(exports, WANTS_CERTIFICATE);
  ANYLOOP_EXPORT_CONSTANT(exports, BLOCKED);
  ANYLOOP_EXPORT_CONSTANT(exports, ENDED);
  ANYLOOP_EXPORT_CONSTANT(exports, FAILED);
  return exports;
}

}  // namespace

NODE_API_MODULE(tls, Initialize)

}  // namespace anyloop::tls
