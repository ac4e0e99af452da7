#include "node_context.h"

#include "anyloop/host.h"

namespace anyloop::tls {
namespace {

// `napi_get_value_external` understands only the externals that Node-API has made, so V8's own `External::Value` has
// to read this one. A `napi_value` is the `this` of V8's methods. Newer releases also take a tag, for which Node uses
// 0.
struct ExternalReader {
#ifdef _WIN32
  void* plain = HostFunction("?Value@External@v8@@QEBAPEAXXZ");
  void* tagged = HostFunction("?Value@External@v8@@QEBAPEAXG@Z");
#else
  void* plain = HostFunction("_ZNK2v88External5ValueEv");
  void* tagged = HostFunction("_ZNK2v88External5ValueEt");
#endif

  static const ExternalReader& Get() {
    static const ExternalReader reader;
    return reader;
  }

  void* Read(napi_value external) const {
    if (tagged != nullptr) return reinterpret_cast<void* (*)(napi_value, uint16_t)>(tagged)(external, 0);
    return reinterpret_cast<void* (*)(napi_value)>(plain)(external);
  }
};

// This tells a context from what another addon's external points to, by reading one field near the start.
bool IsContext(const SSL_CTX* pointer) {
  if (pointer == nullptr) return false;
  const SSL_METHOD* const method = openssl.SSL_CTX_get_ssl_method(pointer);
  return method == openssl.TLS_method() || method == openssl.TLS_client_method() ||
         method == openssl.TLS_server_method();
}

}  // namespace

bool CanReadNodeContexts() { return ExternalReader::Get().plain != nullptr || ExternalReader::Get().tagged != nullptr; }

}  // namespace anyloop::tls

bool anyloop::detail::Decode(Cursor& in, tls::NodeContext& out) {
  const napi_value value = *in.next++;
  napi_valuetype type;
  if (napi_typeof(in.env, value, &type) != napi_ok || type != napi_external) return false;
  out.pointer = static_cast<SSL_CTX*>(tls::ExternalReader::Get().Read(value));
  return tls::IsContext(out.pointer);
}
