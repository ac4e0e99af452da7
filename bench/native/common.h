// What the load generator and the C servers share. Any unexpected failure ends the process with a message.
#pragma once

#include <arpa/inet.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

static inline _Noreturn void fail(const char* message) {
  fprintf(stderr, "%s\n", message);
  exit(1);
}

// Gives back the result of a system call that succeeded.
static inline long check(long result, const char* call) {
  if (result >= 0) return result;
  perror(call);
  exit(1);
}

static inline struct sockaddr_in loopback(int port) {
  return (struct sockaddr_in){.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

static inline void set_no_delay(int fd) {
  check(setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)), "setsockopt");
}

static inline int bind_loopback(int type) {
  int fd = check(socket(AF_INET, type, 0), "socket");
  struct sockaddr_in address = loopback(0);
  check(bind(fd, (struct sockaddr*)&address, sizeof address), "bind");
  return fd;
}

// Tells the harness that the server is ready, and on which port.
static inline void announce(int fd) {
  struct sockaddr_in address;
  check(getsockname(fd, (struct sockaddr*)&address, &(socklen_t){sizeof address}), "getsockname");
  printf("{\"port\":%d}\n", ntohs(address.sin_port));
  fflush(stdout);
}

static inline int listen_and_announce(void) {
  int fd = bind_loopback(SOCK_STREAM);
  set_no_delay(fd);  // Accepted sockets inherit it.
  check(listen(fd, 4096), "listen");
  announce(fd);
  return fd;
}
