// What node:fs lacks for files: closing one so that no worker's end can cancel it and, on Linux, reading from the page
// cache without waiting for the disk.
#include "anyloop/bind.h"
#include "anyloop/unix.h"
#include "descriptors.h"
#include "exports.h"

#ifdef __linux__
#include <signal.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#endif

namespace anyloop {

namespace {

struct Closing {
  UniqueFd file;
  Napi::FunctionReference on_closed;
  napi_async_work work = nullptr;

  static void Run(napi_env, void* self) { static_cast<Closing*>(self)->file = UniqueFd(); }

  static void Finish(napi_env env, napi_status, void* data) {
    const std::unique_ptr<Closing> self(static_cast<Closing*>(data));
    napi_delete_async_work(env, self->work);
    // This fails, harmlessly, if the thread is ending.
    napi_value callback, global;
    if (napi_get_reference_value(env, self->on_closed, &callback) != napi_ok) return;
    if (napi_get_global(env, &global) == napi_ok) napi_call_function(env, global, callback, 0, nullptr, nullptr);
  }
};

// The thread owns `file` up to this call, so that ending at any moment leaks nothing. If this fails, the file has been
// closed on this thread.
int32_t CloseInBackground(Napi::Env env, int32_t file, Napi::Function on_closed) {
  if (!Descriptors::Of(env).Disown(file)) return -EBADF;
  auto closing = std::make_unique<Closing>();
  closing->file = UniqueFd(file);
  closing->on_closed = Napi::Persistent(on_closed);
  const napi_value name = Napi::String::New(env, "anyloop");
  if (napi_create_async_work(env, nullptr, name, Closing::Run, Closing::Finish, closing.get(), &closing->work) !=
      napi_ok) {
    return -ENOMEM;
  }
  if (napi_queue_async_work(env, closing->work) != napi_ok) return napi_delete_async_work(env, closing->work), -ENOMEM;
  static_cast<void>(closing.release());
  return 0;
}

int32_t ClearNonBlocking(int32_t file) {
  const int flags = fcntl(file, F_GETFL);
  return Checked(flags < 0 ? flags : fcntl(file, F_SETFL, flags & ~O_NONBLOCK));
}

#if defined(__linux__) && !defined(__ANDROID__)
#define ANYLOOP_CACHED_READS

// preadv2, which older C libraries lack. It takes the position as two words.
int32_t ReadAt(int32_t file, Slice bytes, int64_t position, bool may_wait) {
  constexpr long kNoWait = 8;
  const iovec part{bytes.data, bytes.size};
  const long low = static_cast<long>(position), high = static_cast<long>(position >> 32);
  return Uninterrupted([&] { return syscall(SYS_preadv2, long{file}, &part, 1L, low, high, may_wait ? 0L : kNoWait); });
}

// Only files that live in memory have seals. Unlike fstatfs, asking never reaches a network file system.
int32_t Seals(int32_t file) { return Checked(fcntl(file, F_GET_SEALS)); }

// Takes a read lease and gives it straight back. The kernel refuses one with EAGAIN while any process has the file open
// for writing. A writer that comes in between is announced by a signal: SIGURG is ignored by default, unlike SIGIO.
int32_t TryLease(int32_t file) {
  if (fcntl(file, F_SETSIG, SIGURG) < 0 || fcntl(file, F_SETLEASE, F_RDLCK) < 0) return -errno;
  return Checked(fcntl(file, F_SETLEASE, F_UNLCK));
}

#endif

}  // namespace

void ExportFiles(Napi::Object exports) {
  Export<CloseInBackground>(exports, "closeInBackground");
  Export<ClearNonBlocking>(exports, "clearNonBlocking");
#ifdef ANYLOOP_CACHED_READS
  Export<TryLease>(exports, "tryLease");
  Export<ReadAt>(exports, "readAt");
  Export<Seals>(exports, "seals");
#endif
}

}  // namespace anyloop
