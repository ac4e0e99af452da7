#include <cstddef>

#include "files.h"
#include "ring.h"

namespace anyloop {
namespace {

constexpr int32_t kLargest = 1 << 15;

bool IsPowerOfTwo(int32_t value) { return value > 0 && value <= kLargest && (value & (value - 1)) == 0; }

template <typename Record>
View<Record> AsRecords(Ints words) {
  return {reinterpret_cast<Record*>(words.data), words.size * sizeof(int32_t) / sizeof(Record)};
}

int32_t Open(Napi::Env env, bool full, int32_t entries, int32_t buffer_count, int32_t buffer_size) {
  if (!IsPowerOfTwo(entries) || !IsPowerOfTwo(buffer_count) || !IsPowerOfTwo(buffer_size)) return -EINVAL;
  auto ring = std::make_unique<Ring>();
  const int32_t result = ring->Open(full, entries, buffer_count, buffer_size);
  return result < 0 ? result : Objects::Of(env).Add(std::move(ring));
}

int32_t Descriptor(Ring* ring) { return ring->fd(); }

int32_t Submit(Ring* ring, Ints words, int32_t first, int32_t end, Bytes outbox) {
  const View<const Request> all = AsRecords<const Request>(words);
  if (first < 0 || end < first || static_cast<size_t>(end) > all.size) return -EINVAL;
  return ring->Submit({all.data + first, static_cast<size_t>(end - first)}, outbox);
}

int32_t Reap(Ring* ring, Ints words, Bytes payload) { return ring->Reap(AsRecords<Completion>(words), payload); }

Napi::Object Init(Napi::Env, Napi::Object exports) {
  Export<Open>(exports, "open");
  Export<Descriptor>(exports, "descriptor");
  Export<Submit>(exports, "submit");
  Export<Reap>(exports, "reap");
  Export<Destroy<Ring>>(exports, "close");
  ANYLOOP_EXPORT_CONSTANT(exports, OP_RECEIVE);
  ANYLOOP_EXPORT_CONSTANT(exports, OP_SEND);
  ANYLOOP_EXPORT_CONSTANT(exports, OP_CANCEL);
  constexpr size_t kWord = sizeof(int32_t);
  ExportConstant(exports, "REQUEST_FD", offsetof(Request, fd) / kWord);
  ExportConstant(exports, "REQUEST_START", offsetof(Request, start) / kWord);
  ExportConstant(exports, "REQUEST_LENGTH", offsetof(Request, length) / kWord);
  ExportConstant(exports, "COMPLETION_FD", offsetof(Completion, fd) / kWord);
  ExportConstant(exports, "COMPLETION_RESULT", offsetof(Completion, result) / kWord);
  ExportConstant(exports, "COMPLETION_START", offsetof(Completion, start) / kWord);
  ExportConstant(exports, "COMPLETION_MORE", offsetof(Completion, more) / kWord);
  ExportConstant(exports, "REQUEST_WORDS", sizeof(Request) / kWord);
  ExportConstant(exports, "COMPLETION_WORDS", sizeof(Completion) / kWord);
  ExportFiles(exports);
  return exports;
}

}  // namespace

NODE_API_MODULE(uring, Init)

}  // namespace anyloop
