// Preloaded into a Linux process, this gives its sockets the rules of Darwin's. Each rule names the function of
// xnu-11417 that it comes from; all are in bsd/kern or bsd/netinet. It is an imitation of those rules and no more:
// the network stack, its timing and the numbers of the errors are still Linux's.
#include <fcntl.h>
#include <linux/sockios.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <algorithm>
#include <atomic>
#include <cstdarg>
#include <cstddef>
#include <cstring>
#include <vector>

#include "include/darwin_only.h"
#include "kernel.h"

using namespace kernel;

namespace {

// What Linux does not keep for us, by descriptor.
struct State {
  std::atomic<bool> no_sigpipe, dropped_descriptors;
};
State& StateOf(int fd) {
  static State states[1 << 16];
  return states[fd & 0xffff];
}

int Fail(int code) {
  errno = code;
  return -1;
}

// The buffer sizes that a socket starts with: udp_sendspace, unpdg_sendspace and unpst_sendspace. Linux doubles what
// it is given, which for a stream makes up for the overhead that it counts.
int WithDefaultBuffer(int fd) {
  if (fd >= 0 && IsDatagram(fd)) Set(fd, SOL_SOCKET, SO_SNDBUF, (IsUnix(fd) ? 2048 : 9216) / 2);
  if (fd >= 0 && IsStream(fd) && IsUnix(fd)) Set(fd, SOL_SOCKET, SO_SNDBUF, 8192);
  return fd;
}

// Gives 0, or the error with which macOS refuses a path: sun_path has 104 bytes, and there are no abstract names.
int PathError(const sockaddr* address, socklen_t length) {
  if (address == nullptr || address->sa_family != AF_UNIX || length <= offsetof(sockaddr_un, sun_path)) return 0;
  const char* path = reinterpret_cast<const sockaddr_un*>(address)->sun_path;
  const size_t path_length = strnlen(path, length - offsetof(sockaddr_un, sun_path));
  return path_length == 0 ? ENOENT : path_length > 103 ? ENAMETOOLONG : 0;
}

// Takes a stream's pending error, as Darwin would name it.
int TakeError(int fd) {
  const int error = Option(fd, SO_ERROR);
  // unp_disconnect: a Unix peer that closes sets no error, even over unread input.
  if (IsUnix(fd)) return 0;
  // tcp_input: a reset is ECONNRESET after the peer's FIN too, where Linux says EPIPE.
  return error == EPIPE ? ECONNRESET : error;
}

bool NamesIpv4Source(const msghdr* message) {
  const cmsghdr* part = CMSG_FIRSTHDR(message);
  return part != nullptr && part->cmsg_level == IPPROTO_IP && part->cmsg_type == IP_PKTINFO;
}

ssize_t SendDatagram(int fd, const msghdr* message, int flags) {
  size_t length = 0;
  for (size_t part = 0; part < message->msg_iovlen; part++) length += message->msg_iov[part].iov_len;
  // sosendcheck: a datagram must fit in the send buffer.
  if (length > static_cast<size_t>(Option(fd, SO_SNDBUF))) return Fail(EMSGSIZE);
  // udp_output and uipc_send: a connected socket takes no address.
  if (message->msg_name != nullptr && HasPeer(fd)) return Fail(EISCONN);
  if (const int error = PathError(static_cast<sockaddr*>(message->msg_name), message->msg_namelen)) return Fail(error);

  const ssize_t result = syscall(SYS_sendmsg, fd, message, flags);
  // udp_output: a send that names its source address leaves the socket disconnected.
  if (result >= 0 && NamesIpv4Source(message) && HasPeer(fd)) {
    const sockaddr nobody{AF_UNSPEC, {}};
    syscall(SYS_connect, fd, &nobody, sizeof nobody);
  }
  if (result >= 0 || !IsUnix(fd)) return result;
  // sbappendaddr: a receiver without room is a failure, and no reason to wait.
  if (errno == EAGAIN) return Fail(ENOBUFS);
  // unp_detach: a receiver that closes resets and disconnects the sockets that were connected to it.
  if (message->msg_name == nullptr && errno == ECONNREFUSED) return Fail(ECONNRESET);
  return errno == ENOTCONN ? Fail(EDESTADDRREQ) : result;
}

ssize_t SendStream(int fd, const msghdr* message, int flags) {
  // sosendcheck: SS_CANTSENDMORE is tested before so_error, which stays pending.
  if (IsShutBothWays(fd)) {
    if (!(flags & MSG_NOSIGNAL)) kill(getpid(), SIGPIPE);
    return Fail(EPIPE);
  }
  const ssize_t result = syscall(SYS_sendmsg, fd, message, flags);
  if (result >= 0 || !IsUnix(fd)) return result;
  // sosendcheck: control data must fit in sb_hiwat, which uipc_send lowers by what the peer has not read.
  if (errno == EAGAIN && message->msg_controllen > 0) return Fail(EMSGSIZE);
  return errno == ECONNRESET ? Fail(EPIPE) : result;
}

struct Control {
  alignas(cmsghdr) char bytes[4096];
};

// Whether the next message on a Unix socket brings more descriptors than the process has room for.
bool OverflowsTable(int fd) {
  Control control;
  char byte;
  iovec part{&byte, 1};
  msghdr message{nullptr, 0, &part, 1, &control, sizeof control, 0};
  if (syscall(SYS_recvmsg, fd, &message, MSG_PEEK | MSG_DONTWAIT) < 0) return false;
  if (cmsghdr* rights = CMSG_FIRSTHDR(&message); rights != nullptr && rights->cmsg_type == SCM_RIGHTS) {
    const int* copies = reinterpret_cast<int*>(CMSG_DATA(rights));
    std::for_each_n(copies, (rights->cmsg_len - CMSG_LEN(0)) / sizeof(int), close);
  }
  return message.msg_flags & MSG_CTRUNC;
}

ssize_t ReceiveUnix(int fd, msghdr* message, int flags) {
  // unp_externalize: descriptors that do not all fit are dropped and the call fails. The bytes wait for the next call.
  const bool dropped = StateOf(fd).dropped_descriptors.exchange(false);
  if (!dropped && OverflowsTable(fd)) {
    StateOf(fd).dropped_descriptors = true;
    return Fail(EMSGSIZE);
  }
  // soreceive_ctl: descriptors are opened in the process whether or not the caller has room to be told of them.
  Control control;
  msghdr whole = *message;
  whole.msg_control = &control;
  whole.msg_controllen = dropped ? 0 : sizeof control;
  const ssize_t result = syscall(SYS_recvmsg, fd, &whole, flags);
  if (result < 0) {
    // unp_disconnect: a stream whose peer has closed just ends.
    if (errno != ECONNRESET || !IsStream(fd)) return result;
    return ReceiveUnix(fd, message, flags);
  }
  // copyout_control: what does not fit is cut off, and its header keeps the full length.
  const size_t copied = std::min(whole.msg_controllen, message->msg_controllen);
  if (copied > 0) std::memcpy(message->msg_control, &control, copied);
  message->msg_flags = (whole.msg_flags & ~MSG_CTRUNC) | (copied < whole.msg_controllen ? MSG_CTRUNC : 0);
  message->msg_controllen = copied;
  message->msg_namelen = whole.msg_namelen;
  return result;
}

// Writes with SIGPIPE blocked, and discards the signal if the write raised it.
ssize_t WriteWithoutSigpipe(int fd, const void* data, size_t size) {
  sigset_t sigpipe, previous;
  sigemptyset(&sigpipe);
  sigaddset(&sigpipe, SIGPIPE);
  pthread_sigmask(SIG_BLOCK, &sigpipe, &previous);
  const ssize_t result = syscall(SYS_write, fd, data, size);
  const int error = errno;
  const timespec at_once{};
  sigtimedwait(&sigpipe, nullptr, &at_once);
  pthread_sigmask(SIG_SETMASK, &previous, nullptr);
  return result < 0 ? Fail(error) : result;
}

// A descriptor number that is kept free for DropClient.
const int spare = open("/dev/null", O_RDONLY | O_CLOEXEC);

void DropClient(int listener) {
  close(spare);
  close(syscall(SYS_accept4, listener, nullptr, nullptr, 0));
  open("/dev/null", O_RDONLY | O_CLOEXEC);
}

template <typename Value>
int Answer(void* destination, socklen_t* length, const Value& value) {
  *length = std::min<socklen_t>(*length, sizeof value);
  std::memcpy(destination, &value, *length);
  return 0;
}

}  // namespace

