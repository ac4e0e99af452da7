// Linux, macOS (11 on) and FreeBSD (13 on) each have their branch. Any other Unix gets what POSIX has, and ENOTSUP for
// the rest.
#include "platform.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>
#include <sys/ioctl.h>
#include <sys/un.h>
#include <unistd.h>

#ifdef __APPLE__
#include <libproc.h>
#endif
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

int IsListening(int fd) {
  int listening = 0;
  return ReadOption(fd, SOL_SOCKET, SO_ACCEPTCONN, listening) < 0 ? -1 : listening != 0;
}

ssize_t Receive(int fd, void* data, size_t size) { return recv(fd, data, size, MSG_DONTWAIT); }

#else

// macOS cannot set these flags as it makes a descriptor. A child that another thread spawns in between still inherits
// nothing, because libuv spawns with POSIX_SPAWN_CLOEXEC_DEFAULT.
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
  return Prepared(accept(listener, peer, length));
}

// macOS has SO_ACCEPTCONN, but getsockopt does not give it.
int IsListening(int fd) {
  socket_fdinfo info{};
  if (proc_pidfdinfo(getpid(), fd, PROC_PIDFDSOCKETINFO, &info, sizeof info) <= 0) return -1;
  return (info.psi.soi_options & SO_ACCEPTCONN) != 0;
}

// A plain recv would leave attached descriptors open with nobody knowing their numbers, so that a local peer could
// fill the process's table.
ssize_t Receive(int fd, void* data, size_t size) {
  alignas(cmsghdr) char control[kRoomForDescriptors];
  iovec part{data, size};
  msghdr message{};
  message.msg_iov = &part;
  message.msg_iovlen = 1;
  message.msg_control = control;
  message.msg_controllen = sizeof control;
  const ssize_t result = ReceiveMessage(fd, &message);
  if (result >= 0) ForEachDescriptor(message, close);
  return result;
}

#endif

ssize_t ReceiveMessage(int fd, msghdr* message) {
#ifdef MSG_CMSG_CLOEXEC
  constexpr int kFlags = MSG_DONTWAIT | MSG_CMSG_CLOEXEC;
#else
  constexpr int kFlags = MSG_DONTWAIT;
#endif
  ssize_t result = recvmsg(fd, message, kFlags);
#ifndef __linux__
  // When the process has no room for the descriptors, the BSDs drop them and fail. The bytes wait for the next call.
  if (result < 0 && (errno == EMSGSIZE || errno == EMFILE)) {
    result = recvmsg(fd, message, kFlags);
    message->msg_flags |= MSG_CTRUNC;
  }
#endif
#ifndef MSG_CMSG_CLOEXEC
  if (result >= 0) ForEachDescriptor(*message, [](int arrived) { fcntl(arrived, F_SETFD, FD_CLOEXEC); });
#endif
  return result;
}

ssize_t WithCauseOfFailure([[maybe_unused]] int fd, ssize_t result) {
#ifndef __linux__
  // Linux fails a write with the connection's pending error, such as ECONNRESET. The BSDs say EPIPE and keep the error.
  if (result < 0 && errno == EPIPE) {
    int pending = 0;
    ReadOption(fd, SOL_SOCKET, SO_ERROR, pending);
    errno = pending != 0 ? pending : EPIPE;
  }
#endif
  return result;
}

ssize_t SendWithDescriptors(int fd, const msghdr* message) {
  const ssize_t result = WithCauseOfFailure(fd, sendmsg(fd, message, kSendFlags));
#ifndef __linux__
  // The BSDs shrink a Unix socket's buffer by what the peer has not read, and then find the descriptors too large for
  // what is left. A socket that polls as writable has 2 KiB of room, which is enough for the most that we send.
  if (result < 0 && errno == EMSGSIZE) errno = EAGAIN;
#endif
  return result;
}

// MSG_NOSIGNAL is better than the SO_NOSIGPIPE option: it also covers adopted sockets, and those that were reset before
// they were accepted, on which macOS refuses to set options.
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
  // FreeBSD empties the send buffer when a connection ends, by a reset too. So 0 then says nothing about delivery.
  pollfd state{fd, POLLIN, 0};
  if (result == 0 && bytes == 0 && poll(&state, 1, 0) == 1 && (state.revents & POLLHUP)) return Unsupported();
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

// macOS sends SIGPIPE to the whole process, so blocking it on this thread would not help. A flag on the descriptor
// turns it off instead. Other processes that have the descriptor share that flag, so it is put back afterwards.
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
