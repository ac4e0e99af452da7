// The floor for a readiness server: one recv and one send per message.
//
//   epoll-server echo | echoOnce | sendFile PATH
//
// Sends block, which spares an output queue. That is safe here because the load generator never stops reading.
// Built with WITH_TLS, it echoes only short messages, and PATH holds its key and certificate.
#include <fcntl.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/sendfile.h>

#include "transport.h"

enum { kMaxEvents = 1024 };

static char buffer[256 * 1024];
static int poller;
static bool once;
static int file = -1;
static off_t file_size;

static bool send_file(int fd) {
  for (off_t position = 0; position < file_size;) {
    if (sendfile(fd, file, &position, file_size - position) <= 0) return false;
  }
  return true;
}

// Answers what has arrived, and says whether the connection is still open.
static bool serve(int fd) {
  ssize_t size;
  bool open;
  do {
    size = receive_some(fd, buffer, sizeof buffer);
    if (size < 0 && errno == EAGAIN) return true;
    open = size > 0 && (file >= 0 ? send_file(fd) : send_some(fd, buffer, size) == size) && !once;
  } while (open && size == sizeof buffer);  // A short read has emptied the socket.
  if (!open) close_stream(fd);
  return open;
}

static void watch(int fd, uint32_t events) {
  check(epoll_ctl(poller, EPOLL_CTL_ADD, fd, &(struct epoll_event){events, {.fd = fd}}), "epoll_ctl");
}

int main(int argc, char** argv) {
  if (argc < 2) fail("usage: epoll-server echo | echoOnce | sendFile PATH");
  once = strcmp(argv[1], "echoOnce") == 0;
  if (strcmp(argv[1], "sendFile") == 0) {
    file = check(open(argv[2], O_RDONLY), "open");
    file_size = check(lseek(file, 0, SEEK_END), "lseek");
  }
  signal(SIGPIPE, SIG_IGN);
  prepare_transport(argv[2]);
  poller = check(epoll_create1(0), "epoll_create1");
  int listener = listen_and_announce();
  watch(listener, EPOLLIN);

  for (;;) {
    struct epoll_event events[kMaxEvents];
    int count = epoll_wait(poller, events, kMaxEvents, -1);
    for (int i = 0; i < count; i++) {
      if (events[i].data.fd != listener) {
        serve(events[i].data.fd);
        continue;
      }
      int fd = check(accept(listener, NULL, NULL), "accept");
      open_stream(fd);
      if (serve(fd)) watch(fd, EPOLLIN | EPOLLET);
    }
  }
}