extern "C" {

int socket(int family, int type, int protocol) {
  return WithDefaultBuffer(syscall(SYS_socket, family, type, protocol));
}

int socketpair(int family, int type, int protocol, int ends[2]) {
  if (syscall(SYS_socketpair, family, type, protocol, ends) < 0) return -1;
  std::for_each_n(ends, 2, WithDefaultBuffer);
  return 0;
}

int bind(int fd, const sockaddr* address, socklen_t length) {
  if (const int error = PathError(address, length)) return Fail(error);
  // in_pcbbind: an address must be an interface's own, and of 127.0.0.0/8 the loopback one has only 127.0.0.1.
  if (address->sa_family == AF_INET) {
    const uint32_t host = ntohl(reinterpret_cast<const sockaddr_in*>(address)->sin_addr.s_addr);
    if (host >> 24 == IN_LOOPBACKNET && host != INADDR_LOOPBACK) return Fail(EADDRNOTAVAIL);
  }
  return syscall(SYS_bind, fd, address, length);
}

// solisten: somaxconn is 128.
int listen(int fd, int backlog) { return syscall(SYS_listen, fd, std::min(backlog, 128)); }

int connect(int fd, const sockaddr* address, socklen_t length) {
  if (const int error = PathError(address, length)) return Fail(error);
  const int result = syscall(SYS_connect, fd, address, length);
  // unp_connect: a listener whose backlog is full refuses.
  return result < 0 && errno == EAGAIN && IsUnix(fd) ? Fail(ECONNREFUSED) : result;
}

int accept(int listener, sockaddr* peer, socklen_t* length) {
  const int fd = WithDefaultBuffer(syscall(SYS_accept4, listener, peer, length, 0));
  // accept_nocancel: the client has left the backlog by the time that falloc fails, and is disconnected.
  if (fd < 0 && errno == EMFILE) return DropClient(listener), Fail(EMFILE);
  // tcp_input: a new connection gets its listener's TF_NODELAY, but not its keep-alive times.
  if (fd >= 0 && IsTcp(fd)) {
    Set(fd, IPPROTO_TCP, TCP_KEEPIDLE, 7200);
    Set(fd, IPPROTO_TCP, TCP_KEEPINTVL, 75);
    Set(fd, IPPROTO_TCP, TCP_KEEPCNT, 8);
  }
  return fd;
}

// getpeername: a socket that has ended in both directions has no peer, which a Unix one does when its peer closes.
int getpeername(int fd, sockaddr* peer, socklen_t* length) {
  return IsShutBothWays(fd) ? Fail(EINVAL) : syscall(SYS_getpeername, fd, peer, length);
}

// soshutdown: the socket must still be connected.
int shutdown(int fd, int how) { return IsShutBothWays(fd) ? Fail(ENOTCONN) : syscall(SYS_shutdown, fd, how); }

int setsockopt(int fd, int level, int name, const void* value, socklen_t length) {
  // sosetoptlock: a socket that has ended in both directions takes no options.
  if (IsShutBothWays(fd)) return Fail(EINVAL);
  if (level == IPPROTO_TCP && name == TCP_KEEPALIVE) name = TCP_KEEPIDLE;
  // sbreserve: the size is taken as it is. It is the longest datagram, so here it must not be doubled.
  if (level == SOL_SOCKET && name == SO_SNDBUF && length == sizeof(int) && IsDatagram(fd)) {
    return Set(fd, level, name, *static_cast<const int*>(value) / 2), 0;
  }
  return syscall(SYS_setsockopt, fd, level, name, value, length);
}

int getsockopt(int fd, int level, int name, void* value, socklen_t* length) {
  // The kit reads SO_KEEPALIVE by macOS's numbers.
  if (level == 0xffff && name == 8) level = SOL_SOCKET, name = SO_KEEPALIVE;
  const auto is = [&](int some_level, int some_name) { return level == some_level && name == some_name; };
  // sogetoptlock has no case for it.
  if (is(SOL_SOCKET, SO_ACCEPTCONN)) return Fail(ENOPROTOOPT);
  if (is(SOL_SOCKET, SO_ERROR) && IsStream(fd)) return Answer(value, length, TakeError(fd));
  // tcp_ctloutput: the connection's control block is gone.
  if (level == IPPROTO_TCP && IsTcpGone(fd)) return Fail(ECONNRESET);
  if (is(IPPROTO_TCP, TCP_KEEPALIVE)) name = TCP_KEEPIDLE;

  tcp_info tcp{};
  if (is(SOL_SOCKET, SO_NWRITE)) {
    // sogetoptlock: the bytes in the send buffer. A Unix socket has none, and a FIN, which Linux counts, is no byte.
    int bytes = 0;
    if (Get(fd, IPPROTO_TCP, TCP_INFO, tcp)) ioctl(fd, SIOCOUTQ, &bytes);
    const int state = tcp.tcpi_state;
    const bool counts_fin = state == TCP_FIN_WAIT1 || state == TCP_CLOSING || state == TCP_LAST_ACK;
    return Answer(value, length, std::max(bytes - counts_fin, 0));
  }
  if (is(IPPROTO_TCP, TCP_CONNECTION_INFO)) {
    // tcp_connection_fill_info: times are in whole milliseconds.
    if (!Get(fd, IPPROTO_TCP, TCP_INFO, tcp)) return Fail(EOPNOTSUPP);
    const uint32_t window = tcp.tcpi_snd_cwnd * tcp.tcpi_snd_mss;
    return Answer(value, length,
                  tcp_connection_info{window, tcp.tcpi_rtt / 1000, tcp.tcpi_rttvar / 1000, tcp.tcpi_total_retrans});
  }
  if (is(SOL_LOCAL, LOCAL_PEERPID)) {
    // uipc_ctloutput: the process is known only while it is connected.
    ucred peer{};
    if (IsShutBothWays(fd) || !Get(fd, SOL_SOCKET, SO_PEERCRED, peer)) return Fail(ENOTCONN);
    return Answer(value, length, peer.pid);
  }
  return syscall(SYS_getsockopt, fd, level, name, value, length);
}

ssize_t sendmsg(int fd, const msghdr* message, int flags) {
  // sosendcheck: only the socket's own mode keeps a send from blocking.
  flags &= ~MSG_DONTWAIT;
  return IsDatagram(fd) ? SendDatagram(fd, message, flags) : SendStream(fd, message, flags);
}

// macOS has no such call, but this Node's libuv was built for Linux.
int sendmmsg(int fd, mmsghdr* messages, unsigned count, int flags) {
  for (unsigned index = 0; index < count; index++) {
    const ssize_t length = sendmsg(fd, &messages[index].msg_hdr, flags);
    if (length < 0) return index > 0 ? static_cast<int>(index) : -1;
    messages[index].msg_len = length;
  }
  return count;
}

ssize_t send(int fd, const void* data, size_t size, int flags) {
  iovec part{const_cast<void*>(data), size};
  const msghdr message{nullptr, 0, &part, 1, nullptr, 0, 0};
  return sendmsg(fd, &message, flags);
}

ssize_t write(int fd, const void* data, size_t size) {
  const bool no_sigpipe = StateOf(fd).no_sigpipe;
  if (IsStream(fd)) return send(fd, data, size, no_sigpipe ? MSG_NOSIGNAL : 0);
  return no_sigpipe ? WriteWithoutSigpipe(fd, data, size) : syscall(SYS_write, fd, data, size);
}

ssize_t recvmsg(int fd, msghdr* message, int flags) {
  if (IsUnix(fd)) return ReceiveUnix(fd, message, flags);
  const ssize_t result = syscall(SYS_recvmsg, fd, message, flags);
  // soreceive: a pending error comes before the end of the stream.
  if (result == 0 && IsTcp(fd)) {
    if (const int error = TakeError(fd)) return Fail(error);
  }
  // ip_savecontrol: the type of service comes under the name of the option that asked for it.
  for (cmsghdr* part = result < 0 ? nullptr : CMSG_FIRSTHDR(message); part; part = CMSG_NXTHDR(message, part)) {
    if (part->cmsg_level == IPPROTO_IP && part->cmsg_type == IP_TOS) part->cmsg_type = IP_RECVTOS;
  }
  return result;
}

ssize_t recv(int fd, void* data, size_t size, int flags) {
  iovec part{data, size};
  msghdr message{nullptr, 0, &part, 1, nullptr, 0, 0};
  return recvmsg(fd, &message, flags);
}

ssize_t read(int fd, void* data, size_t size) {
  return IsStream(fd) ? recv(fd, data, size, 0) : syscall(SYS_read, fd, data, size);
}

// uipc_rcvd: a Unix datagram socket that reads wakes only the socket that it is itself connected to. So a sender that
// waits for room is never told. libkqueue waits with epoll, which makes this the place to keep it from being told.
int epoll_ctl(int set, int operation, int fd, epoll_event* event) {
  epoll_event wanted = event != nullptr ? *event : epoll_event{};
  if ((wanted.events & EPOLLOUT) && IsUnix(fd) && IsDatagram(fd) && !(Events(fd) & POLLOUT)) wanted.events &= ~EPOLLOUT;
  return syscall(SYS_epoll_ctl, set, operation, fd, &wanted);
}

// This is no rule of xnu's. Node's libuv waits with this call, and takes a hangup after a short read for the end of the
// stream, which hides a reset. With kqueue it is told of no hangup, and reads on until it meets the error.
int epoll_pwait(int set, epoll_event* events, int capacity, int timeout, const sigset_t* signals) {
  const int count = syscall(SYS_epoll_pwait, set, events, capacity, timeout, signals, _NSIG / 8);
  for (int index = 0; index < count; index++) {
    epoll_event& event = events[index];
    if ((event.events & (EPOLLHUP | EPOLLERR)) && IsTcp(event.data.fd)) event.events = EPOLLIN | EPOLLOUT | EPOLLRDHUP;
  }
  return count;
}

// poll_nocancel is built on kqueue, where a named pipe is readable only while it holds bytes (filt_vnode_common, in
// bsd/vfs). So its end is never reported.
int poll(pollfd* entries, nfds_t count, int timeout) {
  std::vector<pollfd> watched(entries, entries + count);
  for (;;) {
    int ready = Poll(watched.data(), count, timeout);
    const bool woken = ready > 0;
    for (nfds_t index = 0; index < count; index++) {
      pollfd& entry = watched[index];
      struct stat file;
      if (entry.revents == POLLHUP && fstat(entry.fd, &file) == 0 && S_ISFIFO(file.st_mode)) {
        entry = {-1, 0, 0};
        ready--;
      }
      entries[index].revents = entry.revents;
    }
    if (ready != 0 || !woken) return ready;
  }
}

int fcntl(int fd, int command, ...) {
  va_list rest;
  va_start(rest, command);
  const long argument = va_arg(rest, long);
  va_end(rest);
  if (command == F_GETNOSIGPIPE) return StateOf(fd).no_sigpipe;
  if (command == F_SETNOSIGPIPE) return StateOf(fd).no_sigpipe = static_cast<int>(argument), 0;
  // The C library adjusts no command that Node or anyloop gives.
  return syscall(SYS_fcntl, fd, command, argument);
}
int fcntl64(int fd, int command, ...) __attribute__((alias("fcntl")));

int getpeereid(int fd, uid_t* uid, gid_t* gid) {
  ucred peer{};
  if (!IsUnix(fd) || !Get(fd, SOL_SOCKET, SO_PEERCRED, peer)) return Fail(EINVAL);
  *uid = peer.uid;
  *gid = peer.gid;
  return 0;
}

int proc_pidfdinfo(int, int fd, int, void* buffer, int size) {
  const int listening = Option(fd, SO_ACCEPTCONN);
  if (listening < 0) return Fail(ENOTSOCK), 0;
  static_cast<socket_fdinfo*>(buffer)->psi.soi_options = listening ? SO_ACCEPTCONN : 0;
  return size;
}
}
