// Preloaded into a Linux process, this makes a few calls fail as those of FreeBSD 15 do. Each rule names the kernel
// function that it comes from. An epoll set stands for a kqueue.
#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

static int fail(int code) {
  errno = code;
  return -1;
}

static int is_queue(int fd) {
  char path[32], target[32] = "";
  snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
  return readlink(path, target, sizeof target - 1) > 0 && strcmp(target, "anon_inode:[eventpoll]") == 0;
}

// kern_ioctl: a kqueue has no ioctls, and stays blocking.
int ioctl(int fd, unsigned long request, ...) {
  va_list rest;
  va_start(rest, request);
  const long argument = va_arg(rest, long);
  va_end(rest);
  return request == FIONBIO && is_queue(fd) ? fail(ENOTTY) : syscall(SYS_ioctl, fd, request, argument);
}

// kern_fcntl: changing O_NONBLOCK makes the same ioctl.
int fcntl(int fd, int command, ...) {
  va_list rest;
  va_start(rest, command);
  const long argument = va_arg(rest, long);
  va_end(rest);
  const int stops_blocking = command == F_SETFL && (argument & O_NONBLOCK);
  return stops_blocking && is_queue(fd) ? fail(ENOTTY) : syscall(SYS_fcntl, fd, command, argument);
}
int fcntl64(int fd, int command, ...) __attribute__((alias("fcntl")));

// in_pcbconnect: net.inet.ip.connect_inaddr_wild is off.
int connect(int fd, const struct sockaddr* address, socklen_t length) {
  const struct sockaddr_in* ipv4 = (const struct sockaddr_in*)address;
  if (ipv4->sin_family == AF_INET && ipv4->sin_addr.s_addr == INADDR_ANY) return fail(ENETUNREACH);
  return syscall(SYS_connect, fd, ipv4, length);
}

// sbsetopt: a buffer cannot be larger than kern.ipc.maxsockbuf.
int setsockopt(int fd, int level, int name, const void* value, socklen_t length) {
  const int is_size = level == SOL_SOCKET && (name == SO_SNDBUF || name == SO_RCVBUF);
  if (is_size && *(const int*)value > 2 * 1024 * 1024) return fail(ENOBUFS);
  return syscall(SYS_setsockopt, fd, level, name, value, length);
}
