#include <sys/epoll.h>

#include <algorithm>

#include "anyloop/bind.h"
#include "anyloop/unix.h"

namespace anyloop {
namespace {

constexpr size_t kBatchSize = 1024;
// What `Wait` writes for each event: the descriptor, its tag and the event bits.
constexpr size_t kEventWords = 3;

struct Epoll : Object {
  UniqueFd fd{epoll_create1(EPOLL_CLOEXEC)};
  epoll_event events[kBatchSize];
};

int32_t Open(Napi::Env env) {
  auto epoll = std::make_unique<Epoll>();
  return epoll->fd ? Objects::Of(env).Add(std::move(epoll)) : -errno;
}

int32_t Descriptor(Epoll* epoll) { return epoll->fd.get(); }

int32_t Control(Epoll* epoll, int32_t operation, int32_t fd, int32_t tag, int32_t events) {
  epoll_event event{};
  event.events = static_cast<uint32_t>(events);
  event.data.u64 = uint64_t{static_cast<uint32_t>(tag)} << 32 | static_cast<uint32_t>(fd);
  return Checked(epoll_ctl(epoll->fd.get(), operation, fd, &event));
}

// Collects what is ready now, and gives the count.
int32_t Wait(Epoll* epoll, Ints ready) {
  const int capacity = static_cast<int>(std::min(kBatchSize, ready.size / kEventWords));
  const int32_t count = Uninterrupted([&] { return epoll_wait(epoll->fd.get(), epoll->events, capacity, 0); });
  for (int32_t index = 0; index < count; index++) {
    const epoll_event& event = epoll->events[index];
    int32_t* words = &ready[index * kEventWords];
    words[0] = static_cast<int32_t>(event.data.u64);
    words[1] = static_cast<int32_t>(event.data.u64 >> 32);
    words[2] = static_cast<int32_t>(event.events);
  }
  return count;
}

Napi::Object Init(Napi::Env, Napi::Object exports) {
  Export<Open>(exports, "open");
  Export<Descriptor>(exports, "descriptor");
  Export<Control>(exports, "control");
  Export<Wait>(exports, "wait");
  Export<Destroy<Epoll>>(exports, "close");
  ExportConstant(exports, "BATCH_SIZE", kBatchSize);
  ExportConstant(exports, "EVENT_WORDS", kEventWords);
  return exports;
}

}  // namespace

NODE_API_MODULE(epoll, Init)

}  // namespace anyloop
