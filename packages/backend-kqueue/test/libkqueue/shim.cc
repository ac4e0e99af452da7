// Makes libkqueue 2.3.1 keep the parts of kqueue(2) that the backend relies on. Only the Linux test build links this.
//
//   libkqueue                                         here
//   one filter per descriptor                         a queue for each filter
//   its descriptor never polls as ready               an epoll set of the two queues' own epoll sets
//   no receipts, no errors per change                 one change at a time
//   a closed descriptor's filters may live on         their events are dropped, and the queue is rebuilt
//   an error event consumes SO_ERROR                  it is not read, and fflags is always ECONNRESET
//   closing is finished later, by another thread      close waits for that
//   its descriptors are inherited                     they close on exec
//
// It also refuses level-triggered pipes and devices, which the backend must keep from the kqueue of macOS.
#include <fcntl.h>
#include <semaphore.h>
#include <sys/epoll.h>
#include <sys/event.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <map>
#include <memory>
#include <mutex>

extern "C" {
int __real_kqueue();
int __real_kevent(int, const struct kevent*, int, struct kevent*, int, const timespec*);
int __real_close(int);
}

namespace {

constexpr timespec kAtOnce{};

// Held while a queue of libkqueue's is made or closed. It guards what the wrappers note meanwhile.
std::mutex lifecycle;
int newest_epoll, newest_pipe;
std::atomic<int> awaited_close{-1};
sem_t closed;

// One of libkqueue's queues, for one filter.
class FilterQueue {
 public:
  explicit FilterQueue(int outer) : outer_(outer) {
    std::lock_guard lock(lifecycle);
    queue_ = __real_kqueue();
    epoll_ = newest_epoll;
    pipe_ = newest_pipe;
    if (queue_ >= 0) JoinOuter();
  }

  ~FilterQueue() {
    if (queue_ < 0) return;
    std::lock_guard lock(lifecycle);
    sem_init(&closed, 0, 0);
    awaited_close = pipe_;
    __real_close(queue_);
    while (sem_wait(&closed) < 0) continue;
  }

  explicit operator bool() const { return queue_ >= 0; }

  // Gives 0 or an errno.
  int Change(struct kevent change) {
    const bool existed = filters_.erase(change.ident) != 0;
    if (existed) Apply(change, EV_DELETE);
    struct stat file;
    if (fstat(static_cast<int>(change.ident), &file) < 0) return EBADF;
    if (change.flags & EV_DELETE) return existed ? 0 : ENOENT;
    if (!(change.flags & EV_CLEAR) && (S_ISFIFO(file.st_mode) || S_ISCHR(file.st_mode))) return EINVAL;
    change.flags &= ~EV_RECEIPT;
    change.udata = reinterpret_cast<void*>(++additions_);
    if (Apply(change, change.flags) < 0) return EINVAL;
    filters_[change.ident] = {change, file.st_dev, file.st_ino};
    return 0;
  }

  int Collect(struct kevent* events, int capacity) {
    const int count = __real_kevent(queue_, nullptr, 0, events, capacity, &kAtOnce);
    int live = 0;
    for (int index = 0; index < count; index++) {
      const auto found = filters_.find(events[index].ident);
      if (found == filters_.end() || found->second.change.udata != events[index].udata) continue;
      if (found->second.IsOpen()) events[live++] = events[index];
    }
    if (live < count) Rebuild();
    return live;
  }

 private:
  struct Filter {
    struct kevent change;
    dev_t device;
    ino_t inode;

    bool IsOpen() const {
      struct stat file;
      return fstat(static_cast<int>(change.ident), &file) == 0 && file.st_dev == device && file.st_ino == inode;
    }
  };

  int Apply(struct kevent change, unsigned short flags) {
    change.flags = flags;
    return __real_kevent(queue_, &change, 1, nullptr, 0, &kAtOnce);
  }

  void JoinOuter() {
    epoll_event readable{EPOLLIN, {}};
    epoll_ctl(outer_, EPOLL_CTL_ADD, epoll_, &readable);
  }

  // A registration whose descriptor is closed cannot be named, so the whole epoll set is replaced.
  void Rebuild() {
    const int fresh = epoll_create1(EPOLL_CLOEXEC);
    if (fresh < 0) return;
    epoll_ctl(outer_, EPOLL_CTL_DEL, epoll_, nullptr);
    dup3(fresh, epoll_, O_CLOEXEC);
    __real_close(fresh);
    JoinOuter();
    for (const auto& [fd, filter] : filters_) {
      Apply(filter.change, EV_DELETE);
      if (filter.IsOpen()) Apply(filter.change, filter.change.flags);
    }
  }

  const int outer_;
  int queue_, epoll_, pipe_;
  uintptr_t additions_ = 0;
  std::map<uintptr_t, Filter> filters_;
};

struct Queue {
  explicit Queue(int outer) : reads(outer), writes(outer) {}
  FilterQueue reads, writes;
};

// A JavaScript thread makes, uses and closes its own queues. Never destroyed, since that may happen as the thread ends.
std::map<int, std::unique_ptr<Queue>>& Queues() {
  static thread_local auto* queues = new std::map<int, std::unique_ptr<Queue>>;
  return *queues;
}

}  // namespace

extern "C" {

int __wrap_kqueue() {
  const int outer = epoll_create1(EPOLL_CLOEXEC);
  if (outer < 0) return -1;
  auto queue = std::make_unique<Queue>(outer);
  if (queue->reads && queue->writes) {
    Queues()[outer] = std::move(queue);
    return outer;
  }
  queue.reset();
  __real_close(outer);
  errno = EMFILE;
  return -1;
}

// Serves the two calls that the backend makes: changes with receipts, and a wait that does not block.
int __wrap_kevent(int fd, const struct kevent* changes, int count, struct kevent* events, int capacity,
                  const timespec*) {
  Queue& queue = *Queues().at(fd);
  for (int index = 0; index < count; index++) {
    const struct kevent change = changes[index];
    if (!(change.flags & EV_RECEIPT) || index >= capacity) abort();
    events[index] = change;
    events[index].flags |= EV_ERROR;
    events[index].data = (change.filter == EVFILT_READ ? queue.reads : queue.writes).Change(change);
  }
  if (count > 0) return count;
  const int reads = queue.reads.Collect(events, capacity / 2);
  return reads + queue.writes.Collect(events + reads, capacity - reads);
}

int __wrap_close(int fd) {
  Queues().erase(fd);
  const int result = __real_close(fd);
  if (int expected = fd; awaited_close.compare_exchange_strong(expected, -1)) sem_post(&closed);
  return result;
}

int __wrap_epoll_create(int) { return newest_epoll = epoll_create1(EPOLL_CLOEXEC); }

int __wrap_pipe(int ends[2]) {
  if (pipe2(ends, O_CLOEXEC) < 0) return -1;
  newest_pipe = ends[0];
  return 0;
}

int __wrap_getsockopt(int fd, int level, int name, void* value, socklen_t* length) {
  // Straight to the kernel, because the darwin rig replaces the C library's function and libkqueue needs Linux's
  // answers.
  if (level != SOL_SOCKET || name != SO_ERROR) return syscall(SYS_getsockopt, fd, level, name, value, length);
  *static_cast<int*>(value) = ECONNRESET;
  return 0;
}
}
