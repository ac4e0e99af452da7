// kevent over lists of entries, each three words: a descriptor, a filter, and flags.
#include <fcntl.h>
#include <sys/event.h>

#include <algorithm>

#include "anyloop/bind.h"
#include "anyloop/unix.h"

namespace anyloop {
namespace {

constexpr size_t kBatchSize = 1024;
constexpr size_t kEntryWords = 3;
constexpr timespec kAtOnce{};

struct Kqueue : Object {
  UniqueFd fd{kqueue()};
  struct kevent events[kBatchSize];
};

int32_t Open(Napi::Env env) {
  auto queue = std::make_unique<Kqueue>();
  if (!queue->fd) return -errno;
  // fork leaves a kqueue behind, but exec alone does not.
  fcntl(queue->fd.get(), F_SETFD, FD_CLOEXEC);
  return Objects::Of(env).Add(std::move(queue));
}

int32_t Descriptor(Kqueue* queue) { return queue->fd.get(); }

// Makes up to a batch of changes in one call, and replaces the flags of each with 0 or its failure. Receipts keep the
// call from taking events, and from stopping at a change that fails.
int32_t Change(Kqueue* queue, Ints changes) {
  if (changes.size > kBatchSize * kEntryWords) return -EINVAL;
  const int count = static_cast<int>(changes.size / kEntryWords);
  for (int index = 0; index < count; index++) {
    const int32_t* words = &changes[index * kEntryWords];
    EV_SET(&queue->events[index], words[0], words[1], words[2] | EV_RECEIPT, 0, 0, nullptr);
  }
  const int32_t receipts = Checked(kevent(queue->fd.get(), queue->events, count, queue->events, count, &kAtOnce));
  for (int index = 0; index < count; index++) {
    changes[index * kEntryWords + 2] = receipts < 0 ? receipts : -static_cast<int32_t>(queue->events[index].data);
  }
  return receipts;
}

// Collects what is ready now, and gives the count. EV_ERROR marks an end that a socket error brought.
int32_t Wait(Kqueue* queue, Ints ready) {
  const int capacity = static_cast<int>(std::min(kBatchSize, ready.size / kEntryWords));
  const int32_t count =
      Uninterrupted([&] { return kevent(queue->fd.get(), nullptr, 0, queue->events, capacity, &kAtOnce); });
  for (int32_t index = 0; index < count; index++) {
    const struct kevent& event = queue->events[index];
    int32_t* words = &ready[index * kEntryWords];
    words[0] = static_cast<int32_t>(event.ident);
    words[1] = event.filter;
    words[2] = event.flags | ((event.flags & EV_EOF) && event.fflags != 0 ? EV_ERROR : 0);
  }
  return count;
}

Napi::Object Init(Napi::Env, Napi::Object exports) {
  Export<Open>(exports, "open");
  Export<Descriptor>(exports, "descriptor");
  Export<Change>(exports, "change");
  Export<Wait>(exports, "wait");
  Export<Destroy<Kqueue>>(exports, "close");
  ExportConstant(exports, "BATCH_SIZE", kBatchSize);
  ExportConstant(exports, "ENTRY_WORDS", kEntryWords);
  ANYLOOP_EXPORT_CONSTANT(exports, EVFILT_READ);
  ANYLOOP_EXPORT_CONSTANT(exports, EVFILT_WRITE);
  ANYLOOP_EXPORT_CONSTANT(exports, EV_ADD);
  ANYLOOP_EXPORT_CONSTANT(exports, EV_DELETE);
  ANYLOOP_EXPORT_CONSTANT(exports, EV_CLEAR);
  ANYLOOP_EXPORT_CONSTANT(exports, EV_EOF);
  ANYLOOP_EXPORT_CONSTANT(exports, EV_ERROR);
  return exports;
}

}  // namespace

NODE_API_MODULE(kqueue, Init)

}  // namespace anyloop
