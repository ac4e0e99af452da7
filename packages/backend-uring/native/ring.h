// Turns arrays of numbers into ring requests, and completions back into numbers. Sends finish within the call that
// submits them, and received bytes are copied out, so between calls the kernel holds only memory that the ring owns.
#pragma once

#include <vector>

#include "anyloop/bind.h"
#include "buffers.h"
#include "queues.h"

namespace anyloop {

// The layouts that TypeScript shares; it reads their offsets from the addon. Each starts with its operation.
enum Operation : int32_t { OP_INTERNAL, OP_RECEIVE, OP_SEND, OP_CANCEL };
struct Request {
  int32_t operation, fd, start, length;
};
struct Completion {
  int32_t operation, fd, result;
  // For a receive: where its bytes are in the payload, and whether it goes on.
  int32_t start, more;
};

class Ring : public Object {
 public:
  ~Ring() override;

  int32_t Open(bool full, uint32_t entries, uint32_t buffer_count, uint32_t buffer_size);
  int fd() const { return queues_.fd(); }

  // Gives how many of the requests were taken, in one system call.
  int32_t Submit(View<const Request> requests, Bytes outbox);
  // Gives how many completions were written.
  int32_t Reap(View<Completion> completions, Bytes payload);

 private:
  bool Prepare(const Request& request, Bytes outbox);
  // Keeps the books for one completion.
  void Retire(const io_uring_cqe& done);

  ProvidedBuffers buffers_;
  Queues queues_;
  bool full_ = false;
  size_t in_flight_ = 0;
  // By descriptor: whether a receive is under way, which teardown must cancel.
  std::vector<bool> receiving_;
  std::vector<Request> taken_;
};

}  // namespace anyloop
