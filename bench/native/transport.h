// A stream's bytes, plain or, when built with WITH_TLS, through the system's OpenSSL. The calls answer as `send` and
// `recv` do. TLS is always 1.3 with AES-128-GCM, so that no subject's own preference decides a comparison.
#pragma once

#include "common.h"

#ifndef WITH_TLS

static const bool kIsTls = false;
static inline void prepare_transport(const char* identity) { (void)identity; }
static inline void open_stream(int fd) { (void)fd; }
static inline void close_stream(int fd) { close(fd); }
static inline bool has_said_goodbye(int fd) { return (void)fd, false; }
static inline ssize_t send_some(int fd, const char* data, size_t size) { return send(fd, data, size, MSG_NOSIGNAL); }
static inline ssize_t receive_some(int fd, char* data, size_t size) { return recv(fd, data, size, MSG_DONTWAIT); }

#else

#include <fcntl.h>
#include <openssl/ssl.h>
#include <signal.h>

enum { kMaxStreams = 1 << 16 };

static const bool kIsTls = true;
static SSL_CTX* context;
static SSL* streams[kMaxStreams];

// `identity` is the path of a server's key and certificate. A client has none, and verifies nothing.
static inline void prepare_transport(const char* identity) {
  signal(SIGPIPE, SIG_IGN);
  context = SSL_CTX_new(identity ? TLS_server_method() : TLS_client_method());
  SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION);
  SSL_CTX_set_ciphersuites(context, "TLS_AES_128_GCM_SHA256");
  SSL_CTX_set_options(context, SSL_OP_IGNORE_UNEXPECTED_EOF);
  SSL_CTX_set_read_ahead(context, 1);
  if (!identity) return;
  if (SSL_CTX_use_certificate_chain_file(context, identity) != 1) fail("no certificate");
  if (SSL_CTX_use_PrivateKey_file(context, identity, SSL_FILETYPE_PEM) != 1) fail("no key");
}

static inline void open_stream(int fd) {
  if (fd >= kMaxStreams) fail("too many connections");
  check(fcntl(fd, F_SETFL, O_NONBLOCK), "fcntl");
  set_no_delay(fd);
  SSL* ssl = streams[fd] = SSL_new(context);
  SSL_set_fd(ssl, fd);
  (SSL_is_server(ssl) ? SSL_set_accept_state : SSL_set_connect_state)(ssl);
}

static inline void close_stream(int fd) {
  SSL_free(streams[fd]);
  close(fd);
}

// Some servers wait for an answer to their close_notify before they close.
static inline bool has_said_goodbye(int fd) { return SSL_get_shutdown(streams[fd]) & SSL_RECEIVED_SHUTDOWN; }

static inline ssize_t as_system_result(int fd, int result) {
  int reason = SSL_get_error(streams[fd], result);
  if (reason == SSL_ERROR_NONE || reason == SSL_ERROR_ZERO_RETURN) return result;
  errno = reason == SSL_ERROR_WANT_READ || reason == SSL_ERROR_WANT_WRITE ? EAGAIN : EPROTO;
  return -1;
}

static inline ssize_t send_some(int fd, const char* data, size_t size) {
  return as_system_result(fd, SSL_write(streams[fd], data, size));
}

// A read gives one record. This goes on until the socket is empty, which is what a short count promises.
static inline ssize_t receive_some(int fd, char* data, size_t size) {
  size_t total = 0;
  while (total < size) {
    ssize_t count = as_system_result(fd, SSL_read(streams[fd], data + total, size - total));
    if (count <= 0) return total > 0 && (count == 0 || errno == EAGAIN) ? (ssize_t)total : count;
    total += count;
  }
  return total;
}

#endif
