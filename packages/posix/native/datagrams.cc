// Sends and receives batches of datagrams: with one call on Linux, and one call each elsewhere.
#define __APPLE_USE_RFC_3542
#include <netinet/in.h>
#include <sys/socket.h>

#include <cstring>

#include "anyloop/bind.h"
#include "anyloop/unix.h"
#include "exports.h"
#include "platform.h"

namespace anyloop {
namespace {

constexpr size_t kMostMessages = 64;
constexpr size_t kNameSize = sizeof(sockaddr_storage);

// A message is a row of these in a table, a part of the payload, and a slot of `kNameSize` among the names.
// With a segment size, it is several datagrams of that size, of which the last may be shorter.
enum Column { kStart, kLength, kNameLength, kSegment, kTrafficClass, kColumns };

#ifdef __linux__
constexpr int kSegmentOption = 103, kCoalesceOption = 104;  // UDP_SEGMENT and UDP_GRO, which older headers lack
constexpr int kTosMessage = IP_TOS;
constexpr int kSharedPortOption = SO_REUSEADDR;
using Message = mmsghdr;

int SendMessages(int fd, Message* messages, int count) { return sendmmsg(fd, messages, count, platform::kSendFlags); }
int ReceiveMessages(int fd, Message* messages, int count) {
  return recvmmsg(fd, messages, count, MSG_DONTWAIT | MSG_CMSG_CLOEXEC, nullptr);
}
#else
constexpr int kSegmentOption = -1, kCoalesceOption = -1;
constexpr int kTosMessage = IP_RECVTOS;
constexpr int kSharedPortOption = SO_REUSEPORT;
struct Message {
  msghdr msg_hdr;
  unsigned msg_len;
};

template <typename Call>
int OneByOne(Message* messages, int count, Call call) {
  for (int index = 0; index < count; index++) {
    const ssize_t length = call(&messages[index].msg_hdr);
    if (length < 0) return index > 0 ? index : -1;
    messages[index].msg_len = static_cast<unsigned>(length);
  }
  return count;
}

int SendMessages(int fd, Message* messages, int count) {
  return OneByOne(messages, count, [fd](msghdr* header) { return sendmsg(fd, header, platform::kSendFlags); });
}
int ReceiveMessages(int fd, Message* messages, int count) {
  return OneByOne(messages, count, [fd](msghdr* header) { return platform::ReceiveMessage(fd, header); });
}
#endif

// The kernel's description of a batch, which points into the caller's arrays for the length of one call.
struct Batch {
  struct Control {
    alignas(cmsghdr) char bytes[64];
  };
  Message messages[kMostMessages];
  iovec parts[kMostMessages];
  Control controls[kMostMessages];

  bool Describe(Bytes payload, Bytes names, Ints table, size_t count) {
    if (count > kMostMessages || names.size < count * kNameSize || table.size < count * kColumns) return false;
    for (size_t index = 0; index < count; index++) {
      const int32_t* row = &table[index * kColumns];
      const size_t start = static_cast<uint32_t>(row[kStart]), length = static_cast<uint32_t>(row[kLength]);
      const socklen_t name_length = row[kNameLength];
      if (start > payload.size || length > payload.size - start || name_length > kNameSize) return false;
      parts[index] = {payload.data + start, length};
      msghdr& header = (messages[index] = {}).msg_hdr;
      header.msg_iov = &parts[index];
      header.msg_iovlen = 1;
      header.msg_name = name_length > 0 ? &names[index * kNameSize] : nullptr;
      header.msg_namelen = name_length;
    }
    return true;
  }

