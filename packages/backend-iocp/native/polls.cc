// Readiness from AFD, the driver under Winsock, through the request that `select` itself makes. Microsoft does not
// document it; libuv, mio and wepoll rely on the same numbers and layout.
#include <limits>

#include "exports.h"
#include "port.h"

namespace anyloop {
namespace {

constexpr DWORD kPollRequest = 0x12024;

enum : ULONG {
  AFD_POLL_RECEIVE = 0x1,
  AFD_POLL_SEND = 0x4,
  AFD_POLL_DISCONNECT = 0x8,
  AFD_POLL_ABORT = 0x10,
  AFD_POLL_LOCAL_CLOSE = 0x20,
  AFD_POLL_ACCEPT = 0x80,
  AFD_POLL_CONNECT_FAIL = 0x100,
};

// The request and its answer, for one socket.
struct Poll {
  int64_t timeout;
  ULONG socket_count;
  ULONG exclusive;
  HANDLE socket;
  ULONG events;
  NTSTATUS status;
};

// Opened like this, the driver gives a handle that is no socket, and that can poll any socket without owning its port.
int32_t OpenPollDevice(CompletionPort* port) {
  wchar_t path[] = L"\\Device\\Afd\\Anyloop";
  UNICODE_STRING name{sizeof path - sizeof *path, sizeof path, path};
  OBJECT_ATTRIBUTES attributes{};
  attributes.Length = sizeof attributes;
  attributes.ObjectName = &name;
  IO_STATUS_BLOCK outcome;
  HANDLE device;
  const NTSTATUS status = NtCreateFile(&device, SYNCHRONIZE, &attributes, &outcome, nullptr, 0,
                                       FILE_SHARE_READ | FILE_SHARE_WRITE, FILE_OPEN, 0, nullptr, 0);
  return status < 0 ? StatusFailure(status) : port->Own(device, Resource::Kind::kOverlapped);
}

int32_t ConcludePoll(CompletionPort&, Operation& operation, int32_t) {
  const auto& poll = *reinterpret_cast<const Poll*>(operation.buffer.data());
  return poll.socket_count == 0 ? 0 : static_cast<int32_t>(poll.events);
}

// Completes with those of `events` that hold.
int32_t StartPoll(CompletionPort* port, int32_t id, int32_t device, int32_t socket, int32_t events) {
  const int32_t base_socket = BaseSocket(socket);
  if (base_socket < 0) return base_socket;
  return port->Start(id, device, [&](Operation& operation) {
    operation.buffer.resize(sizeof(Poll));
    operation.conclude = ConcludePoll;
    auto* poll = new (operation.buffer.data()) Poll{
        std::numeric_limits<int64_t>::max(), 1, FALSE, AsHandle(AsSocket(base_socket)), static_cast<ULONG>(events), 0};
    // An OVERLAPPED begins with an IO_STATUS_BLOCK, and the context is what the packet will carry.
    OVERLAPPED* overlapped = &operation;
    const NTSTATUS status = NtDeviceIoControlFile(operation.target->handle(), nullptr, nullptr, overlapped,
                                                  reinterpret_cast<IO_STATUS_BLOCK*>(overlapped), kPollRequest, poll,
                                                  sizeof *poll, poll, sizeof *poll);
    if (status == static_cast<NTSTATUS>(STATUS_PENDING)) return kPending;
    return status < 0 ? StatusFailure(status) : 0;
  });
}

}  // namespace

void ExportPolls(Napi::Object exports) {
  Export<OpenPollDevice>(exports, "openPollDevice");
  Export<StartPoll>(exports, "startPoll");
  ANYLOOP_EXPORT_CONSTANT(exports, AFD_POLL_RECEIVE);
  ANYLOOP_EXPORT_CONSTANT(exports, AFD_POLL_SEND);
  ANYLOOP_EXPORT_CONSTANT(exports, AFD_POLL_DISCONNECT);
  ANYLOOP_EXPORT_CONSTANT(exports, AFD_POLL_ABORT);
  ANYLOOP_EXPORT_CONSTANT(exports, AFD_POLL_LOCAL_CLOSE);
  ANYLOOP_EXPORT_CONSTANT(exports, AFD_POLL_ACCEPT);
  ANYLOOP_EXPORT_CONSTANT(exports, AFD_POLL_CONNECT_FAIL);
}

}  // namespace anyloop
