// IP addresses to and from text, and the layout of the sockaddr structures that TypeScript fills in.
#include <arpa/inet.h>
#include <net/if.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <cstddef>

#include "anyloop/bind.h"
#include "anyloop/unix.h"
#include "exports.h"

namespace anyloop {
namespace {

int32_t ParseIp(int32_t family, const Text& text, Slice address) {
  if (address.size < (family == AF_INET ? sizeof(in_addr) : sizeof(in6_addr))) return -EINVAL;
  return inet_pton(family, text.value, address.data) == 1 ? 0 : -EINVAL;
}

Napi::Value FormatIpv6(Napi::Env env, Slice address) {
  char text[INET6_ADDRSTRLEN] = "";
  if (address.size == sizeof(in6_addr)) inet_ntop(AF_INET6, address.data, text, sizeof text);
  return Napi::String::New(env, text);
}

int64_t InterfaceIndex(const Text& name) { return if_nametoindex(name.value); }

Napi::Value InterfaceName(Napi::Env env, int64_t index) {
  char name[IF_NAMESIZE] = "";
  if_indextoname(static_cast<unsigned>(index), name);
  return Napi::String::New(env, name);
}

}  // namespace

void ExportAddresses(Napi::Object exports) {
  Export<ParseIp>(exports, "parseIp");
  Export<FormatIpv6>(exports, "formatIpv6");
  Export<InterfaceIndex>(exports, "interfaceIndex");
  Export<InterfaceName>(exports, "interfaceName");

  ANYLOOP_EXPORT_CONSTANT(exports, AF_INET);
  ANYLOOP_EXPORT_CONSTANT(exports, AF_INET6);
  ANYLOOP_EXPORT_CONSTANT(exports, AF_UNIX);
  // The BSDs put a length byte before a one-byte family.
  ExportConstant(exports, "FAMILY_OFFSET", offsetof(sockaddr, sa_family));
  ExportConstant(exports, "PORT_OFFSET", offsetof(sockaddr_in, sin_port));
  ExportConstant(exports, "IPV4_OFFSET", offsetof(sockaddr_in, sin_addr));
  ExportConstant(exports, "IPV4_SIZE", sizeof(sockaddr_in));
  ExportConstant(exports, "IPV6_OFFSET", offsetof(sockaddr_in6, sin6_addr));
  ExportConstant(exports, "SCOPE_OFFSET", offsetof(sockaddr_in6, sin6_scope_id));
  ExportConstant(exports, "IPV6_SIZE", sizeof(sockaddr_in6));
  ExportConstant(exports, "PATH_OFFSET", offsetof(sockaddr_un, sun_path));
  ExportConstant(exports, "PATH_SIZE", sizeof(sockaddr_un));
}

}  // namespace anyloop
