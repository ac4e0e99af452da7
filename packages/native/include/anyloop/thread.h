#pragma once

#ifdef _WIN32
#include <thread>
#else
#include <pthread.h>
#endif

namespace anyloop {

// Built without exceptions, std::thread ends the process when a container's limit on threads is reached.
class Thread {
 public:
  bool running() const { return running_; }

  bool Start(void* (*run)(void*), void* argument) {
#ifdef _WIN32
    thread_ = std::thread(run, argument);
    return running_ = true;
#else
    return running_ = pthread_create(&thread_, nullptr, run, argument) == 0;
#endif
  }

  void Join() {
#ifdef _WIN32
    thread_.join();
#else
    pthread_join(thread_, nullptr);
#endif
    running_ = false;
  }

 private:
#ifdef _WIN32
  std::thread thread_;
#else
  pthread_t thread_{};
#endif
  bool running_ = false;
};

}  // namespace anyloop
