// The floor for UDP echo on epoll: one recvmmsg and one sendmmsg per batch, in which a run of equal datagrams to one
// peer is a single segmented send (GSO).
#include <netinet/udp.h>
#include <sys/epoll.h>

#include "common.h"

enum { kBatch = 64, kRoom = 2048, kMaxSegments = 32 };

static char buffers[kBatch][kRoom];
static struct iovec parts[kBatch];
static struct sockaddr_in peers[kBatch];
static struct mmsghdr received[kBatch], replies[kBatch];
static _Alignas(struct cmsghdr) char controls[kBatch][CMSG_SPACE(sizeof(uint16_t))];

static void prepare(int i) {
  parts[i] = (struct iovec){buffers[i], kRoom};
  received[i].msg_hdr =
      (struct msghdr){.msg_name = &peers[i], .msg_namelen = sizeof peers[i], .msg_iov = &parts[i], .msg_iovlen = 1};
}

static void add_segment(struct msghdr* reply, char* control) {
  reply->msg_iovlen++;
  reply->msg_control = control;
  reply->msg_controllen = sizeof controls[0];
  struct cmsghdr* header = CMSG_FIRSTHDR(reply);
  *header = (struct cmsghdr){CMSG_LEN(sizeof(uint16_t)), SOL_UDP, UDP_SEGMENT};
  memcpy(CMSG_DATA(header), &(uint16_t){reply->msg_iov->iov_len}, sizeof(uint16_t));
}

static void echo(int fd) {
  int count = recvmmsg(fd, received, kBatch, MSG_DONTWAIT, NULL);
  int last = -1;
  for (int i = 0; i < count; i++) {
    parts[i].iov_len = received[i].msg_len;
    bool continues = i > 0 && parts[i].iov_len == parts[i - 1].iov_len &&
                     memcmp(&peers[i], &peers[i - 1], sizeof peers[i]) == 0 &&
                     replies[last].msg_hdr.msg_iovlen < kMaxSegments;
    if (continues) {
      add_segment(&replies[last].msg_hdr, controls[last]);
    } else {
      replies[++last] = received[i];
    }
  }
  check(sendmmsg(fd, replies, last + 1, 0), "sendmmsg");
  for (int i = 0; i < count; i++) prepare(i);
}

int main(void) {
  int fd = bind_loopback(SOCK_DGRAM);
  int poller = check(epoll_create1(0), "epoll_create1");
  struct epoll_event event = {.events = EPOLLIN};
  check(epoll_ctl(poller, EPOLL_CTL_ADD, fd, &event), "epoll_ctl");
  for (int i = 0; i < kBatch; i++) prepare(i);
  announce(fd);
  for (;;) {
    if (epoll_wait(poller, &event, 1, -1) > 0) echo(fd);
  }
}
