// IP addresses between text and bytes, and where they lie in a `sockaddr`.
#include <cstddef>

#include "anyloop/bind.h"
#include "exports.h"
#include "win32.h"

namespace anyloop {
namespace {

// The length of `address` tells the family.
int32_t ParseIp(Text text, Slice address) {
  if (address.size != sizeof(in_addr) && address.size != sizeof(in6_addr)) return Failure(WSAEINVAL);
  const int family = address.size == sizeof(in_addr) ? AF_INET : AF_INET6;
  return inet_pton(family, text.value, address.data) == 1 ? 0 : Failure(WSAEINVAL);
}

Napi::Value FormatIpv6(Napi::Env env, Slice address) {
  char text[INET6_ADDRSTRLEN] = "";
  if (address.size == sizeof(in6_addr)) inet_ntop(AF_INET6, address.data, text, sizeof text);
  return Napi::String::New(env, text);
}

}  // namespace

void ExportAddresses(Napi::Object exports) {
  Export<ParseIp>(exports, "parseIp");
  Export<FormatIpv6>(exports, "formatIpv6");
  ExportConstant(exports, "PORT_OFFSET", offsetof(sockaddr_in, sin_port));
  ExportConstant(exports, "IPV4_OFFSET", offsetof(sockaddr_in, sin_addr));
  ExportConstant(exports, "IPV6_OFFSET", offsetof(sockaddr_in6, sin6_addr));
  ExportConstant(exports, "SCOPE_OFFSET", offsetof(sockaddr_in6, sin6_scope_id));
  ExportConstant(exports, "IPV4_SIZE", sizeof(sockaddr_in));
  ExportConstant(exports, "IPV6_SIZE", sizeof(sockaddr_in6));
  ANYLOOP_EXPORT_CONSTANT(exports, AF_INET);
  ANYLOOP_EXPORT_CONSTANT(exports, AF_INET6);
}

}  // namespace anyloop
