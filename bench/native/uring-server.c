// The floor for a completion server: multishot accept and receive, a ring of provided buffers, replies sent straight
// from those buffers, and one system call per batch.
//
//   uring-server echo | echoOnce
//
// It is made for small messages, one at a time on each connection, and so keeps no order among a connection's sends.
#include <linux/io_uring.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "common.h"

enum { kEntries = 4096, kBuffers = 16384, kBufferSize = 128 };
enum operation { kAccept, kReceive, kSend, kClose };

// What a completion is about. It travels as the request's user_data.
typedef union {
  struct {
    int32_t fd;
    uint16_t operation;
    uint16_t buffer;
  };
  uint64_t bits;
} Tag;

static int ring;
static unsigned *sq_tail, *cq_head, *cq_tail, cq_mask, unsubmitted;
static struct io_uring_sqe* sqes;
static struct io_uring_cqe* cqes;
static struct io_uring_buf_ring* provided;
static char buffers[kBuffers][kBufferSize];
static bool once;

static void* map(size_t size, int flags, int fd, off_t offset) {
  void* memory = mmap(NULL, size, PROT_READ | PROT_WRITE, flags | MAP_POPULATE, fd, offset);
  if (memory == MAP_FAILED) check(-1, "mmap");
  return memory;
}

static void provide(uint16_t buffer) {
  struct io_uring_buf* slot = &provided->bufs[provided->tail % kBuffers];
  slot->addr = (uintptr_t)buffers[buffer];
  slot->len = kBufferSize;
  slot->bid = buffer;
  __atomic_store_n(&provided->tail, provided->tail + 1, __ATOMIC_RELEASE);  // Pairs with the kernel's buffer pick.
}

static void open_ring(void) {
  struct io_uring_params params = {
      .flags = IORING_SETUP_COOP_TASKRUN | IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_SUBMIT_ALL | IORING_SETUP_CQSIZE,
      .cq_entries = 2 * kBuffers,
  };
  ring = check(syscall(__NR_io_uring_setup, kEntries, &params), "io_uring_setup");
  char* sq = map(params.sq_off.array + kEntries * sizeof(unsigned), MAP_SHARED, ring, IORING_OFF_SQ_RING);
  char* cq = map(params.cq_off.cqes + params.cq_entries * sizeof *cqes, MAP_SHARED, ring, IORING_OFF_CQ_RING);
  sqes = map(kEntries * sizeof *sqes, MAP_SHARED, ring, IORING_OFF_SQES);
  sq_tail = (unsigned*)(sq + params.sq_off.tail);
  cq_head = (unsigned*)(cq + params.cq_off.head);
  cq_tail = (unsigned*)(cq + params.cq_off.tail);
  cq_mask = params.cq_entries - 1;
  cqes = (struct io_uring_cqe*)(cq + params.cq_off.cqes);
  for (unsigned i = 0; i < kEntries; i++) ((unsigned*)(sq + params.sq_off.array))[i] = i;

  provided = map(kBuffers * sizeof(struct io_uring_buf), MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  struct io_uring_buf_reg registration = {.ring_addr = (uintptr_t)provided, .ring_entries = kBuffers};
  check(syscall(__NR_io_uring_register, ring, IORING_REGISTER_PBUF_RING, &registration, 1), "io_uring_register");
  for (int i = 0; i < kBuffers; i++) provide(i);
}

static void enter(unsigned wait_for) {
  long taken = syscall(__NR_io_uring_enter, ring, unsubmitted, wait_for, IORING_ENTER_GETEVENTS, NULL, 0);
  if (taken >= 0 || errno != EINTR) unsubmitted -= check(taken, "io_uring_enter");
}

// The kernel reads submissions only inside enter(), so they need no barrier.
static void submit(struct io_uring_sqe sqe, enum operation operation, uint16_t buffer) {
  while (unsubmitted == kEntries) enter(0);
  sqe.user_data = (Tag){{sqe.fd, operation, buffer}}.bits;
  sqes[(*sq_tail)++ % kEntries] = sqe;
  unsubmitted++;
}

static void start_accepting(int fd) {
  submit((struct io_uring_sqe){.opcode = IORING_OP_ACCEPT, .fd = fd, .ioprio = IORING_ACCEPT_MULTISHOT}, kAccept, 0);
}

static void start_receiving(int fd) {
  struct io_uring_sqe sqe = {.opcode = IORING_OP_RECV, .fd = fd, .flags = IOSQE_BUFFER_SELECT};
  if (!once) sqe.ioprio = IORING_RECV_MULTISHOT;
  submit(sqe, kReceive, 0);
}

static void start_sending(int fd, uint16_t buffer, unsigned size) {
  struct io_uring_sqe sqe = {.opcode = IORING_OP_SEND, .fd = fd, .addr = (uintptr_t)buffers[buffer], .len = size};
  sqe.msg_flags = MSG_NOSIGNAL | MSG_WAITALL;
  submit(sqe, kSend, buffer);
}

static void start_closing(int fd) {
  submit((struct io_uring_sqe){.opcode = IORING_OP_CLOSE, .fd = fd, .flags = IOSQE_CQE_SKIP_SUCCESS}, kClose, 0);
}

static void complete(const struct io_uring_cqe* cqe) {
  Tag tag = {.bits = cqe->user_data};
  bool continues = cqe->flags & IORING_CQE_F_MORE;
  switch (tag.operation) {
    case kAccept:
      if (cqe->res >= 0) start_receiving(cqe->res);
      if (!continues) start_accepting(tag.fd);
      break;
    case kReceive:
      if (cqe->res > 0) start_sending(tag.fd, cqe->flags >> IORING_CQE_BUFFER_SHIFT, cqe->res);
      if (cqe->res == -ENOBUFS || (cqe->res > 0 && !continues && !once)) {
        start_receiving(tag.fd);
      } else if (cqe->res <= 0) {
        start_closing(tag.fd);
      }
      break;
    case kSend:
      provide(tag.buffer);
      if (once) start_closing(tag.fd);
      break;
  }
}

int main(int argc, char** argv) {
  if (argc < 2) fail("usage: uring-server echo | echoOnce");
  once = strcmp(argv[1], "echoOnce") == 0;
  open_ring();
  start_accepting(listen_and_announce());
  for (;;) {
    enter(1);
    unsigned head = *cq_head;
    unsigned tail = __atomic_load_n(cq_tail, __ATOMIC_ACQUIRE);  // Pairs with the kernel publishing completions.
    while (head != tail) complete(&cqes[head++ & cq_mask]);
    __atomic_store_n(cq_head, head, __ATOMIC_RELEASE);  // Pairs with the kernel's check for room.
  }
}
