// SCM_RIGHTS messages on Unix sockets.
#include <sys/socket.h>

#include <cstring>

#include "descriptors.h"
#include "exports.h"
#include "platform.h"

namespace anyloop {
namespace {

// Linux's limit for one message, and the lowest of the systems.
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
  // The descriptors, and room for the headers and padding around them.
  alignas(cmsghdr) char control[kMostDescriptors * sizeof(int) + 128]{};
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
  return Uninterrupted([&] { return sendmsg(fd, &message.header, platform::kSendFlags); });
}

// `arrived` gets the count, whether any were dropped, and then the descriptors.
int32_t ReceiveDescriptors(Napi::Env env, int32_t fd, Slice bytes, Ints arrived) {
  Message message(bytes);
  if (arrived.size < 2 + sizeof message.control / sizeof(int)) return -EINVAL;
  const int32_t result = Uninterrupted([&] { return platform::ReceiveMessage(fd, &message.header); });
  if (result < 0) return result;

  int32_t count = 0;
  const char* const end = message.control + message.header.msg_controllen;
  // musl's CMSG_NXTHDR compares numbers of different signs.
#pragma GCC diagnostic ignored "-Wsign-compare"
  for (cmsghdr* part = CMSG_FIRSTHDR(&message.header); part; part = CMSG_NXTHDR(&message.header, part)) {
    if (part->cmsg_level != SOL_SOCKET || part->cmsg_type != SCM_RIGHTS) continue;
    const char* const part_end = reinterpret_cast<char*>(part) + part->cmsg_len;
    const char* at = reinterpret_cast<char*>(CMSG_DATA(part));
    for (int descriptor; at + sizeof descriptor <= part_end && at + sizeof descriptor <= end; at += sizeof descriptor) {
      std::memcpy(&descriptor, at, sizeof descriptor);
      arrived[2 + count++] = Descriptors::Of(env).Own(descriptor);
    }
  }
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
