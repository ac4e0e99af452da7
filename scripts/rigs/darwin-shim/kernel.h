// Linux's own calls and answers, underneath the functions that rules.cc replaces.
#pragma once

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>

namespace kernel {

// Gives false, and leaves errno alone, if the socket has no such option.
template <typename Value>
bool Get(int fd, int level, int name, Value& value) {
  const int saved = errno;
  socklen_t length = sizeof value;
  const bool found = syscall(SYS_getsockopt, fd, level, name, &value, &length) == 0;
  errno = saved;
  return found;
}

// A socket-level option, or -1.
inline int Option(int fd, int name) {
  int value = -1;
  Get(fd, SOL_SOCKET, name, value);
  return value;
}

inline void Set(int fd, int level, int name, int value) {
  syscall(SYS_setsockopt, fd, level, name, &value, sizeof value);
}

inline int Poll(pollfd* entries, nfds_t count, int timeout) {
  const timespec limit{timeout / 1000, timeout % 1000 * 1000000L};
  return ppoll(entries, count, timeout < 0 ? nullptr : &limit, nullptr);
}

// The poll events that are pending now.
inline short Events(int fd) {
  pollfd entry{fd, POLLOUT | POLLRDHUP, 0};
  Poll(&entry, 1, 0);
  return entry.revents;
}

inline bool IsUnix(int fd) { return Option(fd, SO_DOMAIN) == AF_UNIX; }
inline bool IsStream(int fd) { return Option(fd, SO_TYPE) == SOCK_STREAM; }
inline bool IsDatagram(int fd) { return Option(fd, SO_TYPE) == SOCK_DGRAM; }
inline bool IsTcp(int fd) { return Option(fd, SO_PROTOCOL) == IPPROTO_TCP; }

inline bool HasPeer(int fd) {
  sockaddr_storage peer;
  socklen_t length = sizeof peer;
  return syscall(SYS_getpeername, fd, &peer, &length) == 0;
}

// Whether a stream has ended in both directions. xnu's name for that is SS_CANTRCVMORE with SS_CANTSENDMORE.
inline bool IsShutBothWays(int fd) {
  constexpr short kBoth = POLLHUP | POLLRDHUP;
  return IsStream(fd) && (Events(fd) & kBoth) == kBoth;
}

// Whether a TCP connection has been reset, or has finished closing. xnu has freed its control block by then.
inline bool IsTcpGone(int fd) { return IsTcp(fd) && IsShutBothWays(fd) && !HasPeer(fd); }

}  // namespace kernel
