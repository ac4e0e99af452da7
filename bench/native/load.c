// The load generator. Each connection sends a request, waits for the whole reply, compares every byte, and repeats.
//
//   load --port N [--connections N] [--size BYTES]   the reply must equal the request, which differs every time
//        [--request PATH --reply PATH]               a fixed request and its reply instead
//        [--reconnect]                               a new connection per exchange, which the server must close
//        [--broadcast]                               one connection sends, and all must get the message
//        [--datagrams N] [--min-size BYTES]          UDP, with N datagrams per exchange, optionally of mixed sizes
//        [--segmented]                               an exchange's datagrams leave in one segmented send (GSO)
//
// Built with WITH_TLS, it speaks TLS on its streams.
// It connects and prints {}. Each line on standard input is a number of seconds, and `sleep` or `poll` for how to wait
// for replies. It runs for that long, lets the last exchanges finish, and prints their count, the time taken and the
// 99th percentile of their latency in microseconds.
#include <fcntl.h>
#include <getopt.h>
#include <netinet/udp.h>
#include <sys/epoll.h>
#include <time.h>

#include "transport.h"

enum { kMaxEvents = 1024, kMaxDatagrams = 64, kDatagramRoom = 2048, kOffsets = 65521, kMaxSamples = 1 << 22 };
static const double kPatienceSeconds = 20;

typedef struct {
  const char* data;
  size_t size;
} Bytes;

typedef struct {
  int fd;
  bool waiting;
  Bytes request, reply;
  size_t sent, received;  // In bytes, or in datagrams.
  double started;
} Connection;

static int port, connection_count = 1, size = 64, min_size, datagrams, segmented, reconnect, broadcast;
static Bytes fixed_request, fixed_reply;
static char* noise;
static char inbox[256 * 1024];

static int poller, opened, waiting;
static Connection* connections;
static double deadline;
static size_t exchanges;
static float latencies[kMaxSamples];

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + time.tv_nsec / 1e9;
}

static Bytes read_file(const char* path) {
  int fd = check(open(path, O_RDONLY), path);
  size_t length = check(lseek(fd, 0, SEEK_END), "lseek");
  char* data = malloc(length);
  if ((size_t)check(pread(fd, data, length, 0), "pread") != length) fail("short read");
  close(fd);
  return (Bytes){data, length};
}

// A different stretch of the noise each time, so that a stale or misdirected reply cannot pass.
static Bytes next_message(void) {
  static size_t offset;
  offset = (offset + 61) % kOffsets;
  return (Bytes){noise + offset, min_size ? min_size + offset % (size - min_size + 1) : (size_t)size};
}

static void open_connection(Connection* c) {
  struct sockaddr_in address = loopback(port);
  c->fd = check(socket(AF_INET, (datagrams ? SOCK_DGRAM : SOCK_STREAM) | SOCK_NONBLOCK, 0), "socket");
  if (!datagrams && !reconnect) {
    set_no_delay(c->fd);
    // End with a reset, so that thousands of ports do not sit in TIME_WAIT during the next workload.
    check(setsockopt(c->fd, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger)), "setsockopt");
  }
  if (segmented) check(setsockopt(c->fd, SOL_UDP, UDP_SEGMENT, &size, sizeof size), "setsockopt");
  if (connect(c->fd, (struct sockaddr*)&address, sizeof address) < 0 && errno != EINPROGRESS) check(-1, "connect");
  open_stream(c->fd);
  struct epoll_event interest = {EPOLLIN | EPOLLET | (datagrams ? 0 : EPOLLOUT | EPOLLRDHUP), {.ptr = c}};
  check(epoll_ctl(poller, EPOLL_CTL_ADD, c->fd, &interest), "epoll_ctl");
}

static void send_bytes(Connection* c) {
  ssize_t count = send_some(c->fd, c->request.data + c->sent, c->request.size - c->sent);
  if (count >= 0 || errno != EAGAIN) c->sent += check(count, "send");
}

