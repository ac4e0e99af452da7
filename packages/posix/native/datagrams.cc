// Sends and receives batches of datagrams: with one call on Linux, and one call each elsewhere.
#define __APPLE_USE_RFC_3542
#include <netinet/in.h>
#include <sys/socket.h>

#include <cstddef>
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
// The last four columns hold this host's end of it as an IPv6 address, in which IPv4 is mapped, or zeros for none.
enum Column { kStart, kLength, kNameLength, kSegment, kTrafficClass, kLocalHost, kColumns = kLocalHost + 4 };

// Where a mapped address has its IPv4 part.
constexpr size_t kMappedOffset = 12;

// How a socket is told which IPv4 address a datagram came to, and how it says which one to send from.
#ifdef IP_PKTINFO
constexpr int kLocalIpv4Option = IP_PKTINFO;
using LocalIpv4 = in_pktinfo;
constexpr size_t kSourceOffset = offsetof(in_pktinfo, ipi_spec_dst);
#else
constexpr int kLocalIpv4Option = IP_RECVDSTADDR;  // The same number as IP_SENDSRCADDR
using LocalIpv4 = in_addr;
constexpr size_t kSourceOffset = 0;
#endif
#ifdef __APPLE__
constexpr size_t kAskedOffset = offsetof(in_pktinfo, ipi_addr);
#else
constexpr size_t kAskedOffset = kSourceOffset;
#endif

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
  static constexpr size_t kControlSize = 128;
  Message messages[kMostMessages];
  iovec parts[kMostMessages];
  alignas(cmsghdr) char controls[kMostMessages * kControlSize];
  static_assert(sizeof controls >= platform::kRoomForDescriptors);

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

  void SetControlLength(size_t index, size_t length) {
    msghdr& header = messages[index].msg_hdr;
    header.msg_control = &controls[index * kControlSize];
    header.msg_controllen = static_cast<socklen_t>(length);
  }

  template <typename Value>
  void AddControl(size_t index, int level, int type, const Value& value) {
    const size_t used = messages[index].msg_hdr.msg_controllen;
    SetControlLength(index, used + CMSG_SPACE(sizeof value));
    auto* part =
        static_cast<cmsghdr*>(std::memset(&controls[index * kControlSize + used], 0, CMSG_SPACE(sizeof value)));
    part->cmsg_level = level;
    part->cmsg_type = type;
    part->cmsg_len = CMSG_LEN(sizeof value);
    std::memcpy(CMSG_DATA(part), &value, sizeof value);
  }

  void AddSource(size_t index, const int32_t* words) {
    in6_pktinfo ipv6{};
    std::memcpy(&ipv6.ipi6_addr, words, sizeof ipv6.ipi6_addr);
    if (IN6_IS_ADDR_UNSPECIFIED(&ipv6.ipi6_addr)) return;
    if (!IN6_IS_ADDR_V4MAPPED(&ipv6.ipi6_addr)) return AddControl(index, IPPROTO_IPV6, IPV6_PKTINFO, ipv6);
    char ipv4[sizeof(LocalIpv4)] = {};
    std::memcpy(ipv4 + kSourceOffset, ipv6.ipi6_addr.s6_addr + kMappedOffset, sizeof(in_addr));
    AddControl(index, IPPROTO_IP, kLocalIpv4Option, ipv4);
  }
};

// Gives the number of messages sent.
int32_t SendBatch(int32_t fd, Bytes payload, Bytes names, Ints table, int32_t count) {
  Batch batch;
  if (!batch.Describe(payload, names, table, count)) return -EINVAL;
  for (int32_t index = 0; index < count; index++) {
    const int32_t* row = &table[index * kColumns];
    if (row[kSegment] != 0) batch.AddControl(index, IPPROTO_UDP, kSegmentOption, static_cast<uint16_t>(row[kSegment]));
    batch.AddSource(index, &row[kLocalHost]);
  }
  return Uninterrupted([&] { return SendMessages(fd, batch.messages, count); });
}

void ReadControl(msghdr& header, int32_t* row) {
  row[kSegment] = 0;
  row[kTrafficClass] = -1;
  in6_addr asked{};
  // musl's CMSG_NXTHDR compares numbers of different signs.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wsign-compare"
  for (cmsghdr* part = CMSG_FIRSTHDR(&header); part; part = CMSG_NXTHDR(&header, part)) {
#pragma GCC diagnostic pop
    const auto is = [part](int level, int type) { return part->cmsg_level == level && part->cmsg_type == type; };
    if (is(IPPROTO_IP, kTosMessage)) row[kTrafficClass] = *CMSG_DATA(part);
    if (is(IPPROTO_IPV6, IPV6_TCLASS)) std::memcpy(&row[kTrafficClass], CMSG_DATA(part), sizeof(int32_t));
    if (is(IPPROTO_UDP, kCoalesceOption)) std::memcpy(&row[kSegment], CMSG_DATA(part), sizeof(int32_t));
    if (is(IPPROTO_IPV6, IPV6_PKTINFO)) std::memcpy(&asked, CMSG_DATA(part), sizeof asked);
    if (is(IPPROTO_IP, kLocalIpv4Option)) {
      std::memset(asked.s6_addr + kMappedOffset - 2, 0xff, 2);
      std::memcpy(asked.s6_addr + kMappedOffset, CMSG_DATA(part) + kAskedOffset, sizeof(in_addr));
    }
  }
  std::memcpy(&row[kLocalHost], &asked, sizeof asked);
}

// `slots` says where each message may go, and `arrived` gets what came. Gives the number of messages.
int32_t ReceiveBatch(int32_t fd, Bytes payload, Bytes names, Ints slots, Ints arrived, int32_t count) {
  Batch batch;
  if (!batch.Describe(payload, names, slots, count) || arrived.size < slots.size) return -EINVAL;
  // Unix datagrams are received one at a time, and need room for all the descriptors that they may bring.
  const size_t control_size = count == 1 ? platform::kRoomForDescriptors : Batch::kControlSize;
  for (int32_t index = 0; index < count; index++) batch.SetControlLength(index, control_size);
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
  ExportConstant(exports, "LOCAL_HOST_COLUMN", kLocalHost);

  ExportConstant(exports, "IP_RECVLOCAL", kLocalIpv4Option);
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
  ANYLOOP_EXPORT_CONSTANT(exports, IPV6_RECVPKTINFO);
  ANYLOOP_EXPORT_CONSTANT(exports, IPV6_RECVTCLASS);
  ANYLOOP_EXPORT_CONSTANT(exports, IPV6_TCLASS);
  ANYLOOP_EXPORT_CONSTANT(exports, IPV6_UNICAST_HOPS);
}

}  // namespace anyloop
