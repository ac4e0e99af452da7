// Named pipes, and the pipes that a process inherits.
#include <algorithm>
#include <string>

#include "exports.h"
#include "port.h"

namespace anyloop {
namespace {

constexpr DWORD kPipeBuffer = 64 * 1024;

// Names come as UTF-16.
std::wstring Wide(Bytes name) {
  std::wstring wide(name.size / sizeof(wchar_t), L'\0');
  std::copy_n(name.data, wide.size() * sizeof(wchar_t), reinterpret_cast<uint8_t*>(wide.data()));
  return wide;
}

int32_t OwnPipe(CompletionPort* port, HANDLE pipe) {
  return pipe == INVALID_HANDLE_VALUE ? LastFailure() : port->Own(pipe, Resource::Kind::kOverlapped);
}

// Makes a call on a pipe of either mode and waits for it. An impatient caller cancels it rather than wait for a peer.
template <typename Call>
int32_t CallAndWait(HANDLE pipe, bool patient, Call call) {
  const HANDLE event = CreateEventW(nullptr, TRUE, FALSE, nullptr);
  if (event == nullptr) return LastFailure();
  OVERLAPPED overlapped{};
  // With its low bit set, the event keeps the completion away from any port.
  overlapped.hEvent = reinterpret_cast<HANDLE>(reinterpret_cast<uintptr_t>(event) | 1);
  DWORD count = 0;
  BOOL succeeded = call(&count, &overlapped);
  if (!succeeded && GetLastError() == ERROR_IO_PENDING) {
    if (!patient) CancelIoEx(pipe, &overlapped);
    succeeded = GetOverlappedResult(pipe, &overlapped, &count, TRUE);
  }
  // The rest of a message stays in the pipe, and a stream does not care where messages end.
  const int32_t result = succeeded || GetLastError() == ERROR_MORE_DATA ? static_cast<int32_t>(count) : LastFailure();
  CloseHandle(event);
  return result;
}

// The first instance claims the name, and fails if anyone has it already.
int32_t CreatePipeInstance(CompletionPort* port, Bytes name, bool first, bool only) {
  const DWORD open_mode = PIPE_ACCESS_DUPLEX | FILE_FLAG_OVERLAPPED | (first ? FILE_FLAG_FIRST_PIPE_INSTANCE : 0);
  const DWORD pipe_mode = PIPE_TYPE_BYTE | PIPE_READMODE_BYTE | PIPE_WAIT | PIPE_REJECT_REMOTE_CLIENTS;
  const DWORD instances = only ? 1 : PIPE_UNLIMITED_INSTANCES;
  return OwnPipe(port, CreateNamedPipeW(Wide(name).c_str(), open_mode, pipe_mode, instances, kPipeBuffer, kPipeBuffer,
                                        0, nullptr));
}

int32_t OpenPipe(CompletionPort* port, Bytes name) {
  // By default the server could act as this process's user.
  const DWORD flags = FILE_FLAG_OVERLAPPED | SECURITY_SQOS_PRESENT | SECURITY_IDENTIFICATION;
  return OwnPipe(
      port, CreateFileW(Wide(name).c_str(), GENERIC_READ | GENERIC_WRITE, 0, nullptr, OPEN_EXISTING, flags, nullptr));
}

int32_t StartPipeAccept(CompletionPort* port, int32_t id, int32_t pipe) {
  return port->Start(id, pipe, [](Operation& operation) {
    return Issued(ConnectNamedPipe(operation.target->handle(), &operation), operation);
  });
}

// Reads what is there already, which may be nothing.
int32_t ReadPipe(CompletionPort* port, int32_t pipe, Slice bytes) {
  const auto resource = port->Find(pipe);
  if (!resource) return Failure(ERROR_INVALID_HANDLE);
  DWORD available;
  if (!PeekNamedPipe(resource->handle(), nullptr, 0, nullptr, &available, nullptr)) return LastFailure();
  if (available == 0) return Failure(WSAEWOULDBLOCK);
  const DWORD length = std::min(available, static_cast<DWORD>(bytes.size));
  return CallAndWait(resource->handle(), false, [&](DWORD* count, OVERLAPPED* overlapped) {
    return ReadFile(resource->handle(), bytes.data, length, count, overlapped);
  });
}

BOOL ReadNothing(Operation& operation, DWORD* count, OVERLAPPED* overlapped) {
  static char nothing;
  return ReadFile(operation.target->handle(), &nothing, 0, count, overlapped);
}

BOOL WriteBuffer(Operation& operation, DWORD* count, OVERLAPPED* overlapped) {
  const auto length = static_cast<DWORD>(operation.buffer.size());
  return WriteFile(operation.target->handle(), operation.buffer.data(), length, count, overlapped);
}

template <BOOL (*kCall)(Operation&, DWORD*, OVERLAPPED*)>
int32_t Issue(CompletionPort* port, Operation& operation) {
  if (operation.target->kind() != Resource::Kind::kInherited) {
    return Issued(kCall(operation, nullptr, &operation), operation);
  }
  return port->StartOnThread(operation, [](Operation& self) {
    return CallAndWait(self.target->handle(), true,
                       [&](DWORD* count, OVERLAPPED* overlapped) { return kCall(self, count, overlapped); });
  });
}

// Completes when there is something to read, and takes none of it.
int32_t StartEmptyRead(CompletionPort* port, int32_t id, int32_t pipe) {
  const auto issue = [&](Operation& operation) { return Issue<ReadNothing>(port, operation); };
  return port->Start(id, pipe, issue, Inherited::kAccepted);
}

// Writes a copy of the bytes.
int32_t StartWrite(CompletionPort* port, int32_t id, int32_t pipe, Slice bytes) {
  const auto issue = [&](Operation& operation) {
    operation.buffer.assign(bytes.data, bytes.data + bytes.size);
    return Issue<WriteBuffer>(port, operation);
  };
  return port->Start(id, pipe, issue, Inherited::kAccepted);
}

}  // namespace

void ExportPipes(Napi::Object exports) {
  Export<CreatePipeInstance>(exports, "createPipeInstance");
  Export<OpenPipe>(exports, "openPipe");
  Export<StartPipeAccept>(exports, "startPipeAccept");
  Export<ReadPipe>(exports, "readPipe");
  Export<StartEmptyRead>(exports, "startEmptyRead");
  Export<StartWrite>(exports, "startWrite");
  ExportConstant(exports, "PIPE_BUFFER", kPipeBuffer);
}

}  // namespace anyloop
