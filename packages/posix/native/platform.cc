#include "platform.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cerrno>
#include <ctime>

namespace anyloop::platform {

constexpr int kCreationFlags = SOCK_NONBLOCK | SOCK_CLOEXEC;

int Socket(int family, int type) { return socket(family, type | kCreationFlags, 0); }
int SocketPair(int fds[2]) { return socketpair(AF_UNIX, SOCK_STREAM | kCreationFlags, 0, fds); }
int Accept(int listener, sockaddr* peer, socklen_t* length) { return accept4(listener, peer, length, kCreationFlags); }
ssize_t ReceiveMessage(int fd, msghdr* message) { return recvmsg(fd, message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC); }

const int kSendFlags = MSG_DONTWAIT | MSG_NOSIGNAL;
const int kKeepAliveIdleOption = TCP_KEEPIDLE;
const int kBalancingReusePortOption = SO_REUSEPORT;

int Unacknowledged(int fd) {
  int bytes;
  return ioctl(fd, TIOCOUTQ, &bytes) < 0 ? -1 : bytes;
}

int PeerCredentials(int fd, double values[3]) {
  ucred peer;
  socklen_t length = sizeof peer;
  if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &length) < 0) return -1;
  values[0] = peer.uid;
  values[1] = peer.gid;
  values[2] = peer.pid;
  return 0;
}

int TcpInfo(int fd, double values[4]) {
  tcp_info info{};
  socklen_t length = sizeof info;
  if (getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &length) < 0) return -1;
  values[0] = info.tcpi_rtt / 1000.0;
  values[1] = info.tcpi_rttvar / 1000.0;
  values[2] = info.tcpi_total_retrans;
  values[3] = static_cast<double>(info.tcpi_snd_cwnd) * info.tcpi_snd_mss;
  return 0;
}

static sigset_t OnlySigpipe() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGPIPE);
  return signals;
}

SigpipeGuard::SigpipeGuard(int) {
  const sigset_t sigpipe = OnlySigpipe();
  pthread_sigmask(SIG_BLOCK, &sigpipe, &previous_);
}

SigpipeGuard::~SigpipeGuard() {
  if (sigismember(&previous_, SIGPIPE)) return;
  // A call that moved some bytes before the pipe broke raises the signal too, so errno cannot tell.
  const sigset_t sigpipe = OnlySigpipe();
  const timespec at_once{};
  sigtimedwait(&sigpipe, nullptr, &at_once);
  pthread_sigmask(SIG_SETMASK, &previous_, nullptr);
}

}  // namespace anyloop::platform
