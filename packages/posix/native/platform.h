// The calls that Unix systems spell differently. Each returns as the system call does: -1 and errno on failure.
#pragma once

#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>

#include <algorithm>
#include <cstring>

namespace anyloop::platform {

// New descriptors are non-blocking and close on exec, and sending on them with `kSendFlags` raises no SIGPIPE.
int Socket(int family, int type);
int SocketPair(int fds[2]);
int Accept(int listener, sockaddr* peer, socklen_t* length);

// As recvmsg, with the descriptors that arrive set to close on exec.
ssize_t ReceiveMessage(int fd, msghdr* message);

// Visits the descriptors that a received message brought. macOS leaves a truncated part's length as it was sent.
template <typename Visit>
void ForEachDescriptor(msghdr& message, Visit visit) {
  const char* const end = static_cast<char*>(message.msg_control) + message.msg_controllen;
  // musl's CMSG_NXTHDR compares numbers of different signs.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wsign-compare"
  for (cmsghdr* part = CMSG_FIRSTHDR(&message); part; part = CMSG_NXTHDR(&message, part)) {
#pragma GCC diagnostic pop
    if (part->cmsg_level != SOL_SOCKET || part->cmsg_type != SCM_RIGHTS) continue;
    const char* const part_end = std::min<const char*>(reinterpret_cast<char*>(part) + part->cmsg_len, end);
    for (const char* at = reinterpret_cast<char*>(CMSG_DATA(part)); at + sizeof(int) <= part_end; at += sizeof(int)) {
      int descriptor;
      std::memcpy(&descriptor, at, sizeof descriptor);
      visit(descriptor);
    }
  }
}

// macOS ignores the MSG_DONTWAIT in these, so there the socket itself must be non-blocking.
extern const int kSendFlags;

// Socket options, or -1 where the system has none.
extern const int kKeepAliveIdleOption;
extern const int kBalancingReusePortOption;

// Bytes written to a TCP socket that its peer has not acknowledged.
int Unacknowledged(int fd);

// The peer's uid, gid and pid (-1 if unknown).
int PeerCredentials(int fd, double values[3]);

// The round-trip time and its deviation in milliseconds, segments sent again, and the congestion window in bytes.
int TcpInfo(int fd, double values[4]);

// For calls that take no flags: while this lives, writing to a broken pipe gives EPIPE and no signal.
class SigpipeGuard {
 public:
  explicit SigpipeGuard(int fd);
  ~SigpipeGuard();

 private:
#ifdef F_SETNOSIGPIPE
  const int silenced_;
#else
  const bool ignored_;
  sigset_t previous_;
#endif
};

}  // namespace anyloop::platform
