// A completion port, with the handles that report to it and all memory that the kernel holds for them.
#pragma once

#include <memory>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "anyloop/bind.h"
#include "anyloop/waiter_thread.h"
#include "resource.h"

namespace anyloop {

class CompletionPort;

enum class Inherited { kRefused, kAccepted };

// One request to the kernel. JavaScript knows it by an id of its own choosing.
struct Operation : OVERLAPPED {
  Operation() : OVERLAPPED() {}

  int32_t id = 0;
  std::shared_ptr<Resource> target;
  // The socket that an accept fills, or the file that a reopen makes.
  std::shared_ptr<Resource> product;
  std::vector<uint8_t> buffer;
  // Whether JavaScript will take `buffer` after a success.
  bool has_output = false;
  // Turns a success and its byte count into the result that JavaScript gets.
  int32_t (*conclude)(CompletionPort&, Operation&, int32_t count) = nullptr;
  // What `CompletionPort::StartOnThread` runs, and the port to which its result goes.
  int32_t (*blocking_call)(Operation&) = nullptr;
  HANDLE port = nullptr;
};

class CompletionPort final : public Object, WaiterThread::Wait {
 public:
  static constexpr size_t kBatchSize = 1024;
  // What `Collect` writes for each completion: the id and the result.
  static constexpr size_t kCompletionWords = 2;

  explicit CompletionPort(HANDLE handle) : handle_(handle) {}
  ~CompletionPort() override;

  WaiterThread& waiter() { return waiter_; }
  void Interrupt() override;

  // Takes a handle over and gives its number.
  int32_t Own(HANDLE handle, Resource::Kind kind) { return Own(std::make_shared<Resource>(handle, kind)); }
  int32_t Own(std::shared_ptr<Resource> resource);
  std::shared_ptr<Resource> Find(int32_t handle) const;
  // The handle closes as soon as no operation is using it.
  void Release(int32_t handle) { resources_.erase(handle); }

  // Starts operation `id` on `handle`. `issue` gives a count or a failure, or `kPending`; so does this.
  // An inherited handle sends no packet here, so only an `issue` that gives it to `StartOnThread` may accept one.
  template <typename Issue>
  int32_t Start(int32_t id, int32_t handle, Issue issue, Inherited inherited = Inherited::kRefused) {
    if (const int32_t refusal = Prepare(id, handle, inherited); refusal < 0) return refusal;
    Operation& operation = *operations_[id];
    const int32_t result = issue(operation);
    if (result != kPending && (result < 0 || operation.target->skips_on_success())) return Finish(operation, result);
    pending_.insert(&operation);
    return kPending;
  }

  // An `issue` for a call that may block: runs it in the system's thread pool, and posts its result.
  int32_t StartOnThread(Operation& operation, int32_t (*call)(Operation&));
  void Cancel(int32_t id);
  // Waits for packets, and keeps them for `Collect`. Only one thread may be in these two at a time.
  void Dequeue(DWORD timeout);
  // Reports the operations whose packets have been dequeued, and gives the count.
  int32_t Collect(Ints completions);
  // Copies out and frees what a finished operation brought, and gives the length.
  int32_t TakeOutput(int32_t id, Bytes output);

 private:
  void Block() override { Dequeue(INFINITE); }
  int32_t Prepare(int32_t id, int32_t handle, Inherited inherited);
  int32_t Finish(Operation& operation, int32_t result);
  Operation* Lookup(int32_t id) const;
  bool IsPending(const Operation* operation) const { return pending_.count(operation) > 0; }

  const HANDLE handle_;
  std::unordered_map<int32_t, std::shared_ptr<Resource>> resources_;
  std::vector<std::unique_ptr<Operation>> operations_;
  // The operations whose packets are still to come.
  std::unordered_set<const OVERLAPPED*> pending_;
  OVERLAPPED_ENTRY packets_[kBatchSize];
  ULONG packet_count_ = 0;
  WaiterThread waiter_{*this};
};

// The result of an overlapped call that returns a BOOL.
inline int32_t Issued(BOOL succeeded, const Operation& operation) {
  return succeeded ? static_cast<int32_t>(operation.InternalHigh) : LastFailure();
}

}  // namespace anyloop
