// The kernel's two queues, through its own header. Their memory holds pointers, so JavaScript never sees it.
#pragma once

#include <linux/io_uring.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cstring>

#include "anyloop/unix.h"

namespace anyloop {

class Mapping {
 public:
  Mapping() = default;
  Mapping(const Mapping&) = delete;
  ~Mapping() {
    if (data_ != nullptr) munmap(data_, size_);
  }

  // Maps part of `fd`, or fresh memory if that is -1, whose pages cost nothing until they are touched.
  bool Map(size_t size, int fd = -1, off_t offset = 0) {
    const int flags = fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED | MAP_POPULATE;
    void* data = mmap(nullptr, size, PROT_READ | PROT_WRITE, flags, fd, offset);
    if (data == MAP_FAILED) return false;
    data_ = static_cast<uint8_t*>(data);
    size_ = size;
    return true;
  }

  // For memory that the kernel may still write to: leaking it is the only safe way to let it go.
  void Abandon() { data_ = nullptr; }

  size_t size() const { return size_; }
  template <typename T = uint8_t>
  T* At(size_t offset) const {
    return reinterpret_cast<T*>(data_ + offset);
  }

 private:
  uint8_t* data_ = nullptr;
  size_t size_ = 0;
};

class Queues {
 public:
  int32_t Open(uint32_t entries, uint32_t completions, uint32_t flags) {
    params_.flags = flags | IORING_SETUP_CQSIZE;
    params_.cq_entries = completions;
    fd_ = UniqueFd(static_cast<int>(syscall(__NR_io_uring_setup, entries, &params_)));
    if (!fd_) return -errno;
    constexpr uint32_t kNeeded = IORING_FEAT_SINGLE_MMAP | IORING_FEAT_NODROP | IORING_FEAT_FAST_POLL;
    if ((params_.features & kNeeded) != kNeeded) return -EOPNOTSUPP;

    const size_t submission_size = params_.sq_off.array + params_.sq_entries * sizeof(uint32_t);
    const size_t completion_size = params_.cq_off.cqes + params_.cq_entries * sizeof(io_uring_cqe);
    if (!rings_.Map(std::max(submission_size, completion_size), fd(), IORING_OFF_SQ_RING)) return -errno;
    if (!entries_.Map(params_.sq_entries * sizeof(io_uring_sqe), fd(), IORING_OFF_SQES)) return -errno;
    for (uint32_t index = 0; index < params_.sq_entries; index++) Word(params_.sq_off.array)[index] = index;
    // A sandbox may allow the set-up and still refuse this.
    return Enter(0, 0);
  }

  int fd() const { return fd_.get(); }
  bool full() const { return prepared_ == params_.sq_entries; }

  // The next entry to fill in. The queue must not be full.
  io_uring_sqe& Prepare(uint8_t opcode, int fd, uint64_t user_data) {
    const uint32_t index = (*Word(params_.sq_off.tail) + prepared_++) & (params_.sq_entries - 1);
    io_uring_sqe& entry = entries_.At<io_uring_sqe>(0)[index];
    std::memset(&entry, 0, sizeof entry);
    entry.opcode = opcode;
    entry.fd = fd;
    entry.user_data = user_data;
    return entry;
  }

  // Gives how many prepared entries the kernel took. The rest are withdrawn, so that none outlives what it points to.
  int32_t Submit() {
    const uint32_t start = *Word(params_.sq_off.tail);
    // Pairs with the kernel's acquire of the tail, so that it sees whole entries.
    __atomic_store_n(Word(params_.sq_off.tail), start + prepared_, __ATOMIC_RELEASE);
    const int32_t result = Enter(std::exchange(prepared_, 0), 0);
    // Without a polling thread the kernel reads this queue only inside the call, so its head is at rest.
    const uint32_t head = *Word(params_.sq_off.head);
    *Word(params_.sq_off.tail) = head;
    return head == start && result < 0 ? result : static_cast<int32_t>(head - start);
  }

  int32_t WaitForOne() { return Enter(0, 1); }

  // Gives completions to `take` until there are none, or it returns false and so leaves that one for later.
  template <typename Take>
  void Drain(Take take) {
    // Completions that overflowed the queue, or that the kernel has yet to post, appear only after a system call.
    const uint32_t flags = __atomic_load_n(Word(params_.sq_off.flags), __ATOMIC_RELAXED);
    if (flags & (IORING_SQ_CQ_OVERFLOW | IORING_SQ_TASKRUN)) Enter(0, 0);
    uint32_t head = *Word(params_.cq_off.head);
    // Pairs with the kernel's release of the tail, so that we see whole completions and the bytes that they announce.
    const uint32_t tail = __atomic_load_n(Word(params_.cq_off.tail), __ATOMIC_ACQUIRE);
    const io_uring_cqe* completions = rings_.At<io_uring_cqe>(params_.cq_off.cqes);
    while (head != tail && take(completions[head & (params_.cq_entries - 1)])) head++;
    // Pairs with the kernel's read of the head, so that it reuses no slot before we have read it.
    __atomic_store_n(Word(params_.cq_off.head), head, __ATOMIC_RELEASE);
  }

 private:
  uint32_t* Word(uint32_t offset) const { return rings_.At<uint32_t>(offset); }

  int32_t Enter(uint32_t submit, uint32_t wait_for) {
    return Uninterrupted(
        [&] { return syscall(__NR_io_uring_enter, fd(), submit, wait_for, IORING_ENTER_GETEVENTS, nullptr, 0); });
  }

  io_uring_params params_{};
  UniqueFd fd_;
  Mapping rings_, entries_;
  uint32_t prepared_ = 0;
};

}  // namespace anyloop
