#include "resource.h"

#include <mutex>
#include <unordered_set>

namespace anyloop {
namespace {

// Were a loop to adopt and close another's socket, that one would go on to start operations on whatever got the number
// next, and their packets would reach a port that does not know them.
struct Owned {
  std::mutex mutex;
  std::unordered_set<HANDLE> handles;
} owned;

// The provider's XP1 flags, or none if it does not say.
DWORD ServicesOf(SOCKET socket) {
  WSAPROTOCOL_INFOW provider;
  int size = sizeof provider;
  const int result = getsockopt(socket, SOL_SOCKET, SO_PROTOCOL_INFOW, reinterpret_cast<char*>(&provider), &size);
  return result == 0 ? provider.dwServiceFlags1 : 0;
}

void CloseSocket(SOCKET socket) {
  if (closesocket(socket) == 0 || GetLastError() != WSAEWOULDBLOCK) return;
  // A non-blocking socket on which the user has set a linger time stays open.
  const linger in_background{};
  setsockopt(socket, SOL_SOCKET, SO_LINGER, reinterpret_cast<const char*>(&in_background), sizeof in_background);
  closesocket(socket);
}

}  // namespace

Resource::Resource(HANDLE handle, Kind kind) : handle_(handle), kind_(kind), kernel_handle_(handle) {
  std::lock_guard lock(owned.mutex);
  owned.handles.insert(handle);
}

Resource::~Resource() {
  {
    std::lock_guard lock(owned.mutex);
    owned.handles.erase(handle_);
  }
  if (kind_ == Kind::kSocket) {
    CloseSocket(socket());
  } else {
    CloseHandle(handle_);
  }
}

bool Resource::IsOwned(HANDLE handle) {
  std::lock_guard lock(owned.mutex);
  return owned.handles.count(handle) > 0;
}

int32_t Resource::Associate(HANDLE port) {
  if (associated_ || kind_ == Kind::kInherited) return 0;
  const DWORD services = kind_ == Kind::kSocket ? ServicesOf(socket()) : 0;
  // A read that cuts a message short fails at once and yet queues a packet, which nobody would be waiting for.
  if (services & XP1_MESSAGE_ORIENTED) return Failure(ERROR_NOT_SUPPORTED);
  if (CreateIoCompletionPort(handle_, port, 0, 0) == nullptr) return LastFailure();
  associated_ = true;
  if (kind_ != Kind::kSocket || (services & XP1_IFS_HANDLES)) {
    constexpr UCHAR kModes = FILE_SKIP_COMPLETION_PORT_ON_SUCCESS | FILE_SKIP_SET_EVENT_ON_HANDLE;
    skips_on_success_ = SetFileCompletionNotificationModes(handle_, kModes) != FALSE;
  } else if (const int32_t base = BaseSocket(NumberOf(handle_)); base >= 0) {
    kernel_handle_ = AsHandle(AsSocket(base));
  }
  return 0;
}

int32_t BaseSocket(int32_t socket) {
  for (SOCKET layer = AsSocket(socket), below = INVALID_SOCKET;; layer = below) {
    const int32_t result = Control(layer, SIO_BASE_HANDLE, {}, &below);
    if (result == 0) return static_cast<int32_t>(below);
    // Some providers refuse that question, though they must not, and still name the next layer down.
    if (Control(layer, SIO_BSP_HANDLE_POLL, {}, &below) < 0 || below == layer) return result;
  }
}

}  // namespace anyloop
