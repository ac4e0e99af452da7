// Socket operations that complete through the port.
#include "exports.h"
#include "port.h"

namespace anyloop {
namespace {

// `AcceptEx` wants 16 bytes more than the longest address, for each end.
constexpr DWORD kAddressRoom = sizeof(sockaddr_storage) + 16;

// These functions belong to the socket's provider, so they cannot be linked. Sets the last error when it gives null.
template <typename Function>
Function Extension(SOCKET socket, GUID name) {
  Function function = nullptr;
  Control(socket, SIO_GET_EXTENSION_FUNCTION_POINTER, &name, &function);
  return function;
}

// Until it is told, Winsock does not know that the socket is connected, and fails `shutdown` and `getpeername`.
int32_t ConcludeAccept(CompletionPort&, Operation& operation, int32_t) {
  const SOCKET listener = operation.target->socket();
  const auto split = Extension<LPFN_GETACCEPTEXSOCKADDRS>(listener, WSAID_GETACCEPTEXSOCKADDRS);
  if (!split || setsockopt(operation.product->socket(), SOL_SOCKET, SO_UPDATE_ACCEPT_CONTEXT,
                           reinterpret_cast<const char*>(&listener), sizeof listener) != 0) {
    return LastFailure();
  }
  sockaddr *local, *peer;
  int local_length, peer_length;
  split(operation.buffer.data(), 0, kAddressRoom, kAddressRoom, &local, &local_length, &peer, &peer_length);
  const auto* first = reinterpret_cast<const uint8_t*>(peer);
  operation.buffer = std::vector<uint8_t>(first, first + peer_length);
  return 0;
}

int32_t ConcludeConnect(CompletionPort&, Operation& operation, int32_t) {
  return Checked(setsockopt(operation.target->socket(), SOL_SOCKET, SO_UPDATE_CONNECT_CONTEXT, nullptr, 0));
}

// Its output is the peer's address.
int32_t StartAccept(CompletionPort* port, int32_t id, int32_t listener, int32_t socket) {
  return port->Start(id, listener, [&](Operation& operation) {
    operation.product = port->Find(socket);
    if (!operation.product) return Failure(ERROR_INVALID_HANDLE);
    operation.buffer.resize(2 * kAddressRoom);
    operation.has_output = true;
    operation.conclude = ConcludeAccept;
    const auto accept = Extension<LPFN_ACCEPTEX>(operation.target->socket(), WSAID_ACCEPTEX);
    DWORD received;
    return Issued(accept && accept(operation.target->socket(), operation.product->socket(), operation.buffer.data(), 0,
                                   kAddressRoom, kAddressRoom, &received, &operation),
                  operation);
  });
}

// The socket must be bound.
int32_t StartConnect(CompletionPort* port, int32_t id, int32_t socket, Slice address) {
  return port->Start(id, socket, [&](Operation& operation) {
    operation.buffer.assign(address.data, address.data + address.size);
    operation.conclude = ConcludeConnect;
    const auto connect = Extension<LPFN_CONNECTEX>(operation.target->socket(), WSAID_CONNECTEX);
    const auto* to = reinterpret_cast<const sockaddr*>(operation.buffer.data());
    return Issued(connect && connect(operation.target->socket(), to, static_cast<int>(address.size), nullptr, 0,
                                     nullptr, &operation),
                  operation);
  });
}

// Completes when there is something to receive, and takes none of it.
int32_t StartEmptyReceive(CompletionPort* port, int32_t id, int32_t socket) {
  return port->Start(id, socket, [&](Operation& operation) {
    static char nothing;
    WSABUF buffer{0, &nothing};
    DWORD received, flags = 0;
    return Checked(WSARecv(operation.target->socket(), &buffer, 1, &received, &flags, &operation, nullptr));
  });
}

// Sends a copy of the bytes.
int32_t StartSend(CompletionPort* port, int32_t id, int32_t socket, Slice bytes) {
  return port->Start(id, socket, [&](Operation& operation) {
    operation.buffer.assign(bytes.data, bytes.data + bytes.size);
    WSABUF buffer{static_cast<ULONG>(bytes.size), reinterpret_cast<char*>(operation.buffer.data())};
    DWORD sent;
    const int result = WSASend(operation.target->socket(), &buffer, 1, &sent, 0, &operation, nullptr);
    return result == 0 ? static_cast<int32_t>(sent) : LastFailure();
  });
}

}  // namespace

void ExportOverlappedSockets(Napi::Object exports) {
  Export<StartAccept>(exports, "startAccept");
  Export<StartConnect>(exports, "startConnect");
  Export<StartEmptyReceive>(exports, "startEmptyReceive");
  Export<StartSend>(exports, "startSend");
}

}  // namespace anyloop