  msghdr& WithControl(size_t index, socklen_t length) {
    msghdr& header = messages[index].msg_hdr;
    header.msg_control = controls[index].bytes;
    header.msg_controllen = length;
    return header;
  }
};

// Gives the number of messages sent.
int32_t SendBatch(int32_t fd, Bytes payload, Bytes names, Ints table, int32_t count) {
  Batch batch;
  if (!batch.Describe(payload, names, table, count)) return -EINVAL;
  for (int32_t index = 0; index < count; index++) {
    const uint16_t segment = static_cast<uint16_t>(table[index * kColumns + kSegment]);
    if (segment == 0) continue;
    batch.controls[index] = {};
    cmsghdr* part = CMSG_FIRSTHDR(&batch.WithControl(index, CMSG_SPACE(sizeof segment)));
    part->cmsg_level = IPPROTO_UDP;
    part->cmsg_type = kSegmentOption;
    part->cmsg_len = CMSG_LEN(sizeof segment);
    std::memcpy(CMSG_DATA(part), &segment, sizeof segment);
  }
  return Uninterrupted([&] { return SendMessages(fd, batch.messages, count); });
}

void ReadControl(msghdr& header, int32_t* row) {
  row[kSegment] = 0;
  row[kTrafficClass] = -1;
  // musl's CMSG_NXTHDR compares numbers of different signs.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wsign-compare"
  for (cmsghdr* part = CMSG_FIRSTHDR(&header); part; part = CMSG_NXTHDR(&header, part)) {
#pragma GCC diagnostic pop
    const auto is = [part](int level, int type) { return part->cmsg_level == level && part->cmsg_type == type; };
    if (is(IPPROTO_IP, kTosMessage)) row[kTrafficClass] = *CMSG_DATA(part);
    if (is(IPPROTO_IPV6, IPV6_TCLASS)) std::memcpy(&row[kTrafficClass], CMSG_DATA(part), sizeof(int32_t));
    if (is(IPPROTO_UDP, kCoalesceOption)) std::memcpy(&row[kSegment], CMSG_DATA(part), sizeof(int32_t));
  }
}

// `slots` says where each message may go, and `arrived` gets what came. Gives the number of messages.
int32_t ReceiveBatch(int32_t fd, Bytes payload, Bytes names, Ints slots, Ints arrived, int32_t count) {
  Batch batch;
  if (!batch.Describe(payload, names, slots, count) || arrived.size < slots.size) return -EINVAL;
  for (int32_t index = 0; index < count; index++) batch.WithControl(index, sizeof(Batch::Control));
  const int32_t result = Uninterrupted([&] { return ReceiveMessages(fd, batch.messages, count); });
  for (int32_t index = 0; index < result; index++) {
    msghdr& header = batch.messages[index].msg_hdr;
    int32_t* row = &arrived[index * kColumns];
    row[kStart] = slots[index * kColumns + kStart];
    row[kLength] = header.msg_flags & MSG_TRUNC ? -EMSGSIZE : static_cast<int32_t>(batch.messages[index].msg_len);
    row[kNameLength] = static_cast<int32_t>(header.msg_namelen);
    ReadControl(header, row);
    // The sender of a Unix datagram can attach descriptors, which nobody here would close.
    platform::ForEachDescriptor(header, close);
  }
  return result;
}

}  // namespace

void ExportDatagrams(Napi::Object exports) {
  Export<SendBatch>(exports, "sendBatch");
  Export<ReceiveBatch>(exports, "receiveBatch");

  ExportConstant(exports, "MOST_MESSAGES", kMostMessages);
  ExportConstant(exports, "NAME_SIZE", kNameSize);
  ExportConstant(exports, "COLUMNS", kColumns);
  ExportConstant(exports, "START_COLUMN", kStart);
  ExportConstant(exports, "LENGTH_COLUMN", kLength);
  ExportConstant(exports, "NAME_LENGTH_COLUMN", kNameLength);
  ExportConstant(exports, "SEGMENT_COLUMN", kSegment);
  ExportConstant(exports, "TRAFFIC_CLASS_COLUMN", kTrafficClass);

  ExportConstant(exports, "UDP_SEGMENT", kSegmentOption);
  ExportConstant(exports, "UDP_GRO", kCoalesceOption);
  ExportConstant(exports, "SO_REUSEADDR_SHARED", kSharedPortOption);
  ANYLOOP_EXPORT_CONSTANT(exports, SOCK_DGRAM);
  ANYLOOP_EXPORT_CONSTANT(exports, SO_BROADCAST);
  ANYLOOP_EXPORT_CONSTANT(exports, IPPROTO_IP);
  ANYLOOP_EXPORT_CONSTANT(exports, IPPROTO_UDP);
  ANYLOOP_EXPORT_CONSTANT(exports, IP_ADD_MEMBERSHIP);
  ANYLOOP_EXPORT_CONSTANT(exports, IP_DROP_MEMBERSHIP);
  ANYLOOP_EXPORT_CONSTANT(exports, IP_MULTICAST_IF);
  ANYLOOP_EXPORT_CONSTANT(exports, IP_MULTICAST_LOOP);
  ANYLOOP_EXPORT_CONSTANT(exports, IP_MULTICAST_TTL);
  ANYLOOP_EXPORT_CONSTANT(exports, IP_RECVTOS);
  ANYLOOP_EXPORT_CONSTANT(exports, IP_TOS);
  ANYLOOP_EXPORT_CONSTANT(exports, IP_TTL);
  ANYLOOP_EXPORT_CONSTANT(exports, IPV6_JOIN_GROUP);
  ANYLOOP_EXPORT_CONSTANT(exports, IPV6_LEAVE_GROUP);
  ANYLOOP_EXPORT_CONSTANT(exports, IPV6_MULTICAST_HOPS);
  ANYLOOP_EXPORT_CONSTANT(exports, IPV6_MULTICAST_IF);
  ANYLOOP_EXPORT_CONSTANT(exports, IPV6_MULTICAST_LOOP);
  ANYLOOP_EXPORT_CONSTANT(exports, IPV6_RECVTCLASS);
  ANYLOOP_EXPORT_CONSTANT(exports, IPV6_TCLASS);
  ANYLOOP_EXPORT_CONSTANT(exports, IPV6_UNICAST_HOPS);
}

}  // namespace anyloop
