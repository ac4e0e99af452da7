// The buffers that the kernel picks from when bytes arrive, so that an idle socket has none. Each is copied out and
// given back as soon as its completion is read.
#pragma once

#include <vector>

#include "queues.h"

namespace anyloop {

class ProvidedBuffers {
 public:
  static constexpr uint16_t kGroup = 0;

  // With `ring`, buffers go back through shared memory (Linux 5.19); without, through a request each.
  int32_t Open(Queues& queues, uint32_t count, uint32_t size, bool ring) {
    count_ = count;
    size_ = size;
    if (!memory_.Map(count * stride())) return -errno;
    if (ring) {
      if (!ring_.Map(count * sizeof(io_uring_buf))) return -errno;
      io_uring_buf_reg registration{};
      registration.ring_addr = reinterpret_cast<uint64_t>(ring_.At(0));
      registration.ring_entries = count;
      registration.bgid = kGroup;
      if (syscall(__NR_io_uring_register, queues.fd(), IORING_REGISTER_PBUF_RING, &registration, 1) < 0) return -errno;
    }
    for (uint32_t id = 0; id < count; id++) GiveBack(static_cast<uint16_t>(id));
    Publish();
    return 0;
  }

  uint32_t size() const { return size_; }
  const uint8_t* Data(uint16_t id) const { return memory_.At(id * stride()); }

  void GiveBack(uint16_t id) {
    if (ring_.size() == 0) return unreturned_.push_back(id);
    // Not through io_uring_buf_ring::bufs, which some versions of the header put at the wrong offset in C++.
    io_uring_buf& slot = ring_.At<io_uring_buf>(0)[tail_++ & (count_ - 1)];
    slot.addr = reinterpret_cast<uint64_t>(Data(id));
    slot.len = size_;
    slot.bid = id;
  }

  void Publish() {
    // Pairs with the kernel's acquire of the tail, so that it sees whole slots and refills none that we still read.
    if (ring_.size() > 0) __atomic_store_n(&ring_.At<io_uring_buf_ring>(0)->tail, tail_, __ATOMIC_RELEASE);
  }

  // Without a buffer ring: submits the requests that give buffers back, and gives how many.
  int32_t SubmitReturns(Queues& queues, uint64_t user_data) {
    int32_t submitted = 0;
    while (!unreturned_.empty()) {
      size_t prepared = 0;
      for (; prepared < unreturned_.size() && !queues.full(); prepared++) {
        const uint16_t id = unreturned_[unreturned_.size() - 1 - prepared];
        io_uring_sqe& entry = queues.Prepare(IORING_OP_PROVIDE_BUFFERS, 1, user_data);
        entry.addr = reinterpret_cast<uint64_t>(Data(id));
        entry.len = size_;
        entry.off = id;
        entry.buf_group = kGroup;
      }
      const int32_t taken = queues.Submit();
      if (taken <= 0) break;
      unreturned_.resize(unreturned_.size() - taken);
      submitted += taken;
    }
    return submitted;
  }

  void Abandon() { memory_.Abandon(); }

 private:
  // A cache line more, or the starts of all buffers would compete for the same few places in the cache.
  size_t stride() const { return size_ + 64; }

  Mapping memory_, ring_;
  std::vector<uint16_t> unreturned_;
  uint32_t count_ = 0, size_ = 0;
  uint16_t tail_ = 0;
};

}  // namespace anyloop
