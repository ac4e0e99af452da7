// sendfile and splice, on Linux. Elsewhere nothing is exported, and the loop copies.
#include "descriptors.h"
#include "exports.h"
#include "platform.h"

#ifdef __linux__
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#endif

namespace anyloop {

#if defined(__linux__) && !defined(__ANDROID__)
namespace {

int32_t SendFile(int32_t fd, int32_t file, int64_t position, int32_t length) {
  if (length < 0) return -EINVAL;
  const NonBlockingScope non_blocking(fd);
  const platform::SigpipeGuard no_signal(fd);
  off_t offset = position;
  int32_t sent = 0, result;
  // When io_uring has a completion for this thread, it cuts the call short as a signal would. So a short count does
  // not mean that the socket is full.
  do {
    result = Uninterrupted([&] { return sendfile(fd, file, &offset, length - sent); });
  } while (result > 0 && (sent += result) < length);
  // The kernel reports a reset only once, so it must be passed on even if some bytes were sent before it.
  return result < 0 && (sent == 0 || result != -EAGAIN) ? result : sent;
}

int64_t FileSize(int32_t file) {
  struct stat status;
  return fstat(file, &status) < 0 ? -errno : status.st_size;
}

// How many pages of a range are in the page cache: cachestat, from Linux 6.5 on.
int32_t CachedPages(int32_t file, int64_t position, int32_t length) {
  constexpr long kCachestat = 451;
  const uint64_t range[2] = {static_cast<uint64_t>(position), static_cast<uint64_t>(length)};
  uint64_t counts[5] = {};
  return syscall(kCachestat, file, range, counts, 0) < 0 ? -errno : static_cast<int32_t>(counts[0]);
}

// preadv2 with RWF_NOWAIT, which older C libraries lack. It takes the position as two words.
int32_t ReadWithoutWaiting(int fd, void* data, size_t size, int64_t position) {
  constexpr long kNoWait = 8;
  const iovec part{data, size};
  const long low = static_cast<long>(position), high = static_cast<long>(position >> 32);
  return Checked(syscall(SYS_preadv2, long{fd}, &part, 1L, low, high, kNoWait));
}

// 1 if such reads can be made at all. Kernels before 4.6 lack the call, and a sandbox may refuse it.
int32_t CanProbeCache() { return ReadWithoutWaiting(-1, nullptr, 0, 0) == -EBADF; }

// How many bytes at the start of a range are in the page cache. A read of the two bytes on either side of a page
// boundary tests two pages. The range must lie within the file.
int32_t ProbeCache(int32_t file, int64_t position, int32_t length) {
  static const int64_t page_size = sysconf(_SC_PAGESIZE);
  const int64_t end = position + length;
  int64_t known = position;
  while (known < end) {
    const int64_t boundary = (known / page_size + 1) * page_size;
    const int32_t pages = boundary < end ? 2 : 1;
    char bytes[2];
    const int32_t cached = ReadWithoutWaiting(file, bytes, pages, std::min(boundary, end) - 1);
    // tmpfs may refuse such reads, but has no disk to wait for. Only files that live in memory have seals.
    if (cached == -EOPNOTSUPP && fcntl(file, F_GET_SEALS) >= 0) return length;
    if (cached > 0) known = std::min(boundary + (cached - 1) * page_size, end);
    if (cached < pages) break;
  }
  return static_cast<int32_t>(known - position);
}

int32_t Pipe(Napi::Env env, Ints fds, int32_t capacity) {
  int ends[2];
  if (fds.size < 2) return -EINVAL;
  if (pipe2(ends, O_NONBLOCK | O_CLOEXEC) < 0) return -errno;
  // This fails once the user's pipes hold too much memory, and the pipe then works at its default size.
  fcntl(ends[1], F_SETPIPE_SZ, capacity);
  for (size_t end = 0; end < 2; end++) fds[end] = Descriptors::Of(env).Own(ends[end]);
  return 0;
}

int32_t Splice(int32_t from, int32_t to, int32_t length) {
  if (length < 0) return -EINVAL;
  return Uninterrupted([&] { return splice(from, nullptr, to, nullptr, length, SPLICE_F_NONBLOCK); });
}

int32_t SpliceIn(int32_t source, int32_t pipe, int32_t length) {
  const NonBlockingScope non_blocking(source);
  return Splice(source, pipe, length);
}

int32_t SpliceOut(int32_t pipe, int32_t target, int32_t length) {
  const NonBlockingScope non_blocking(target);
  const platform::SigpipeGuard no_signal(target);
  return Splice(pipe, target, length);
}

}  // namespace

void ExportZeroCopy(Napi::Object exports) {
  Export<SendFile>(exports, "sendFile");
  Export<FileSize>(exports, "fileSize");
  Export<CachedPages>(exports, "cachedPages");
  Export<CanProbeCache>(exports, "canProbeCache");
  Export<ProbeCache>(exports, "probeCache");
  Export<Pipe>(exports, "pipe");
  Export<SpliceIn>(exports, "spliceIn");
  Export<SpliceOut>(exports, "spliceOut");
  ExportConstant(exports, "PAGE_SIZE", sysconf(_SC_PAGESIZE));
}
#else
void ExportZeroCopy(Napi::Object) {}
#endif

}  // namespace anyloop
