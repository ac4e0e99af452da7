// Reading from the page cache without waiting for the disk, on Linux. Elsewhere nothing is exported.
#include "anyloop/bind.h"
#include "anyloop/unix.h"
#include "exports.h"

#ifdef __linux__
#include <fcntl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#endif

namespace anyloop {

#if defined(__linux__) && !defined(__ANDROID__)
namespace {

// preadv2, which older C libraries lack. It takes the position as two words.
int32_t ReadAt(int32_t file, Slice bytes, int64_t position, bool may_wait) {
  constexpr long kNoWait = 8;
  const iovec part{bytes.data, bytes.size};
  const long low = static_cast<long>(position), high = static_cast<long>(position >> 32);
  return Uninterrupted([&] { return syscall(SYS_preadv2, long{file}, &part, 1L, low, high, may_wait ? 0L : kNoWait); });
}

// Only files that live in memory have seals. Unlike fstatfs, asking never reaches a network file system.
int32_t Seals(int32_t file) { return Checked(fcntl(file, F_GET_SEALS)); }

}  // namespace

void ExportFiles(Napi::Object exports) {
  Export<ReadAt>(exports, "readAt");
  Export<Seals>(exports, "seals");
}
#else
void ExportFiles(Napi::Object) {}
#endif

}  // namespace anyloop
