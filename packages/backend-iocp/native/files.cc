// The handles behind node:fs descriptors, and overlapped reads of files.
#include "anyloop/host.h"
#include "exports.h"
#include "port.h"

namespace anyloop {
namespace {

// Descriptors belong to the host's own C runtime, so only the host can translate them. Gives a handle of our own.
int32_t DuplicateDescriptor(CompletionPort* port, int32_t fd) {
  static const auto handle_of = reinterpret_cast<HANDLE (*)(int)>(HostFunction("uv_get_osfhandle"));
  if (handle_of == nullptr) return Failure(ERROR_NOT_SUPPORTED);
  const HANDLE process = GetCurrentProcess();
  HANDLE handle = handle_of(fd);
  // The runtime's two ways of saying "none" are, to the kernel, this process and this thread.
  if (NumberOf(handle) <= 0) return Failure(ERROR_INVALID_HANDLE);
  // A socket passes for a pipe, but only Winsock may duplicate or close it.
  int type, size = sizeof type;
  if (getsockopt(reinterpret_cast<SOCKET>(handle), SOL_SOCKET, SO_TYPE, reinterpret_cast<char*>(&type), &size) == 0) {
    return Failure(ERROR_NOT_SUPPORTED);
  }
  if (!DuplicateHandle(process, handle, process, &handle, 0, FALSE, DUPLICATE_SAME_ACCESS)) return LastFailure();
  return port->Own(handle, Resource::Kind::kInherited);
}

enum HandleType : int32_t { HANDLE_FILE, HANDLE_SYNCHRONOUS_PIPE, HANDLE_OVERLAPPED_PIPE };

// Only the kernel's own interface tells how a handle was opened, and Microsoft's SDK does not declare the call.
bool IsOverlapped(HANDLE handle) {
  constexpr int kModeInformation = 16;
  constexpr ULONG kSynchronousModes = FILE_SYNCHRONOUS_IO_ALERT | FILE_SYNCHRONOUS_IO_NONALERT;
  using QueryFile = NTSTATUS(NTAPI*)(HANDLE, IO_STATUS_BLOCK*, void*, ULONG, int);
  const auto query = reinterpret_cast<QueryFile>(
      reinterpret_cast<void*>(GetProcAddress(GetModuleHandleW(L"ntdll.dll"), "NtQueryInformationFile")));
  IO_STATUS_BLOCK outcome;
  ULONG mode = 0;
  return query(handle, &outcome, &mode, sizeof mode, kModeInformation) == 0 && (mode & kSynchronousModes) == 0;
}

int32_t TypeOfHandle(CompletionPort* port, int32_t handle) {
  const auto resource = port->Find(handle);
  if (!resource) return Failure(ERROR_INVALID_HANDLE);
  const DWORD type = GetFileType(resource->handle());
  DWORD mode;
  // A console reads keys and writes UTF-16, which makes it no stream of bytes.
  if (type == FILE_TYPE_CHAR && GetConsoleMode(resource->handle(), &mode)) return Failure(ERROR_NOT_SUPPORTED);
  if (type != FILE_TYPE_PIPE) return HANDLE_FILE;
  // A non-blocking pipe cuts writes short, and never waits for data.
  const bool has_mode = GetNamedPipeHandleStateW(resource->handle(), &mode, nullptr, nullptr, nullptr, nullptr, 0);
  if (has_mode && (mode & PIPE_NOWAIT)) return Failure(ERROR_NOT_SUPPORTED);
  return IsOverlapped(resource->handle()) ? HANDLE_OVERLAPPED_PIPE : HANDLE_SYNCHRONOUS_PIPE;
}

int32_t Reopen(Operation& operation) {
  // NTFS reads these on the calling thread, whatever the handle's mode.
  constexpr DWORD kSynchronous = FILE_ATTRIBUTE_COMPRESSED | FILE_ATTRIBUTE_ENCRYPTED;
  const HANDLE original = operation.target->handle();
  FILE_BASIC_INFO about;
  if (GetFileType(original) != FILE_TYPE_DISK ||
      !GetFileInformationByHandleEx(original, FileBasicInfo, &about, sizeof about) ||
      (about.FileAttributes & (kSynchronous | FILE_ATTRIBUTE_DIRECTORY)) != 0) {
    return Failure(ERROR_NOT_SUPPORTED);
  }
  const DWORD sharing = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;
  const HANDLE file = ReOpenFile(original, GENERIC_READ, sharing, FILE_FLAG_OVERLAPPED);
  if (file == INVALID_HANDLE_VALUE) return LastFailure();
  operation.product = std::make_shared<Resource>(file, Resource::Kind::kOverlapped);
  return 0;
}

// Completes with a handle for overlapped reads of the same file, if such reads would not block.
int32_t StartReopen(CompletionPort* port, int32_t id, int32_t file) {
  const auto issue = [&](Operation& operation) {
    operation.conclude = [](CompletionPort& owner, Operation& self, int32_t) { return owner.Own(self.product); };
    return port->StartOnThread(operation, Reopen);
  };
  return port->Start(id, file, issue, Inherited::kAccepted);
}

// Its output is the bytes.
int32_t StartFileRead(CompletionPort* port, int32_t id, int32_t file, int32_t length, int64_t position) {
  if (length < 0 || position < 0) return Failure(ERROR_INVALID_PARAMETER);
  return port->Start(id, file, [&](Operation& operation) {
    operation.buffer.resize(length);
    operation.has_output = true;
    operation.conclude = [](CompletionPort&, Operation& self, int32_t count) {
      return self.buffer.resize(count), count;
    };
    operation.Offset = static_cast<DWORD>(position);
    operation.OffsetHigh = static_cast<DWORD>(position >> 32);
    return Issued(ReadFile(operation.target->handle(), operation.buffer.data(), length, nullptr, &operation),
                  operation);
  });
}

}  // namespace

void ExportFiles(Napi::Object exports) {
  Export<DuplicateDescriptor>(exports, "duplicateDescriptor");
  Export<TypeOfHandle>(exports, "typeOfHandle");
  Export<StartReopen>(exports, "startReopen");
  Export<StartFileRead>(exports, "startFileRead");
  ANYLOOP_EXPORT_CONSTANT(exports, HANDLE_SYNCHRONOUS_PIPE);
  ANYLOOP_EXPORT_CONSTANT(exports, HANDLE_OVERLAPPED_PIPE);
}

}  // namespace anyloop
