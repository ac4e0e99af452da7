#include "port.h"

#include <algorithm>

#include "exports.h"

namespace anyloop {
namespace {

constexpr int32_t kMostOperations = 1 << 24;
constexpr DWORD kMomentMs = 20;
// The key of a packet from `StartOnThread`, whose byte count is the result itself.
constexpr ULONG_PTR kFromThread = 1;

int32_t ResultOf(const OVERLAPPED_ENTRY& packet) {
  const auto status = static_cast<NTSTATUS>(packet.lpOverlapped->Internal);
  if (packet.lpCompletionKey != kFromThread && status < 0) return StatusFailure(status);
  return static_cast<int32_t>(packet.dwNumberOfBytesTransferred);
}

void CALLBACK RunBlockingCall(PTP_CALLBACK_INSTANCE instance, void* context) {
  CallbackMayRunLong(instance);
  auto& operation = *static_cast<Operation*>(context);
  const int32_t result = operation.blocking_call(operation);
  // The port cannot close without this packet.
  while (!PostQueuedCompletionStatus(operation.port, static_cast<DWORD>(result), kFromThread, &operation)) {
    Sleep(kMomentMs);
  }
}

}  // namespace

CompletionPort::~CompletionPort() {
  waiter_.Stop();
  // Calls on threads get a moment first, since one may be a last write, and one that has not begun cannot be cancelled.
  for (const auto& operation : operations_) {
    if (operation && !operation->blocking_call) Cancel(operation->id);
  }
  std::vector<int32_t> ignored(kBatchSize * kCompletionWords);
  while (Collect({ignored.data(), ignored.size()}), !pending_.empty()) {
    Dequeue(kMomentMs);
    for (size_t id = 0; packet_count_ == 0 && id < operations_.size(); id++) Cancel(static_cast<int32_t>(id));
  }
  CloseHandle(handle_);
}

void CompletionPort::Interrupt() { PostQueuedCompletionStatus(handle_, 0, 0, nullptr); }

int32_t CompletionPort::Own(std::shared_ptr<Resource> resource) {
  const int32_t number = NumberOf(resource->handle());
  resources_[number] = std::move(resource);
  return number;
}

std::shared_ptr<Resource> CompletionPort::Find(int32_t handle) const {
  const auto found = resources_.find(handle);
  return found == resources_.end() ? nullptr : found->second;
}

int32_t CompletionPort::StartOnThread(Operation& operation, int32_t (*call)(Operation&)) {
  operation.blocking_call = call;
  operation.port = handle_;
  return TrySubmitThreadpoolCallback(RunBlockingCall, &operation, nullptr) ? kPending : LastFailure();
}

void CompletionPort::Cancel(int32_t id) {
  Operation* operation = Lookup(id);
  // A synchronous call can be cancelled only along with all others on its handle.
  if (IsPending(operation)) operation->target->Cancel(operation->blocking_call ? nullptr : operation);
}

int32_t CompletionPort::Collect(Ints completions) {
  if (completions.size < kBatchSize * kCompletionWords) return Failure(ERROR_INSUFFICIENT_BUFFER);
  waiter_.Park();
  int32_t count = 0;
  for (ULONG index = 0; index < packet_count_; index++) {
    const OVERLAPPED_ENTRY& packet = packets_[index];
    // Whoever has a socket's number or a duplicate of it, even in another process, sends packets here too.
    if (pending_.erase(packet.lpOverlapped) == 0) continue;
    auto& operation = *static_cast<Operation*>(packet.lpOverlapped);
    int32_t* words = &completions[count++ * kCompletionWords];
    words[0] = operation.id;
    words[1] = Finish(operation, ResultOf(packet));
  }
  packet_count_ = 0;
  return count;
}

int32_t CompletionPort::TakeOutput(int32_t id, Bytes output) {
  Operation* operation = Lookup(id);
  if (operation == nullptr || IsPending(operation)) return Failure(ERROR_INVALID_PARAMETER);
  const size_t length = std::min(operation->buffer.size(), output.size);
  std::copy_n(operation->buffer.data(), length, output.data);
  operations_[id].reset();
  return static_cast<int32_t>(length);
}

void CompletionPort::Dequeue(DWORD timeout) {
  ULONG count = 0;
  const auto room = static_cast<ULONG>(kBatchSize - packet_count_);
  if (room > 0 && GetQueuedCompletionStatusEx(handle_, packets_ + packet_count_, room, &count, timeout, FALSE)) {
    packet_count_ += count;
  }
}

int32_t CompletionPort::Prepare(int32_t id, int32_t handle, Inherited inherited) {
  if (id < 0 || id >= kMostOperations || IsPending(Lookup(id))) return Failure(ERROR_INVALID_PARAMETER);
  std::shared_ptr<Resource> target = Find(handle);
  if (!target || (target->kind() == Resource::Kind::kInherited && inherited == Inherited::kRefused)) {
    return Failure(ERROR_INVALID_HANDLE);
  }
  if (const int32_t refusal = target->Associate(handle_); refusal < 0) return refusal;

  if (static_cast<size_t>(id) >= operations_.size()) operations_.resize(id + 1);
  operations_[id] = std::make_unique<Operation>();
  operations_[id]->id = id;
  operations_[id]->target = std::move(target);
  return 0;
}

int32_t CompletionPort::Finish(Operation& operation, int32_t result) {
  if (result >= 0 && operation.conclude) result = operation.conclude(*this, operation, result);
  operation.target.reset();
  operation.product.reset();
  if (result < 0 || !operation.has_output) operations_[operation.id].reset();
  return result;
}

Operation* CompletionPort::Lookup(int32_t id) const {
  return id >= 0 && static_cast<size_t>(id) < operations_.size() ? operations_[id].get() : nullptr;
}

namespace {

int32_t Open(Napi::Env env, Napi::Function on_wake) {
  // No limit on concurrency: a thread that has dequeued counts as running until it dequeues again.
  const HANDLE handle = CreateIoCompletionPort(INVALID_HANDLE_VALUE, nullptr, 0, MAXDWORD);
  if (handle == nullptr) return LastFailure();
  auto port = std::make_unique<CompletionPort>(handle);
  if (!port->waiter().Start(env, on_wake)) return Failure(ERROR_NOT_SUPPORTED);
  return Objects::Of(env).Add(std::move(port));
}

// Takes packets off the port on the calling thread, for the next `Collect`.
void Dequeue(CompletionPort* port, int32_t milliseconds) {
  port->waiter().Park();
  port->Dequeue(std::max(milliseconds, 0));
}

void Arm(CompletionPort* port) { port->waiter().Arm(); }
void Wake(CompletionPort* port) { port->Interrupt(); }
int32_t Collect(CompletionPort* port, Ints completions) { return port->Collect(completions); }
int32_t TakeOutput(CompletionPort* port, int32_t id, Bytes output) { return port->TakeOutput(id, output); }
void Cancel(CompletionPort* port, int32_t id) { port->Cancel(id); }
void Release(CompletionPort* port, int32_t handle) { port->Release(handle); }

}  // namespace

void ExportPort(Napi::Object exports) {
  Export<Open>(exports, "openPort");
  Export<Destroy<CompletionPort>>(exports, "closePort");
  Export<Arm>(exports, "arm");
  Export<Wake>(exports, "wake");
  Export<Dequeue>(exports, "dequeue");
  Export<Collect>(exports, "collect");
  Export<TakeOutput>(exports, "takeOutput");
  Export<Cancel>(exports, "cancel");
  Export<Release>(exports, "release");
  ExportConstant(exports, "PENDING", kPending);
  ExportConstant(exports, "BATCH_SIZE", CompletionPort::kBatchSize);
  ExportConstant(exports, "COMPLETION_WORDS", CompletionPort::kCompletionWords);
}

}  // namespace anyloop
