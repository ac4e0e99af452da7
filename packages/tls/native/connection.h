// One TLS connection, as a state machine over memory. It does no I/O, and never calls JavaScript.
#pragma once

#include <utility>
#include <vector>

#include "context.h"

namespace anyloop::tls {

// Each step gives a count of bytes in the low bits of its result, and these above them.
enum Status : int32_t {
  COUNT_MASK = (1 << 24) - 1,
  // There are records to send, beyond any that were counted. They must be taken before the next step.
  HAS_OUTPUT = 1 << 24,
  // Input was put aside, which the next step starts with.
  HAS_INPUT = 1 << 25,
  // The handshake is over. Whether to trust the peer is the caller's decision, before it takes any other step.
  ESTABLISHED = 1 << 26,
  // A server's handshake waits for its caller to choose a certificate.
  WANTS_CERTIFICATE = 1 << 27,
  // Nothing was done, because a handshake message has come only in part. Try again after more input.
  BLOCKED = 1 << 28,
  // The peer's close_notify has come.
  ENDED = 1 << 29,
  // No later step will do anything.
  FAILED = 1 << 30,
};

class Connection : public Object {
 public:
  // These give null if OpenSSL refuses. `protocols` is an ALPN list as it goes over the wire.
  static std::unique_ptr<Connection> Client(Context& context, Bytes server_name, Bytes protocols, Bytes session);
  static std::unique_ptr<Connection> Server(Context& context, Bytes protocols, int verify_mode, bool asks_certificate);
  ~Connection() override { openssl.SSL_free(ssl_); }

  int32_t Handshake(Bytes input);
  // Keeps input for the next step.
  void PutAside(Bytes input) { unread_.insert(unread_.end(), input.data, input.data + input.size); }
  // Answers `WANTS_CERTIFICATE` with the identity and the trust of another context, which is only read. As in
  // node:tls, a context without a certificate changes nothing.
  bool UseContext(NodeContext chosen);
  // Counts the bytes put into `plaintext`.
  int32_t Decrypt(Bytes input, Bytes plaintext);
  // Encrypts all of `plaintext`, and counts the bytes put into `records`.
  int32_t Encrypt(Bytes plaintext, Bytes records);
  // Sends close_notify. Input can still be decrypted.
  int32_t Shutdown();

  std::vector<Byte> TakeOutput() { return std::exchange(output_, {}); }
  SSL* ssl() const { return ssl_; }
  bool is_open() const { return phase_ == Phase::kOpen; }
  // After `FAILED`: the first of OpenSSL's errors, or 0 if there was none.
  unsigned long error() const { return error_; }
  bool refused_renegotiation() const { return refused_renegotiation_; }

 private:
  enum class Phase { kHandshake, kOpen, kFailed };

  Connection() = default;
  static std::unique_ptr<Connection> Create(Context& context, int verify_mode);
  static Connection& Of(const SSL* ssl);
  static const BIO_METHOD* MemoryMethod();
  static int ReadInput(BIO* bio, char* target, size_t size, size_t* count);
  static int WriteOutput(BIO* bio, const char* source, size_t size, size_t* count);
  static int SelectProtocol(SSL*, const Byte** chosen, Byte* length, const Byte* offer, unsigned offer_length, void*);
  static int PauseForCertificate(SSL* ssl, void*);
  static void NoticeAlert(const SSL* ssl, int event, int alert);

  template <typename Step>
  int32_t WithInput(Bytes input, Step step);
  int32_t Explain(int result);
  int32_t Fail();
  int32_t OutputStatus() const { return output_.empty() ? 0 : HAS_OUTPUT; }

  SSL* ssl_ = nullptr;
  Phase phase_ = Phase::kHandshake;
  bool asked_certificate_ = false;
  bool sent_close_notify_ = false;
  bool refused_renegotiation_ = false;
  unsigned long error_ = 0;
  // The caller's memory, during a step: what is left to read, and the room that is left for records.
  Bytes input_;
  Bytes room_;
  std::vector<Byte> unread_;
  std::vector<Byte> output_;
  std::vector<Byte> protocols_;
};

}  // namespace anyloop::tls
