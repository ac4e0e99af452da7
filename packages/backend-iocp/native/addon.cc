#include "exports.h"
#include "win32.h"

namespace anyloop {
namespace {

Napi::Object Init(Napi::Env, Napi::Object exports) {
  // Node starts Winsock only when it first needs a socket itself. If this fails, so does every socket call.
  WSADATA winsock;
  static_cast<void>(WSAStartup(MAKEWORD(2, 2), &winsock));
  // The host unloads an addon with the last worker that used it, when a pool thread may still be leaving its code.
  HMODULE self;
  GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_PIN | GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS,
                     reinterpret_cast<LPCWSTR>(&Init), &self);

  ExportPort(exports);
  ExportAddresses(exports);
  ExportSockets(exports);
  ExportOverlappedSockets(exports);
  ExportPolls(exports);
  ExportPipes(exports);
  ExportFiles(exports);
  return exports;
}

}  // namespace

NODE_API_MODULE(iocp, Init)

}  // namespace anyloop
