// The calls that Unix systems spell differently. Each returns as the system call does: -1 and errno on failure.
#pragma once

#include <signal.h>
#include <sys/socket.h>

#include <cstdint>

namespace anyloop::platform {

// New descriptors are non-blocking and close on exec, and sending on them with `kSendFlags` raises no SIGPIPE.
int Socket(int family, int type);
int SocketPair(int fds[2]);
int Accept(int listener, sockaddr* peer, socklen_t* length);

// As recvmsg, with the descriptors that arrive set to close on exec.
ssize_t ReceiveMessage(int fd, msghdr* message);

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
  [[maybe_unused]] sigset_t previous_;
};

}  // namespace anyloop::platform
