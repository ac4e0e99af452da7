// Linux, macOS (11 on) and FreeBSD (13 on) each have their branch. Any other Unix gets what POSIX has, and ENOTSUP for
// the rest.
#include "platform.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <sys/ioctl.h>
#include <sys/un.h>
#include <unistd.h>

#ifdef __FreeBSD__
#include <sys/ucred.h>
#endif

#include <cerrno>
#include <cstring>
#include <ctime>

namespace anyloop::platform {
namespace {

template <typename Value>
[[maybe_unused]] int ReadOption(int fd, int level, int name, Value& value) {
  socklen_t length = sizeof value;
  return getsockopt(fd, level, name, &value, &length);
}

[[maybe_unused]] int Unsupported() {
  errno = ENOTSUP;
  return -1;
}

}  // namespace

#ifndef __APPLE__

constexpr int kCreationFlags = SOCK_NONBLOCK | SOCK_CLOEXEC;

int Socket(int family, int type) { return socket(family, type | kCreationFlags, 0); }
int SocketPair(int fds[2]) { return socketpair(AF_UNIX, SOCK_STREAM | kCreationFlags, 0, fds); }
int Accept(int listener, sockaddr* peer, socklen_t* length) { return accept4(listener, peer, length, kCreationFlags); }

#else

// macOS needs a second step. A child that another thread spawns in between is covered by libuv's use of
// POSIX_SPAWN_CLOEXEC_DEFAULT.
static int Prepared(int fd) {
  if (fd < 0) return fd;
  fcntl(fd, F_SETFD, FD_CLOEXEC);
  fcntl(fd, F_SETFL, O_NONBLOCK);
  return fd;
}

int Socket(int family, int type) { return Prepared(socket(family, type, 0)); }

int SocketPair(int fds[2]) {
  if (socketpair(AF_UNIX, SOCK_STREAM, 0, fds) < 0) return -1;
  Prepared(fds[0]);
  Prepared(fds[1]);
  return 0;
}

int Accept(int listener, sockaddr* peer, socklen_t* length) {
  // A connection that was reset while it waited comes with no address, and must not seem to have the previous one's.
  if (*length > 0) std::memset(peer, 0, *length);
  const int fd = Prepared(accept(listener, peer, length));
  // A connection inherits its listener's SO_KEEPALIVE, but not the idle time.
  int probing, idle;
  if (fd >= 0 && ReadOption(listener, SOL_SOCKET, SO_KEEPALIVE, probing) == 0 && probing &&
      ReadOption(listener, IPPROTO_TCP, TCP_KEEPALIVE, idle) == 0) {
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPALIVE, &idle, sizeof idle);
  }
  return fd;
}

#endif

