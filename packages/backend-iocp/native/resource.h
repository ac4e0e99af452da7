// A kernel handle that a port owns. Each operation shares the ownership, so the handle stays open, and its number
// taken, for as long as the kernel works on it.
#pragma once

#include "win32.h"

namespace anyloop {

class Resource {
 public:
  enum class Kind {
    kSocket,
    // A pipe, file or device that was opened for overlapped I/O.
    kOverlapped,
    // Someone else opened it, so it may be synchronous or belong to another port. A thread waits for its I/O.
    kInherited,
  };

  Resource(HANDLE handle, Kind kind);
  Resource(const Resource&) = delete;
  Resource& operator=(const Resource&) = delete;
  ~Resource();

  // Whether any port of this process owns the handle.
  static bool IsOwned(HANDLE handle);

  HANDLE handle() const { return handle_; }
  SOCKET socket() const { return reinterpret_cast<SOCKET>(handle_); }
  Kind kind() const { return kind_; }
  // Whether an operation that succeeds at once queues no packet.
  bool skips_on_success() const { return skips_on_success_; }

  // Sends the handle's packets to `port`. Windows allows that once per kernel object, so later calls do nothing.
  int32_t Associate(HANDLE port);
  // Asks for one operation to end early, or with null for all.
  void Cancel(OVERLAPPED* overlapped) const { CancelIoEx(kernel_handle_, overlapped); }

 private:
  const HANDLE handle_;
  const Kind kind_;
  // Differs from `handle_` under a layered Winsock provider that makes up handles of its own.
  HANDLE kernel_handle_;
  bool associated_ = false;
  bool skips_on_success_ = false;
};

// The socket under all layered providers, which is the one that the kernel knows.
int32_t BaseSocket(int32_t socket);

}  // namespace anyloop
