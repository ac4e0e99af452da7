// For waits that the host's own event loop cannot do. The thread blocks, wakes JavaScript, and parks until it is armed
// again, so whatever `Block` wrote is JavaScript's to read from the wake-up until the next `Arm`.
#pragma once

#include <napi.h>

#include <condition_variable>
#include <mutex>

#include "anyloop/thread.h"

namespace anyloop {

class WaiterThread {
 public:
  class Wait {
   public:
    // Runs on the thread, and returns when there is news or after `Interrupt`.
    virtual void Block() = 0;
    // Makes the current `Block` return, or the next one if none is running.
    virtual void Interrupt() = 0;

   protected:
    ~Wait() = default;
  };

  // Declare the thread last in the class that is its `Wait`, and call `Stop` first in that class's destructor.
  explicit WaiterThread(Wait& wait) : wait_(wait) {}
  WaiterThread(const WaiterThread&) = delete;
  WaiterThread& operator=(const WaiterThread&) = delete;
  ~WaiterThread() { Stop(); }

  // Starts parked. `on_wake` may be called once more after `Stop`, and does not keep the process alive.
  bool Start(Napi::Env env, Napi::Function on_wake) {
    napi_value name;
    if (napi_create_string_utf8(env, "anyloop", NAPI_AUTO_LENGTH, &name) != napi_ok ||
        napi_create_threadsafe_function(env, on_wake, nullptr, name, 0, 1, nullptr, nullptr, nullptr, nullptr,
                                        &wake_) != napi_ok) {
      return false;
    }
    if (!thread_.Start([](void* self) -> void* { return static_cast<WaiterThread*>(self)->Run(), nullptr; }, this)) {
      napi_release_threadsafe_function(wake_, napi_tsfn_abort);
      return false;
    }
    env_ = env;
    napi_unref_threadsafe_function(env, wake_);
    // Hooks run last in, first out, so the thread is gone before the host frees the function that it calls.
    napi_add_env_cleanup_hook(env, OnTeardown, this);
    return true;
  }

  // Lets the thread block once more. It does nothing while the thread is blocking already.
  void Arm() {
    std::lock_guard lock(mutex_);
    armed_ = true;
    changed_.notify_all();
  }

  // Returns once the thread is parked, so that what `Block` uses may be changed. A wake-up may follow.
  void Park() {
    std::unique_lock lock(mutex_);
    if (!armed_) return;
    wait_.Interrupt();
    changed_.wait(lock, [this] { return !armed_; });
  }

  void Stop() {
    if (!thread_.running()) return;
    napi_remove_env_cleanup_hook(env_, OnTeardown, this);
    Join();
  }

 private:
  static void OnTeardown(void* self) { static_cast<WaiterThread*>(self)->Join(); }

  void Join() {
    {
      std::lock_guard lock(mutex_);
      stopping_ = true;
      changed_.notify_all();
    }
    wait_.Interrupt();
    thread_.Join();
    armed_ = false;
    napi_release_threadsafe_function(wake_, napi_tsfn_abort);
  }

  void Run() {
    std::unique_lock lock(mutex_);
    for (;;) {
      changed_.wait(lock, [this] { return armed_ || stopping_; });
      if (stopping_) return;
      lock.unlock();
      wait_.Block();
      lock.lock();
      armed_ = false;
      changed_.notify_all();
      if (stopping_) return;
      lock.unlock();
      napi_call_threadsafe_function(wake_, nullptr, napi_tsfn_nonblocking);
      lock.lock();
    }
  }

  Wait& wait_;
  napi_env env_ = nullptr;
  napi_threadsafe_function wake_ = nullptr;
  std::mutex mutex_;
  std::condition_variable changed_;
  bool armed_ = false;
  bool stopping_ = false;
  Thread thread_;
};

}  // namespace anyloop