ssize_t ReceiveMessage(int fd, msghdr* message) {
#ifdef MSG_CMSG_CLOEXEC
  return recvmsg(fd, message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
#else
  const ssize_t result = recvmsg(fd, message, MSG_DONTWAIT);
  if (result >= 0) ForEachDescriptor(*message, [](int arrived) { fcntl(arrived, F_SETFD, FD_CLOEXEC); });
  return result;
#endif
}

// Unlike SO_NOSIGPIPE, the flag also covers adopted sockets, and accepted ones that a reset has closed to setsockopt.
const int kSendFlags = MSG_DONTWAIT | MSG_NOSIGNAL;

#if defined(__APPLE__)
const int kKeepAliveIdleOption = TCP_KEEPALIVE;
#elif defined(TCP_KEEPIDLE)
const int kKeepAliveIdleOption = TCP_KEEPIDLE;
#else
const int kKeepAliveIdleOption = -1;
#endif

// On the BSDs and macOS, plain SO_REUSEPORT gives every connection to one of the listeners.
#if defined(__linux__)
const int kBalancingReusePortOption = SO_REUSEPORT;
#elif defined(SO_REUSEPORT_LB)
const int kBalancingReusePortOption = SO_REUSEPORT_LB;
#else
const int kBalancingReusePortOption = -1;
#endif

int Unacknowledged([[maybe_unused]] int fd) {
  int bytes = 0;
#if defined(__linux__)
  const int result = ioctl(fd, TIOCOUTQ, &bytes);
#elif defined(SO_NWRITE)
  const int result = ReadOption(fd, SOL_SOCKET, SO_NWRITE, bytes);
#elif defined(FIONWRITE)
  const int result = ioctl(fd, FIONWRITE, &bytes);
#else
  const int result = Unsupported();
#endif
  return result < 0 ? -1 : bytes;
}

int PeerCredentials([[maybe_unused]] int fd, [[maybe_unused]] double values[3]) {
  [[maybe_unused]] const auto report = [values](double uid, double gid, double pid) {
    values[0] = uid;
    values[1] = gid;
    values[2] = pid;
    return 0;
  };
#if defined(__linux__)
  ucred peer{};
  return ReadOption(fd, SOL_SOCKET, SO_PEERCRED, peer) < 0 ? -1 : report(peer.uid, peer.gid, peer.pid);
#elif defined(__APPLE__)
  uid_t uid;
  gid_t gid;
  pid_t pid;
  if (getpeereid(fd, &uid, &gid) < 0) return -1;
  // The process is known only while it is connected.
  return report(uid, gid, ReadOption(fd, SOL_LOCAL, LOCAL_PEERPID, pid) < 0 ? -1 : pid);
#elif defined(__FreeBSD__)
  xucred peer{};
  return ReadOption(fd, SOL_LOCAL, LOCAL_PEERCRED, peer) < 0 ? -1 : report(peer.cr_uid, peer.cr_gid, peer.cr_pid);
#else
  return Unsupported();
#endif
}

int TcpInfo([[maybe_unused]] int fd, [[maybe_unused]] double values[4]) {
  [[maybe_unused]] const auto report = [values](double rtt, double deviation, double sent_again, double window) {
    values[0] = rtt;
    values[1] = deviation;
    values[2] = sent_again;
    values[3] = window;
    return 0;
  };
#if defined(__linux__)
  tcp_info info{};
  if (ReadOption(fd, IPPROTO_TCP, TCP_INFO, info) < 0) return -1;
  const double window = static_cast<double>(info.tcpi_snd_cwnd) * info.tcpi_snd_mss;
  return report(info.tcpi_rtt / 1000.0, info.tcpi_rttvar / 1000.0, info.tcpi_total_retrans, window);
#elif defined(__APPLE__)
  tcp_connection_info info{};
  if (ReadOption(fd, IPPROTO_TCP, TCP_CONNECTION_INFO, info) < 0) return -1;
  return report(info.tcpi_srtt, info.tcpi_rttvar, info.tcpi_txretransmitpackets, info.tcpi_snd_cwnd);
#elif defined(__FreeBSD__)
  tcp_info info{};
  if (ReadOption(fd, IPPROTO_TCP, TCP_INFO, info) < 0) return -1;
  return report(info.tcpi_rtt / 1000.0, info.tcpi_rttvar / 1000.0, info.tcpi_snd_rexmitpack, info.tcpi_snd_cwnd);
#else
  return Unsupported();
#endif
}

#ifdef F_SETNOSIGPIPE

// macOS sends SIGPIPE to the whole process, so blocking it on this thread would not do. The descriptor's own switch,
// which on a socket is SO_NOSIGPIPE, is shared with other processes, and is put back.
SigpipeGuard::SigpipeGuard(int fd) : silenced_(fcntl(fd, F_GETNOSIGPIPE) == 0 ? fd : -1) {
  if (silenced_ >= 0) fcntl(silenced_, F_SETNOSIGPIPE, 1);
}

SigpipeGuard::~SigpipeGuard() {
  if (silenced_ >= 0) fcntl(silenced_, F_SETNOSIGPIPE, 0);
}

#else

static sigset_t OnlySigpipe() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGPIPE);
  return signals;
}

// Node ignores the signal until a program listens for it, and asking takes one system call where blocking takes three.
static bool IgnoresSigpipe() {
  struct sigaction action;
  return sigaction(SIGPIPE, nullptr, &action) == 0 && action.sa_handler == SIG_IGN;
}

SigpipeGuard::SigpipeGuard(int) : ignored_(IgnoresSigpipe()) {
  const sigset_t sigpipe = OnlySigpipe();
  if (!ignored_) pthread_sigmask(SIG_BLOCK, &sigpipe, &previous_);
}

SigpipeGuard::~SigpipeGuard() {
  if (ignored_ || sigismember(&previous_, SIGPIPE)) return;
  // A call that moved some bytes before the pipe broke raises the signal too, so errno cannot tell.
  const sigset_t sigpipe = OnlySigpipe();
  const timespec at_once{};
  sigtimedwait(&sigpipe, nullptr, &at_once);
  pthread_sigmask(SIG_SETMASK, &previous_, nullptr);
}

#endif

}  // namespace anyloop::platform
