// Two ways to call JavaScript when a backend's one descriptor is readable. Each watches a duplicate, so that nothing
// JavaScript closes can pull the descriptor from under it.
#include <poll.h>
#include <uv.h>

#include "anyloop/waiter_thread.h"
#include "descriptors.h"
#include "exports.h"
#include "platform.h"

namespace anyloop {
namespace {

// libuv makes what it watches non-blocking, which FreeBSD refuses for a kqueue from version 15 on. There libuv is shown
// a socket, whose number is then given to the kqueue and replaces `fd`.
int InitPoll(uv_loop_t* loop, uv_poll_t* poll, UniqueFd& fd) {
  if (const int result = uv_poll_init(loop, poll, fd.get()); result != UV_ENOTTY) return result;
  UniqueFd stand_in(platform::Socket(AF_UNIX, SOCK_STREAM));
  if (!stand_in) return -errno;
  if (const int failure = uv_poll_init(loop, poll, stand_in.get())) return failure;
  // Both descriptors are open, so neither call can fail.
  dup2(fd.get(), stand_in.get());
  fcntl(stand_in.get(), F_SETFD, FD_CLOEXEC);
  fd = std::move(stand_in);
  return 0;
}

// Watches from inside Node's own loop.
class LoopWaker : public Object {
 public:
  ~LoopWaker() override {
    if (watch_) Close();
  }

  int32_t Start(Napi::Env env, UniqueFd fd, Napi::Function on_wake) {
    uv_loop_t* loop;
    if (napi_get_uv_event_loop(env, &loop) != napi_ok) return -ENOSYS;
    auto watch = std::make_unique<Watch>();
    if (const int failure = InitPoll(loop, &watch->poll, fd)) return failure;

    watch_ = watch.release();
    watch_->poll.data = watch_;
    watch_->owner = this;
    watch_->env = env;
    watch_->fd = std::move(fd);
    napi_create_reference(env, on_wake, 1, &watch_->on_wake);
    napi_add_async_cleanup_hook(env, OnTeardown, watch_, &watch_->teardown);
    uv_unref(reinterpret_cast<uv_handle_t*>(&watch_->poll));
    return uv_poll_start(&watch_->poll, UV_READABLE, OnReadable);
  }

 private:
  // libuv keeps a handle until a turn after it is closed, so this part outlives the waker.
  struct Watch {
    uv_poll_t poll;
    LoopWaker* owner;
    napi_env env;
    napi_ref on_wake;
    // Keeps a worker's loop running, and this library loaded, until the handle is gone.
    napi_async_cleanup_hook_handle teardown;
    UniqueFd fd;
  };

  static void OnReadable(uv_poll_t* poll, int, int) {
    const Watch& watch = *static_cast<Watch*>(poll->data);
    const napi_env env = watch.env;
    const Napi::HandleScope scope{Napi::Env(env)};
    napi_value on_wake, error;
    if (napi_get_reference_value(env, watch.on_wake, &on_wake) != napi_ok) return;
    if (napi_make_callback(env, nullptr, on_wake, on_wake, 0, nullptr, nullptr) == napi_ok) return;
    bool threw = false;
    napi_is_exception_pending(env, &threw);
    if (threw && napi_get_and_clear_last_exception(env, &error) == napi_ok) napi_fatal_exception(env, error);
  }

  static void OnTeardown(napi_async_cleanup_hook_handle, void* data) {
    if (LoopWaker* owner = static_cast<Watch*>(data)->owner) owner->Close();
  }

  void Close() {
    Watch* watch = std::exchange(watch_, nullptr);
    watch->owner = nullptr;
    napi_delete_reference(watch->env, watch->on_wake);
    uv_close(reinterpret_cast<uv_handle_t*>(&watch->poll), [](uv_handle_t* handle) {
      const std::unique_ptr<Watch> closed(static_cast<Watch*>(handle->data));
      napi_remove_async_cleanup_hook(closed->teardown);
    });
    watch->fd = UniqueFd();
  }

  Watch* watch_ = nullptr;
};

// Watches from the waiter thread, in hosts whose loop cannot.
class ThreadWaker : public Object, WaiterThread::Wait {
 public:
  ~ThreadWaker() override { thread_.Stop(); }

  int32_t Start(Napi::Env env, UniqueFd fd, Napi::Function on_wake) {
    int ends[2];
    if (platform::SocketPair(ends) < 0) return -errno;
    interrupted_ = UniqueFd(ends[0]);
    interrupter_ = UniqueFd(ends[1]);
    fd_ = std::move(fd);
    if (!thread_.Start(env, on_wake)) return -ENOMEM;
    Arm();
    return 0;
  }

  void Arm() { thread_.Arm(); }

 private:
  void Block() override {
    pollfd fds[] = {{fd_.get(), POLLIN, 0}, {interrupted_.get(), POLLIN, 0}};
    Uninterrupted([&] { return poll(fds, 2, -1); });
  }

  // Only stopping interrupts this waker, so the interruption may last.
  void Interrupt() override { shutdown(interrupter_.get(), SHUT_WR); }

  UniqueFd fd_, interrupted_, interrupter_;
  WaiterThread thread_{*this};
};

template <typename Waker>
int32_t Open(Napi::Env env, int32_t fd, Napi::Function on_wake) {
  UniqueFd duplicate(DuplicateOf(fd));
  if (!duplicate) return -errno;
  auto waker = std::make_unique<Waker>();
  const int32_t result = waker->Start(env, std::move(duplicate), on_wake);
  return result < 0 ? result : Objects::Of(env).Add(std::move(waker));
}

void Arm(ThreadWaker* waker) { waker->Arm(); }

}  // namespace

void ExportWakers(Napi::Object exports) {
  Export<Open<LoopWaker>>(exports, "openLoopWaker");
  Export<Destroy<LoopWaker>>(exports, "closeLoopWaker");
  Export<Open<ThreadWaker>>(exports, "openThreadWaker");
  Export<Arm>(exports, "armThreadWaker");
  Export<Destroy<ThreadWaker>>(exports, "closeThreadWaker");
}

}  // namespace anyloop
