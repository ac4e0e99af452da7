// SCM_RIGHTS messages on Unix sockets.
#include <sys/socket.h>

#include <cstring>

#include "descriptors.h"
#include "exports.h"
#include "platform.h"

namespace anyloop {
namespace {

// The most that we send in one message: Linux's limit, which is the lowest of the systems'.
constexpr size_t kMostDescriptors = 253;

struct Message {
  explicit Message(Bytes bytes) : data{bytes.data, bytes.size} {
    header.msg_iov = &data;
    header.msg_iovlen = 1;
    header.msg_control = control;
    header.msg_controllen = sizeof control;
  }

  iovec data;
  msghdr header{};
  alignas(cmsghdr) char control[platform::kRoomForDescriptors]{};
};

int32_t SendDescriptors(int32_t fd, Slice bytes, Ints descriptors) {
  if (descriptors.size == 0 || descriptors.size > kMostDescriptors) return -EINVAL;
  const size_t size = descriptors.size * sizeof(int);
  Message message(bytes);
  message.header.msg_controllen = CMSG_SPACE(size);
  cmsghdr* rights = CMSG_FIRSTHDR(&message.header);
  rights->cmsg_level = SOL_SOCKET;
  rights->cmsg_type = SCM_RIGHTS;
  rights->cmsg_len = CMSG_LEN(size);
  std::memcpy(CMSG_DATA(rights), descriptors.data, size);
  // macOS ignores MSG_DONTWAIT when sending.
  const NonBlockingScope non_blocking(fd);
  return Uninterrupted([&] { return platform::SendWithDescriptors(fd, &message.header); });
}

// `arrived` gets the count, whether any were dropped, and then the descriptors.
int32_t ReceiveDescriptors(Napi::Env env, int32_t fd, Slice bytes, Ints arrived) {
  Message message(bytes);
  if (arrived.size < 2 + sizeof message.control / sizeof(int)) return -EINVAL;
  const int32_t result = Uninterrupted([&] { return platform::ReceiveMessage(fd, &message.header); });
  if (result < 0) return result;

  int32_t count = 0;
  platform::ForEachDescriptor(message.header,
                              [&](int descriptor) { arrived[2 + count++] = Descriptors::Of(env).Own(descriptor); });
  arrived[0] = count;
  arrived[1] = (message.header.msg_flags & MSG_CTRUNC) != 0;
  return result;
}

}  // namespace

void ExportDescriptorPassing(Napi::Object exports) {
  Export<SendDescriptors>(exports, "sendDescriptors");
  Export<ReceiveDescriptors>(exports, "receiveDescriptors");
}

}  // namespace anyloop