// Datagram i of an exchange is the request's stretch of noise, moved along by i bytes.
static void send_datagrams(Connection* c) {
  struct iovec parts[kMaxDatagrams];
  struct mmsghdr messages[kMaxDatagrams];
  for (int i = 0; i < datagrams; i++) {
    parts[i] = (struct iovec){(char*)c->request.data + i, c->request.size};
    messages[i] = (struct mmsghdr){.msg_hdr = {.msg_iov = &parts[i], .msg_iovlen = 1}};
  }
  int count = segmented ? 1 : datagrams;
  if (segmented) messages[0].msg_hdr.msg_iovlen = datagrams;
  if (check(sendmmsg(c->fd, messages, count, 0), "sendmmsg") != count) fail("no room to send datagrams");
}

static void expect(Connection* c, Bytes request, Bytes reply) {
  *c = (Connection){.fd = c->fd, .waiting = true, .request = request, .reply = reply, .started = now()};
  waiting++;
}

static void begin_exchange(Connection* c) {
  Bytes request = fixed_request.data ? fixed_request : next_message();
  Bytes reply = fixed_reply.data ? fixed_reply : request;
  if (broadcast) {
    // The newest connection speaks: once the server has accepted that one, it knows them all.
    for (c = connections; c < &connections[opened - 1]; c++) expect(c, (Bytes){0}, reply);
  }
  if (reconnect) open_connection(c);
  expect(c, request, reply);
  if (datagrams) {
    send_datagrams(c);
  } else {
    send_bytes(c);
  }
}

static void end_exchange(Connection* c) {
  double time = now();
  latencies[exchanges++ % kMaxSamples] = (time - c->started) * 1e6;
  c->waiting = false;
  waiting--;
  if (reconnect) close_stream(c->fd);
  if (time < deadline && (!broadcast || waiting == 0)) begin_exchange(c);
}

static void receive_bytes(Connection* c, bool hung_up) {
  ssize_t count;
  do {
    count = receive_some(c->fd, inbox, sizeof inbox);
    if (count < 0 && errno == EAGAIN) break;
    if ((size_t)check(count, "recv") > c->reply.size - c->received) fail("the server sent too many bytes");
    if (memcmp(inbox, c->reply.data + c->received, count) != 0) fail("the server sent wrong bytes");
    c->received += count;
  } while (count == sizeof inbox);  // A short read has emptied the socket.
  hung_up = hung_up || has_said_goodbye(c->fd);
  bool whole = c->received == c->reply.size;
  if (hung_up && !(whole && reconnect)) fail("the server closed a connection early");
  if (c->waiting && whole && (hung_up || !reconnect)) end_exchange(c);
}

static void receive_datagrams(Connection* c) {
  struct iovec parts[kMaxDatagrams];
  struct mmsghdr messages[kMaxDatagrams];
  // Asking for no more than are due saves the attempt that would find nothing.
  int due = c->waiting ? datagrams - c->received : 1;
  for (int i = 0; i < due; i++) {
    parts[i] = (struct iovec){inbox + i * kDatagramRoom, kDatagramRoom};
    messages[i] = (struct mmsghdr){.msg_hdr = {.msg_iov = &parts[i], .msg_iovlen = 1}};
  }
  int count = recvmmsg(c->fd, messages, due, 0, NULL);
  if (count < 0 && errno == EAGAIN) return;
  check(count, "recvmmsg");
  if (!c->waiting) fail("the server sent too many datagrams");
  for (int i = 0; i < count; i++, c->received++) {
    bool same = messages[i].msg_len == c->reply.size &&
                memcmp(parts[i].iov_base, c->reply.data + c->received, c->reply.size) == 0;
    if (!same) fail("the server sent wrong bytes");
  }
  if (count == due) end_exchange(c);
}

