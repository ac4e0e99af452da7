// The socket calls, one function each. Addresses and option values are raw bytes.
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include "descriptors.h"
#include "exports.h"
#include "platform.h"

namespace anyloop {
namespace {

sockaddr* AsAddress(Bytes bytes) { return reinterpret_cast<sockaddr*>(bytes.data); }
socklen_t LengthOf(Bytes bytes) { return static_cast<socklen_t>(bytes.size < INT32_MAX ? bytes.size : INT32_MAX); }

int32_t Socket(Napi::Env env, int32_t family, int32_t type) {
  return Descriptors::Of(env).Own(Checked(platform::Socket(family, type)));
}

int32_t SocketPair(Napi::Env env, Ints fds) {
  int pair[2];
  if (fds.size < 2) return -EINVAL;
  if (platform::SocketPair(pair) < 0) return -errno;
  for (size_t end = 0; end < 2; end++) fds[end] = Descriptors::Of(env).Own(pair[end]);
  return 0;
}

int32_t Bind(int32_t fd, Slice address) { return Checked(bind(fd, AsAddress(address), LengthOf(address))); }
int32_t Listen(int32_t fd, int32_t backlog) { return Checked(listen(fd, backlog)); }
int32_t Connect(int32_t fd, Slice address) { return Checked(connect(fd, AsAddress(address), LengthOf(address))); }
int32_t Shutdown(int32_t fd) { return Checked(shutdown(fd, SHUT_WR)); }

int32_t Accept(Napi::Env env, int32_t listener, Bytes peer) {
  socklen_t length = LengthOf(peer);
  return Descriptors::Of(env).Own(Uninterrupted([&] { return platform::Accept(listener, AsAddress(peer), &length); }));
}

int32_t Receive(int32_t fd, Slice bytes) {
  return Uninterrupted([&] { return platform::Receive(fd, bytes.data, bytes.size); });
}

int32_t Send(int32_t fd, Slice bytes) {
  return Uninterrupted(
      [&] { return platform::WithCauseOfFailure(fd, send(fd, bytes.data, bytes.size, platform::kSendFlags)); });
}

bool HasCount(Ints fds, Ints results, int32_t count) {
  return count >= 0 && static_cast<size_t>(count) <= fds.size && static_cast<size_t>(count) <= results.size;
}

// The two calls of seam/batch-calls.ts in core.
int32_t ReceiveEach(Ints fds, int32_t count, Slice room, Ints results) {
  constexpr size_t kAmple = 16 * 1024;
  if (!HasCount(fds, results, count)) return -EINVAL;
  int32_t index = 0;
  for (; index < count && room.size >= kAmple; index++) {
    const int32_t result = fds[index] < 0 ? -EBADF : Receive(fds[index], room);
    results[index] = result;
    if (result > 0) room = {{room.data + result, room.size - result}};
  }
  return index;
}

int32_t SendEach(Ints fds, int32_t count, Slice bytes, Ints results) {
  if (!HasCount(fds, results, count)) return -EINVAL;
  for (int32_t index = 0; index < count; index++) {
    const size_t length = static_cast<uint32_t>(results[index]);
    if (length > bytes.size) return -EINVAL;
    results[index] = fds[index] < 0 ? -EBADF : Send(fds[index], {{bytes.data, length}});
    bytes = {{bytes.data + length, bytes.size - length}};
  }
  return 0;
}

int32_t AddressOf(int32_t fd, bool peer, Bytes address) {
  socklen_t length = LengthOf(address);
  const int result = (peer ? getpeername : getsockname)(fd, AsAddress(address), &length);
  return result < 0 ? -errno : static_cast<int32_t>(length);
}

// Linux follows pointers inside the values of its packet filter, firewall and zero-copy receive options, and of
// protocols that a socket of ours does not speak. FreeBSD does so for security labels and for the keys of its own TLS.
// JavaScript must not get to choose those.
bool HoldsPointers([[maybe_unused]] int level, [[maybe_unused]] int name) {
#ifdef __linux__
  constexpr int kAttachFilter = 26, kAttachReusePortFilter = 51, kZeroCopyReceive = 35, kFirstFirewallOption = 64;
  constexpr int kOriginalDestination = 80;
  if (level == SOL_SOCKET) return name == kAttachFilter || name == kAttachReusePortFilter;
  if (level == IPPROTO_TCP) return name == kZeroCopyReceive;
  if (level == IPPROTO_IP) return name >= kFirstFirewallOption && name != kOriginalDestination;
  if (level == IPPROTO_IPV6) return name == kFirstFirewallOption || name == kFirstFirewallOption + 1;
  return level != IPPROTO_UDP;
#elif defined(__FreeBSD__)
  if (level == SOL_SOCKET) return name == SO_LABEL || name == SO_PEERLABEL;
  return level == IPPROTO_TCP && (name == TCP_TXTLS_ENABLE || name == TCP_RXTLS_ENABLE);
#else
  return false;
#endif
}

int32_t GetOption(int32_t fd, int32_t level, int32_t name, Bytes value) {
  if (HoldsPointers(level, name)) return -ENOTSUP;
  socklen_t length = LengthOf(value);
  return getsockopt(fd, level, name, value.data, &length) < 0 ? -errno : static_cast<int32_t>(length);
}

int32_t SetOption(int32_t fd, int32_t level, int32_t name, Bytes value) {
  if (HoldsPointers(level, name)) return -ENOTSUP;
  return Checked(setsockopt(fd, level, name, value.data, LengthOf(value)));
}

int32_t ResetOnClose(int32_t fd) {
  const linger at_once{1, 0};
  return Checked(setsockopt(fd, SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once));
}

int32_t IsListening(int32_t fd) { return Checked(platform::IsListening(fd)); }
int32_t Unacknowledged(int32_t fd) { return Checked(platform::Unacknowledged(fd)); }

int32_t PeerCredentials(int32_t fd, View<double> values) {
  return values.size < 3 ? -EINVAL : Checked(platform::PeerCredentials(fd, values.data));
}

int32_t TcpInfo(int32_t fd, View<double> values) {
  return values.size < 4 ? -EINVAL : Checked(platform::TcpInfo(fd, values.data));
}

}  // namespace

void ExportSockets(Napi::Object exports) {
  Export<Socket>(exports, "socket");
  Export<SocketPair>(exports, "socketPair");
  Export<Bind>(exports, "bind");
  Export<Listen>(exports, "listen");
  Export<Connect>(exports, "connect");
  Export<Shutdown>(exports, "shutdown");
  Export<Accept>(exports, "accept");
  Export<Receive>(exports, "receive");
  Export<Send>(exports, "send");
  Export<ReceiveEach>(exports, "receiveEach");
  Export<SendEach>(exports, "sendEach");
  Export<AddressOf>(exports, "addressOf");
  Export<GetOption>(exports, "getOption");
  Export<SetOption>(exports, "setOption");
  Export<ResetOnClose>(exports, "resetOnClose");
  Export<IsListening>(exports, "isListening");
  Export<Unacknowledged>(exports, "unacknowledged");
  Export<PeerCredentials>(exports, "peerCredentials");
  Export<TcpInfo>(exports, "tcpInfo");

  ANYLOOP_EXPORT_CONSTANT(exports, SOCK_STREAM);
  ANYLOOP_EXPORT_CONSTANT(exports, SOL_SOCKET);
  ANYLOOP_EXPORT_CONSTANT(exports, SO_ERROR);
  ANYLOOP_EXPORT_CONSTANT(exports, SO_KEEPALIVE);
  ANYLOOP_EXPORT_CONSTANT(exports, SO_RCVBUF);
  ANYLOOP_EXPORT_CONSTANT(exports, SO_REUSEADDR);
  ANYLOOP_EXPORT_CONSTANT(exports, SO_SNDBUF);
  ANYLOOP_EXPORT_CONSTANT(exports, SO_TYPE);
  ANYLOOP_EXPORT_CONSTANT(exports, IPPROTO_TCP);
  ANYLOOP_EXPORT_CONSTANT(exports, TCP_NODELAY);
  ANYLOOP_EXPORT_CONSTANT(exports, TCP_KEEPINTVL);
  ANYLOOP_EXPORT_CONSTANT(exports, TCP_KEEPCNT);
  ANYLOOP_EXPORT_CONSTANT(exports, IPPROTO_IPV6);
  ANYLOOP_EXPORT_CONSTANT(exports, IPV6_V6ONLY);
  ExportConstant(exports, "TCP_KEEPIDLE", platform::kKeepAliveIdleOption);
  ExportConstant(exports, "SO_REUSEPORT_BALANCED", platform::kBalancingReusePortOption);
}

}  // namespace anyloop
