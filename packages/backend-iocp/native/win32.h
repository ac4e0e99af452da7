// The system's headers in the order that they need, and what every call needs around it.
#pragma once

// MinGW declares only what the first Windows 10 had, unless it is asked for more. This is version 1703.
#ifndef NTDDI_VERSION
#define NTDDI_VERSION 0x0A000003
#endif

// clang-format off
#include <winsock2.h>
#include <ws2tcpip.h>
#include <mswsock.h>
#include <mstcpip.h>
#include <windows.h>
#include <winternl.h>
// clang-format on

#include <cstdint>

namespace anyloop {

// Calls give a count or a handle, or the negated Win32 error. Winsock's errors are Win32 errors too.
inline int32_t Failure(DWORD error) { return -static_cast<int32_t>(error); }
inline int32_t LastFailure() { return Failure(GetLastError()); }
inline int32_t StatusFailure(NTSTATUS status) { return Failure(RtlNtStatusToDosError(status)); }
inline int32_t Checked(int winsock_result) { return winsock_result == SOCKET_ERROR ? LastFailure() : winsock_result; }

// A packet will bring the result.
constexpr int32_t kPending = -ERROR_IO_PENDING;

// Only 32 bits of a kernel handle are significant, also in a 64-bit process.
inline int32_t NumberOf(HANDLE handle) { return static_cast<int32_t>(reinterpret_cast<intptr_t>(handle)); }
inline HANDLE AsHandle(SOCKET socket) { return reinterpret_cast<HANDLE>(socket); }
inline SOCKET AsSocket(int32_t number) { return static_cast<SOCKET>(number); }

// The input or the output of `Control`: one value, or none.
struct Operand {
  Operand() = default;
  template <typename T>
  Operand(T* value) : data(value), size(sizeof *value) {}

  void* data = nullptr;
  DWORD size = 0;
};

// A synchronous `WSAIoctl`.
inline int32_t Control(SOCKET socket, DWORD code, Operand input, Operand output = {}) {
  DWORD size;
  return Checked(WSAIoctl(socket, code, input.data, input.size, output.data, output.size, &size, nullptr, nullptr));
}

}  // namespace anyloop
