// What every Unix addon needs around a system call.
#pragma once

#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <utility>

namespace anyloop {

// A call's result, or -errno.
inline int32_t Checked(ssize_t result) { return result < 0 ? -errno : static_cast<int32_t>(result); }

// The same, for a call that a signal may interrupt before it has done anything.
template <typename Call>
int32_t Uninterrupted(Call call) {
  int32_t result;
  do {
    result = Checked(call());
  } while (result == -EINTR);
  return result;
}

class UniqueFd {
 public:
  explicit UniqueFd(int fd = -1) : fd_(fd) {}
  UniqueFd(UniqueFd&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  UniqueFd& operator=(UniqueFd&& other) noexcept { return std::swap(fd_, other.fd_), *this; }
  ~UniqueFd() {
    if (fd_ >= 0) close(fd_);
  }

  int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }

 private:
  int fd_;
};

}  // namespace anyloop
