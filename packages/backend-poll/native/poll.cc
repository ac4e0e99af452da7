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

using Entries = std::vector<pollfd>;

Entries EntriesOf(Ints words) {
  Entries entries(words.size / 2);
  for (size_t at = 0; at < entries.size(); at++)
    entries[at] = {words[2 * at], static_cast<short>(words[2 * at + 1]), 0};
  return entries;
}

// Answers as poll does.
int32_t Select(Entries& entries, bool block) {
  fd_set readable, writable;
  FD_ZERO(&readable);
  FD_ZERO(&writable);
  int end = 0;
  for (const pollfd& entry : entries) {
    if (entry.fd < 0 || entry.fd >= FD_SETSIZE) return -EMFILE;
    if (entry.events & POLLIN) FD_SET(entry.fd, &readable);
    if (entry.events & POLLOUT) FD_SET(entry.fd, &writable);
    end = std::max(end, entry.fd + 1);
  }
  timeval at_once{};
  const int32_t result =
      Uninterrupted([&] { return select(end, &readable, &writable, nullptr, block ? nullptr : &at_once); });
  for (pollfd& entry : entries) {
    // select does not say which descriptor was closed.
    if (result == -EBADF && fcntl(entry.fd, F_GETFD) < 0) entry.revents = POLLNVAL;
    if (result > 0 && FD_ISSET(entry.fd, &readable)) entry.revents |= POLLIN;
    if (result > 0 && FD_ISSET(entry.fd, &writable)) entry.revents |= POLLOUT;
  }
  return result;
}

// The poll of macOS does not take devices, and calls a terminal invalid as it does a closed descriptor. select takes
// it.
int32_t Poll(Entries& entries, bool block) {
  const int32_t result =
      Uninterrupted([&] { return poll(entries.data(), static_cast<nfds_t>(entries.size()), block ? -1 : 0); });
  const auto refused = [](const pollfd& entry) { return (entry.revents & POLLNVAL) && fcntl(entry.fd, F_GETFD) >= 0; };
  if (std::none_of(entries.begin(), entries.end(), refused)) return result;
  Entries selected = entries;
  for (pollfd& entry : selected) entry.revents = 0;
  const int32_t count = Select(selected, block);
  // Some descriptor is beyond select's limit.
  if (count == -EMFILE) return result;
  entries = std::move(selected);
  return count;
}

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
    if (call_ == Select && interrupted_.get() >= FD_SETSIZE) return -EMFILE;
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

// Has the thread wake JavaScript, once, when an entry is ready. Unless it is parked, it keeps its former entries.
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
  ANYLOOP_EXPORT_CONSTANT(exports, FD_SETSIZE);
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
