// Owning descriptors, and reading and writing those that are not sockets.
#include "descriptors.h"

#include <cstdlib>

#include "exports.h"
#include "platform.h"

namespace anyloop {

SocketFile::SocketFile(const char* path) {
  if (realpath(path, path_) == nullptr || lstat(path_, &made_) < 0 || !S_ISSOCK(made_.st_mode)) path_[0] = '\0';
}

// The socket is still open here, so no other file can have been given the same inode number.
SocketFile::~SocketFile() {
  struct stat now;
  if (lstat(path_, &now) == 0 && now.st_dev == made_.st_dev && now.st_ino == made_.st_ino) unlink(path_);
}

Descriptors::~Descriptors() {
  // The standard streams are the whole process's, even if this thread had adopted them.
  for (size_t fd = STDERR_FILENO + 1; fd < owned_.size(); fd++) Close(static_cast<int32_t>(fd));
}

int32_t Descriptors::Own(int32_t result) {
  if (result < 0) return result;
  if (static_cast<size_t>(result) >= owned_.size()) owned_.resize(result + 1);
  owned_[result] = true;
  return result;
}

bool Descriptors::Disown(int32_t fd) {
  if (!Owns(fd)) return false;
  owned_[fd] = false;
  return true;
}

int32_t Descriptors::Close(int32_t fd) {
  if (!Disown(fd)) return -EBADF;
  if (static_cast<size_t>(fd) < socket_files_.size()) socket_files_[fd].reset();
  if (fd > STDERR_FILENO) return close(fd) == 0 || errno == EINTR ? 0 : -errno;
  // Were a standard stream's number free, the next socket would take it and get the program's log.
  const UniqueFd null(open("/dev/null", O_RDWR | O_CLOEXEC));
  return null && dup2(null.get(), fd) == fd ? 0 : -errno;
}

void Descriptors::OwnSocketFile(int32_t fd, const char* path) {
  if (!Owns(fd)) return;
  if (static_cast<size_t>(fd) >= socket_files_.size()) socket_files_.resize(fd + 1);
  socket_files_[fd] = std::make_unique<SocketFile>(path);
}

namespace {

int32_t Adopt(Napi::Env env, int32_t fd) {
  Descriptors& descriptors = Descriptors::Of(env);
  if (descriptors.Owns(fd)) return -EBUSY;
  // Children are meant to inherit the standard streams.
  const int result = fd > STDERR_FILENO ? fcntl(fd, F_SETFD, FD_CLOEXEC) : fcntl(fd, F_GETFD);
  return result < 0 ? -errno : descriptors.Own(fd);
}

int32_t Close(Napi::Env env, int32_t fd) { return Descriptors::Of(env).Close(fd); }
void Disown(Napi::Env env, int32_t fd) { Descriptors::Of(env).Disown(fd); }
void OwnSocketFile(Napi::Env env, int32_t fd, const Text& path) { Descriptors::Of(env).OwnSocketFile(fd, path.value); }
void RemoveSocketFiles(Napi::Env env) { Descriptors::Of(env).RemoveSocketFiles(); }
int32_t Duplicate(Napi::Env env, int32_t fd) { return Descriptors::Of(env).Own(Checked(DuplicateOf(fd))); }
int32_t StatusFlags(int32_t fd) { return Checked(fcntl(fd, F_GETFL)); }
int32_t StopBlocking(int32_t fd) { return Checked(fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) | O_NONBLOCK)); }

int32_t Read(int32_t fd, Slice bytes) {
  const NonBlockingScope non_blocking(fd);
  return Uninterrupted([&] { return read(fd, bytes.data, bytes.size); });
}

int32_t Write(int32_t fd, Slice bytes) {
  const NonBlockingScope non_blocking(fd);
  const platform::SigpipeGuard no_signal(fd);
  return Uninterrupted([&] { return platform::WithCauseOfFailure(fd, write(fd, bytes.data, bytes.size)); });
}

}  // namespace

void ExportDescriptors(Napi::Object exports) {
  Export<Adopt>(exports, "adopt");
  Export<Close>(exports, "close");
  Export<Disown>(exports, "disown");
  Export<OwnSocketFile>(exports, "ownSocketFile");
  Export<RemoveSocketFiles>(exports, "removeSocketFiles");
  Export<Duplicate>(exports, "duplicate");
  Export<StatusFlags>(exports, "statusFlags");
  Export<StopBlocking>(exports, "stopBlocking");
  Export<Read>(exports, "read");
  Export<Write>(exports, "write");
}

}  // namespace anyloop
