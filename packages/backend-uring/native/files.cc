// File reads, writes and syncs, on a ring of their own so that a slow disk shares no queue with the sockets.
// Each request has a slot, which owns its bytes for as long as the kernel may touch them.
#include "files.h"

#include <array>
#include <new>

#include "anyloop/bind.h"
#include "queues.h"

namespace anyloop {
namespace {

constexpr uint32_t kSlots = 128;
constexpr int32_t kLargestTransfer = 512 * 1024;
// A slot keeps a buffer up to this size for its next request.
constexpr size_t kLargestKept = 64 * 1024;

class FileRing : public Object {
 public:
  int32_t Open() { return queues_.Open(kSlots, 2 * kSlots, 0); }
  int fd() const { return queues_.fd(); }

  ~FileRing() override {
    for (uint32_t id = 0; id < kSlots; id++) {
      if (!slots_[id].IsSubmitted()) continue;
      queues_.Prepare(IORING_OP_ASYNC_CANCEL, -1, kSlots).addr = id;
      queues_.Submit();
    }
    // What has reached the disk cannot be cancelled, and has to be waited for.
    while (std::any_of(slots_.begin(), slots_.end(), [](const Slot& slot) { return slot.IsSubmitted(); })) {
      if (queues_.WaitForOne() < 0) break;
      queues_.Drain([this](const io_uring_cqe& done) {
        if (done.user_data < kSlots) slots_[done.user_data].state = State::kFree;
        return true;
      });
    }
    // Leaking is the only safe way to let go of memory that the kernel may still write to.
    for (Slot& slot : slots_) {
      if (slot.IsSubmitted()) static_cast<void>(slot.bytes.release());
    }
  }

  // Readies a request with a buffer of `length` bytes for the next `Submit`. `fill` completes it.
  template <typename Fill>
  int32_t Stage(int32_t id, uint8_t opcode, int32_t file, int64_t position, int64_t length, Fill fill) {
    if (static_cast<uint32_t>(id) >= kSlots || slots_[id].state != State::kFree) return -EINVAL;
    if (position < 0 || length < 0 || length > kLargestTransfer) return -EINVAL;
    Slot& slot = slots_[id];
    if (!slot.Reserve(static_cast<size_t>(length))) return -ENOMEM;
    slot.state = State::kStaged;
    io_uring_sqe& entry = slot.request = {};
    entry.opcode = opcode;
    entry.fd = file;
    entry.user_data = id;
    entry.off = position;
    entry.len = static_cast<uint32_t>(length);
    if (length > 0) entry.addr = reinterpret_cast<uint64_t>(slot.bytes.get());
    fill(entry, slot.bytes.get());
    return 0;
  }

  // Gives how many staged requests the kernel did not take.
  int32_t Submit() {
    Slot* staged[kSlots];
    int32_t count = 0;
    for (Slot& slot : slots_) {
      if (slot.state != State::kStaged) continue;
      queues_.Prepare(IORING_OP_NOP, -1, 0) = slot.request;
      staged[count++] = &slot;
    }
    const int32_t taken = std::max(queues_.Submit(), 0);
    for (int32_t index = 0; index < taken; index++) staged[index]->state = State::kSubmitted;
    return count - taken;
  }

  // Takes one completion and gives its slot. A read's bytes go to `payload`.
  int32_t Finish(Ints result, Bytes payload) {
    if (result.size < 1 || payload.size < kLargestTransfer) return -EINVAL;
    int32_t id = -EAGAIN;
    queues_.Drain([&](const io_uring_cqe& done) {
      if (id >= 0) return false;
      id = static_cast<int32_t>(done.user_data);
      result[0] = done.res;
      Slot& slot = slots_[id];
      if (slot.request.opcode == IORING_OP_READ && done.res > 0) std::memcpy(payload.data, slot.bytes.get(), done.res);
      slot.state = State::kFree;
      if (slot.capacity > kLargestKept) slot.Release();
      return true;
    });
    return id;
  }

 private:
  enum class State { kFree, kStaged, kSubmitted };
  struct Slot {
    std::unique_ptr<uint8_t[]> bytes;
    size_t capacity = 0;
    State state = State::kFree;
    io_uring_sqe request;

    bool IsSubmitted() const { return state == State::kSubmitted; }
    void Release() {
      bytes.reset();
      capacity = 0;
    }
    bool Reserve(size_t length) {
      if (length <= capacity) return true;
      bytes.reset(new (std::nothrow) uint8_t[length]);
      capacity = bytes ? length : 0;
      return capacity > 0;
    }
  };

  std::array<Slot, kSlots> slots_;
  Queues queues_;
};

int32_t Open(Napi::Env env) {
  auto ring = std::make_unique<FileRing>();
  const int32_t result = ring->Open();
  return result < 0 ? result : Objects::Of(env).Add(std::move(ring));
}

int32_t Descriptor(FileRing* ring) { return ring->fd(); }

int32_t Read(FileRing* ring, int32_t slot, int32_t file, int32_t length, int64_t position) {
  return ring->Stage(slot, IORING_OP_READ, file, position, length, [](io_uring_sqe&, uint8_t*) {});
}

int32_t Write(FileRing* ring, int32_t slot, int32_t file, Bytes bytes, int64_t position) {
  return ring->Stage(slot, IORING_OP_WRITE, file, position, bytes.size, [&](io_uring_sqe& entry, uint8_t* copy) {
    std::copy_n(bytes.data, bytes.size, copy);
    // Tried during the submission, a write to a file opened with O_SYNC could wait for the disk there.
    entry.flags = IOSQE_ASYNC;
  });
}

int32_t Sync(FileRing* ring, int32_t slot, int32_t file, bool data_only) {
  return ring->Stage(slot, IORING_OP_FSYNC, file, 0, 0,
                     [&](io_uring_sqe& entry, uint8_t*) { entry.fsync_flags = data_only ? IORING_FSYNC_DATASYNC : 0; });
}

int32_t Submit(FileRing* ring) { return ring->Submit(); }
int32_t Finish(FileRing* ring, Ints result, Bytes payload) { return ring->Finish(result, payload); }

}  // namespace

void ExportFiles(Napi::Object exports) {
  Export<Open>(exports, "openFileRing");
  Export<Descriptor>(exports, "fileRingDescriptor");
  Export<Read>(exports, "readFile");
  Export<Write>(exports, "writeFile");
  Export<Sync>(exports, "syncFile");
  Export<Submit>(exports, "submitFileRequests");
  Export<Finish>(exports, "finishFileRequest");
  Export<Destroy<FileRing>>(exports, "closeFileRing");
  ExportConstant(exports, "FILE_SLOTS", kSlots);
  ExportConstant(exports, "LARGEST_FILE_TRANSFER", kLargestTransfer);
}

}  // namespace anyloop
