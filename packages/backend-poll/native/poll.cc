// poll and select over a list of entries, each a descriptor and then its poll events.
#include <fcntl.h>
#include <poll.h>
#include <sys/select.h>

#include <algorithm>

#include "anyloop/bind.h"
#include "anyloop/unix.h"
#include "anyloop/waiter_thread.h"

#ifndef POLLRDHUP
#define POLLRDHUP 0
#endif

namespace anyloop {
namespace {

constexpr int kMostDescriptors = 1 << 26;

using Entries = std::vector<pollfd>;

Entries EntriesOf(Ints words) {
  Entries entries(words.size / 2);
  for (size_t at = 0; at < entries.size(); at++)
    entries[at] = {words[2 * at], static_cast<short>(words[2 * at + 1]), 0};
  return entries;
}

// An fd_set of any size. The FD_ macros stop at FD_SETSIZE, but the kernels take larger sets.
class DescriptorSet {
 public:
  explicit DescriptorSet(int end) : words_(std::max(end, FD_SETSIZE) / NFDBITS + 1) {}
  void Add(int fd) { words_[fd / NFDBITS] |= Bit(fd); }
  bool Has(int fd) const { return words_[fd / NFDBITS] & Bit(fd); }
  fd_set* get() { return reinterpret_cast<fd_set*>(words_.data()); }

 private:
  using Word = std::make_unsigned_t<fd_mask>;
  static Word Bit(int fd) { return Word{1} << (fd % NFDBITS); }
  std::vector<Word> words_;
};

// Calls select, and fills in the entries as poll would.
int32_t Select(Entries& entries, bool block) {
  int end = 0;
  for (const pollfd& entry : entries) {
    // The sets grow with the highest number, so one that no process could have open must not get that far.
    if (entry.fd < 0 || entry.fd >= kMostDescriptors) return -EINVAL;
    end = std::max(end, entry.fd + 1);
  }
  DescriptorSet readable(end), writable(end);
  for (const pollfd& entry : entries) {
    if (entry.events & POLLIN) readable.Add(entry.fd);
    if (entry.events & POLLOUT) writable.Add(entry.fd);
  }
  timeval at_once{};
  const int32_t result =
      Uninterrupted([&] { return select(end, readable.get(), writable.get(), nullptr, block ? nullptr : &at_once); });
  for (pollfd& entry : entries) {
    // select fails if any descriptor is closed, and does not say which.
    if (result == -EBADF && fcntl(entry.fd, F_GETFD) < 0) entry.revents = POLLNVAL;
    if (result > 0 && readable.Has(entry.fd)) entry.revents |= POLLIN;
    if (result > 0 && writable.Has(entry.fd)) entry.revents |= POLLOUT;
  }
  return result;
}

int32_t Poll(Entries& entries, bool block) {
#ifdef __APPLE__
  // macOS builds poll on kqueue. It refuses terminals, misses the end of a named pipe, and hides POLLOUT once the peer
  // has half-closed. Its select has none of those faults.
  return Select(entries, block);
#else
  return Uninterrupted([&] { return poll(entries.data(), static_cast<nfds_t>(entries.size()), block ? -1 : 0); });
#endif
}

// Waits for a list of entries on the waiter thread, which a byte written to a pipe interrupts.
class Poller : public Object, WaiterThread::Wait {
 public:
  explicit Poller(bool selects) : call_(selects ? Select : Poll) {}
  ~Poller() override { thread_.Stop(); }

  int32_t Start(Napi::Env env, Napi::Function on_wake) {
    int ends[2];
    if (pipe(ends) < 0) return -errno;
    interrupted_ = UniqueFd(ends[0]);
    interrupter_ = UniqueFd(ends[1]);
    for (const int end : ends) {
      fcntl(end, F_SETFD, FD_CLOEXEC);
      fcntl(end, F_SETFL, O_NONBLOCK);
    }
    return thread_.Start(env, on_wake) ? 0 : -ENOMEM;
  }

  void Arm(Entries entries) {
    std::lock_guard lock(mutex_);
    entries_ = std::move(entries);
    thread_.Arm();
  }

  void Park() { thread_.Park(); }
  void Scan(Entries& entries) const { call_(entries, false); }

 private:
  void Block() override {
    std::unique_lock lock(mutex_);
    Entries entries = entries_;
    lock.unlock();
    entries.push_back({interrupted_.get(), POLLIN, 0});
    call_(entries, true);
    char interruptions[64];
    if (entries.back().revents) Checked(read(interrupted_.get(), interruptions, sizeof interruptions));
  }

  void Interrupt() override { Checked(write(interrupter_.get(), "", 1)); }

  int32_t (*const call_)(Entries&, bool block);
  UniqueFd interrupted_, interrupter_;
  std::mutex mutex_;
  Entries entries_;
  WaiterThread thread_{*this};
};

int32_t Open(Napi::Env env, bool selects, Napi::Function on_wake) {
  auto poller = std::make_unique<Poller>(selects);
  const int32_t result = poller->Start(env, on_wake);
  return result < 0 ? result : Objects::Of(env).Add(std::move(poller));
}

// Has the thread wake JavaScript, once, when an entry is ready. A thread that is still waiting goes on with the list
// that it has, so call `Park` first if the list has changed.
void Arm(Poller* poller, Ints words) { poller->Arm(EntriesOf(words)); }
void Park(Poller* poller) { poller->Park(); }

// Overwrites the list with the entries that are ready now, and gives their count.
int32_t Scan(Poller* poller, Ints words) {
  Entries entries = EntriesOf(words);
  poller->Scan(entries);
  int32_t count = 0;
  for (const pollfd& entry : entries) {
    if (entry.revents == 0) continue;
    words[2 * count] = entry.fd;
    words[2 * count++ + 1] = entry.revents;
  }
  return count;
}

Napi::Object Init(Napi::Env, Napi::Object exports) {
  Export<Open>(exports, "open");
  Export<Arm>(exports, "arm");
  Export<Park>(exports, "park");
  Export<Scan>(exports, "scan");
  Export<Destroy<Poller>>(exports, "close");
  ANYLOOP_EXPORT_CONSTANT(exports, POLLIN);
  ANYLOOP_EXPORT_CONSTANT(exports, POLLOUT);
  ANYLOOP_EXPORT_CONSTANT(exports, POLLERR);
  ANYLOOP_EXPORT_CONSTANT(exports, POLLHUP);
  ANYLOOP_EXPORT_CONSTANT(exports, POLLNVAL);
  ANYLOOP_EXPORT_CONSTANT(exports, POLLRDHUP);
  return exports;
}

}  // namespace

NODE_API_MODULE(poll, Init)

}  // namespace anyloop