// Keeps the connections from `first` on busy for a while. Polling spares the server the cost of waking this process.
static void run(int first, double seconds, bool polls) {
  double last_event = now();
  deadline = last_event + seconds;
  exchanges = 0;
  for (int i = broadcast ? opened - 1 : first; i < opened; i++) begin_exchange(&connections[i]);
  while (waiting > 0) {
    struct epoll_event events[kMaxEvents];
    int count = epoll_wait(poller, events, kMaxEvents, polls ? 0 : 1000);
    if (count > 0) last_event = now();
    if (count <= 0 && now() - last_event > kPatienceSeconds) fail("the server stopped answering");
    for (int i = 0; i < count; i++) {
      Connection* c = events[i].data.ptr;
      if (datagrams) {
        receive_datagrams(c);
        continue;
      }
      if (c->sent < c->request.size) send_bytes(c);
      if (events[i].events & ~EPOLLOUT) receive_bytes(c, events[i].events & EPOLLRDHUP);
      // That read may have finished the handshake.
      if (kIsTls && c->sent < c->request.size) send_bytes(c);
    }
  }
}

// Connects a group at a time, with one exchange each, so that no listener's backlog overflows.
static void open_connections(void) {
  int group = broadcast ? 2048 : 100;
  connections = calloc(connection_count, sizeof *connections);
  while (opened < connection_count) {
    int first = opened;
    for (; opened < connection_count && opened < first + group; opened++) {
      if (!reconnect) open_connection(&connections[opened]);
    }
    run(first, 0, false);
  }
}

static int ascending(const void* a, const void* b) {
  return (*(const float*)a > *(const float*)b) - (*(const float*)a < *(const float*)b);
}

static float p99(void) {
  size_t count = exchanges < kMaxSamples ? exchanges : kMaxSamples;
  qsort(latencies, count, sizeof *latencies, ascending);
  return latencies[count * 99 / 100];
}

static void parse_arguments(int argc, char** argv) {
  const struct option options[] = {
      {"port", required_argument, NULL, 'p'},
      {"connections", required_argument, NULL, 'c'},
      {"size", required_argument, NULL, 's'},
      {"min-size", required_argument, NULL, 'm'},
      {"datagrams", required_argument, NULL, 'd'},
      {"request", required_argument, NULL, 'q'},
      {"reply", required_argument, NULL, 'r'},
      {"reconnect", no_argument, &reconnect, 1},
      {"broadcast", no_argument, &broadcast, 1},
      {"segmented", no_argument, &segmented, 1},
      {0},
  };
  for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
    if (option == '?') exit(1);
    if (option == 'p') port = atoi(optarg);
    if (option == 'c') connection_count = atoi(optarg);
    if (option == 's') size = atoi(optarg);
    if (option == 'm') min_size = atoi(optarg);
    if (option == 'd') datagrams = atoi(optarg);
    if (option == 'q') fixed_request = read_file(optarg);
    if (option == 'r') fixed_reply = read_file(optarg);
  }
  if (port < 1 || connection_count < 1 || size < 1) fail("--port, --connections and --size must be positive");
  if (min_size < 0 || min_size > size) fail("--min-size must be between 0 and --size");
  if (datagrams < 0 || datagrams > kMaxDatagrams) fail("--datagrams must be at most 64");
}

int main(int argc, char** argv) {
  parse_arguments(argc, argv);
  size_t noise_size = kOffsets + kMaxDatagrams + size;
  noise = malloc(noise_size);
  for (size_t i = 0; i < noise_size; i++) noise[i] = random();
  poller = check(epoll_create1(0), "epoll_create1");
  setlinebuf(stdout);
  prepare_transport(NULL);

  open_connections();
  puts("{}");
  char manner[8];
  for (double seconds; scanf("%lf %7s", &seconds, manner) == 2;) {
    double started = now();
    run(0, seconds, strcmp(manner, "poll") == 0);
    double elapsed = now() - started;
    printf("{\"count\":%zu,\"seconds\":%f,\"p99\":%.1f}\n", exchanges, elapsed, p99());
  }
}
