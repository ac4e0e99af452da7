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

// 1 if a socket is listening, and otherwise 0.
int IsListening(int fd);

// A control buffer of this size holds all the descriptors that one message can bring. macOS allows the most, 512
// (UIPC_MAX_CMSG_FD), and opens them in the receiving process even if the buffer has no room to say so.
constexpr size_t kRoomForDescriptors = 512 * sizeof(int) + 128;

// As recv, without blocking. Descriptors that a Unix socket's peer has attached are closed.
ssize_t Receive(int fd, void* data, size_t size);

// As recvmsg, without blocking. The descriptors that arrive close on exec, and MSG_CTRUNC says that some were dropped.
ssize_t ReceiveMessage(int fd, msghdr* message);

// Passes the result of a write to a stream socket through. If that failed because the connection did, errno says why.
ssize_t WithCauseOfFailure(int fd, ssize_t result);

// As sendmsg, for a stream socket and a message that has descriptors.
ssize_t SendWithDescriptors(int fd, const msghdr* message);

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

// The flags for every send. macOS ignores MSG_DONTWAIT when sending, so there the socket itself must be non-blocking.
extern const int kSendFlags;

// Socket options, or -1 where the system has none.
extern const int kKeepAliveIdleOption;
extern const int kBalancingReusePortOption;

// Bytes written to a TCP socket that its peer has not acknowledged. It fails where the system cannot tell.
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
