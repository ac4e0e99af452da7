#pragma once

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>

#include <memory>
#include <vector>

#include "anyloop/bind.h"
#include "anyloop/unix.h"

namespace anyloop {

// The file that binding a Unix socket has made. It is removed with this object, unless another has replaced it.
class SocketFile {
 public:
  explicit SocketFile(const char* path);
  ~SocketFile();

 private:
  // Absolute, since the working directory may change. Empty if the file could not be found.
  char path_[PATH_MAX];
  struct stat made_;
};

// The descriptors that this JavaScript thread has opened or adopted. Those still open when it ends are closed.
class Descriptors : public Object {
 public:
  static Descriptors& Of(napi_env env) { return Objects::Of(env).Only<Descriptors>(); }
  ~Descriptors() override;

  // Takes a new descriptor. A failure passes through.
  int32_t Own(int32_t result);
  bool Owns(int32_t fd) const { return fd >= 0 && static_cast<size_t>(fd) < owned_.size() && owned_[fd]; }
  bool Disown(int32_t fd);
  int32_t Close(int32_t fd);
  // Has closing `fd` remove the socket file that it is bound to.
  void OwnSocketFile(int32_t fd, const char* path);
  void RemoveSocketFiles() { socket_files_.clear(); }

 private:
  // Both by descriptor.
  std::vector<bool> owned_;
  std::vector<std::unique_ptr<SocketFile>> socket_files_;
};

// Never a standard stream's number, and not inherited by children.
inline int DuplicateOf(int fd) { return fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1); }

// O_NONBLOCK belongs to every process that shares a descriptor, so on an adopted one it lasts for one call only.
class NonBlockingScope {
 public:
  explicit NonBlockingScope(int fd) : fd_(fd), flags_(fcntl(fd, F_GETFL)) {
    if (WasBlocking()) fcntl(fd_, F_SETFL, flags_ | O_NONBLOCK);
  }
  ~NonBlockingScope() {
    if (WasBlocking()) fcntl(fd_, F_SETFL, flags_);
  }

 private:
  bool WasBlocking() const { return flags_ >= 0 && !(flags_ & O_NONBLOCK); }

  const int fd_;
  const int flags_;
};

}  // namespace anyloop
