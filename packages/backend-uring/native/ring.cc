#include "ring.h"

#include <sys/socket.h>

namespace anyloop {
namespace {

constexpr int32_t kMostDescriptors = 1 << 26;

uint64_t Tag(int32_t operation, int32_t fd) { return uint64_t(uint32_t(operation)) << 32 | uint32_t(fd); }
int32_t OperationOf(const io_uring_cqe& done) { return static_cast<int32_t>(done.user_data >> 32); }
int32_t DescriptorOf(const io_uring_cqe& done) { return static_cast<int32_t>(done.user_data); }
bool HasBuffer(const io_uring_cqe& done) { return done.flags & IORING_CQE_F_BUFFER; }
uint16_t BufferOf(const io_uring_cqe& done) { return static_cast<uint16_t>(done.flags >> IORING_CQE_BUFFER_SHIFT); }

}  // namespace

int32_t Ring::Open(bool full, uint32_t entries, uint32_t buffer_count, uint32_t buffer_size) {
  full_ = full;
  // Not DEFER_TASKRUN: its completions do not wake the host's epoll_wait.
  constexpr uint32_t kFullTierFlags =
      IORING_SETUP_SUBMIT_ALL | IORING_SETUP_COOP_TASKRUN | IORING_SETUP_TASKRUN_FLAG | IORING_SETUP_SINGLE_ISSUER;
  const uint32_t flags = full ? kFullTierFlags : 0;
  if (const int32_t failure = queues_.Open(entries, entries * 8, flags)) return failure;
  return buffers_.Open(queues_, buffer_count, buffer_size, full);
}

Ring::~Ring() {
  // A cancellation can miss a request that is just being woken, so they are sent until nothing is left.
  for (size_t fd = 0; in_flight_ > 0; fd = fd < receiving_.size() ? fd : 0) {
    for (; fd < receiving_.size() && !queues_.full(); fd++) {
      if (receiving_[fd]) queues_.Prepare(IORING_OP_ASYNC_CANCEL, -1, Tag(OP_INTERNAL, 0)).addr = Tag(OP_RECEIVE, fd);
    }
    const int32_t submitted = queues_.Submit();
    if (submitted > 0) in_flight_ += submitted;
    const bool may_wait = submitted > 0 || std::find(receiving_.begin(), receiving_.end(), true) == receiving_.end();
    const int32_t result = may_wait ? queues_.WaitForOne() : submitted;
    if (result < 0 && result != -EBUSY && result != -EAGAIN) {
      buffers_.Abandon();
      return;
    }
    queues_.Drain([this](const io_uring_cqe& done) { return Retire(done), true; });
  }
}

int32_t Ring::Submit(View<const Request> requests, Bytes outbox) {
  in_flight_ += buffers_.SubmitReturns(queues_, Tag(OP_INTERNAL, 0));
  // JavaScript on another thread could change the array meanwhile, so the books go by a copy.
  taken_.clear();
  for (size_t index = 0; index < requests.size && !queues_.full(); index++) {
    const Request request = requests[index];
    if (!Prepare(request, outbox)) break;
    taken_.push_back(request);
  }
  if (taken_.empty()) return -EINVAL;

  const int32_t submitted = queues_.Submit();
  const size_t accepted = submitted > 0 ? submitted : 0;
  in_flight_ += accepted;
  for (size_t index = accepted; index < taken_.size(); index++) {
    if (taken_[index].operation == OP_RECEIVE) receiving_[taken_[index].fd] = false;
  }
  return submitted;
}

bool Ring::Prepare(const Request& request, Bytes outbox) {
  const auto [operation, fd, start, length] = request;
  if (fd < 0 || fd >= kMostDescriptors) return false;
  switch (operation) {
    case OP_RECEIVE: {
      if (static_cast<size_t>(fd) >= receiving_.size()) receiving_.resize(fd + 1);
      if (receiving_[fd]) return false;
      receiving_[fd] = true;
      io_uring_sqe& entry = queues_.Prepare(IORING_OP_RECV, fd, Tag(operation, fd));
      entry.flags = IOSQE_BUFFER_SELECT;
      entry.buf_group = ProvidedBuffers::kGroup;
      entry.ioprio = full_ ? IORING_RECV_MULTISHOT : 0;
      entry.len = full_ ? 0 : buffers_.size();
      return true;
    }
    case OP_SEND: {
      if (start < 0 || length <= 0 || size_t(start) + length > outbox.size) return false;
      io_uring_sqe& entry = queues_.Prepare(IORING_OP_SEND, fd, Tag(operation, fd));
      entry.addr = reinterpret_cast<uint64_t>(outbox.data + start);
      entry.len = length;
      // The send then completes within the submission, so none can overtake another, and the kernel keeps no
      // pointer into JavaScript's memory.
      entry.msg_flags = MSG_DONTWAIT | MSG_NOSIGNAL;
      return true;
    }
    case OP_CANCEL:
      queues_.Prepare(IORING_OP_ASYNC_CANCEL, -1, Tag(operation, fd)).addr = Tag(OP_RECEIVE, fd);
      return true;
    default:
      return false;
  }
}

int32_t Ring::Reap(View<Completion> completions, Bytes payload) {
  size_t count = 0, used = 0;
  queues_.Drain([&](const io_uring_cqe& done) {
    if (OperationOf(done) != OP_INTERNAL) {
      const size_t length = HasBuffer(done) && done.res > 0 ? done.res : 0;
      if (count == completions.size || used + length > std::min<size_t>(payload.size, INT32_MAX)) return false;
      if (length > 0) std::memcpy(payload.data + used, buffers_.Data(BufferOf(done)), length);
      const int32_t more = (done.flags & IORING_CQE_F_MORE) != 0;
      completions[count++] = {OperationOf(done), DescriptorOf(done), done.res, static_cast<int32_t>(used), more};
      used += length;
    }
    Retire(done);
    return true;
  });
  buffers_.Publish();
  return static_cast<int32_t>(count);
}

void Ring::Retire(const io_uring_cqe& done) {
  if (HasBuffer(done)) buffers_.GiveBack(BufferOf(done));
  if (done.flags & IORING_CQE_F_MORE) return;
  in_flight_--;
  if (OperationOf(done) == OP_RECEIVE) receiving_[DescriptorOf(done)] = false;
}

}  // namespace anyloop
