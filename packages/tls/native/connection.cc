#include "connection.h"

#include <algorithm>
#include <cstring>

namespace anyloop::tls {
namespace {

constexpr size_t kLongestList = 65535;
constexpr size_t kLongestName = 255;

void Skip(Bytes& bytes, size_t count) {
  bytes.data += count;
  bytes.size -= count;
}

// As in node:tls, the handshake goes on whatever is wrong with the chain. OpenSSL keeps the verdict, and the caller
// reads it at `ESTABLISHED`. Stopping at the first fault would give other error codes than Node's.
int KeepVerifying(int, X509_STORE_CTX*) { return 1; }

// OpenSSL trusts a server's ALPN list to be well formed.
bool IsProtocolList(Bytes list) {
  size_t offset = 0;
  while (offset < list.size && list[offset] != 0) offset += 1 + list[offset];
  return offset == list.size && list.size <= kLongestList;
}

// Where an `SSL` points to its connection. Index 0 is Node's.
int OwnerIndex() {
  static const int index = openssl.CRYPTO_get_ex_new_index(kCRYPTO_EX_INDEX_SSL, 0, nullptr, nullptr, nullptr, nullptr);
  return index;
}

bool SetServerName(SSL* ssl, Bytes name) {
  char text[kLongestName + 1] = {};
  if (name.size > kLongestName) return false;
  std::memcpy(text, name.data, name.size);
  return std::strlen(text) == name.size &&
         openssl.SSL_ctrl(ssl, kSSL_CTRL_SET_TLSEXT_HOSTNAME, kTLSEXT_NAMETYPE_host_name, text) == 1;
}

// A session that cannot be read is not offered, and the handshake is a full one.
void OfferSession(SSL* ssl, Bytes encoded) {
  const Byte* cursor = encoded.data;
  const long length = static_cast<long>(std::min<size_t>(encoded.size, COUNT_MASK));
  SSL_SESSION* session = openssl.d2i_SSL_SESSION(nullptr, &cursor, length);
  if (session != nullptr) openssl.SSL_set_session(ssl, session);
  openssl.SSL_SESSION_free(session);
}

}  // namespace

Connection& Connection::Of(const SSL* ssl) {
  return *static_cast<Connection*>(openssl.SSL_get_ex_data(ssl, OwnerIndex()));
}

std::unique_ptr<Connection> Connection::Create(Context& context, int verify_mode) {
  if (context.IsUsedByNode() || OwnerIndex() < 0) return nullptr;
  std::unique_ptr<Connection> self(new Connection);
  SSL* const ssl = self->ssl_ = openssl.SSL_new(context.get());
  const BIO_METHOD* const method = MemoryMethod();
  if (ssl == nullptr || method == nullptr || openssl.SSL_set_ex_data(ssl, OwnerIndex(), self.get()) != 1)
    return nullptr;
  BIO* const bio = openssl.BIO_new(method);
  if (bio == nullptr) return nullptr;
  openssl.BIO_set_data(bio, self.get());
  openssl.BIO_set_init(bio, 1);
  openssl.SSL_set_bio(ssl, bio, bio);

  // Read-ahead stays off, so OpenSSL never holds a whole record that it has not decrypted.
  constexpr long kModes = kSSL_MODE_RELEASE_BUFFERS | kSSL_MODE_AUTO_RETRY | kSSL_MODE_ACCEPT_MOVING_WRITE_BUFFER;
  openssl.SSL_ctrl(ssl, kSSL_CTRL_MODE, kModes, nullptr);
  openssl.SSL_set_options(ssl, kSSL_OP_NO_RENEGOTIATION);
  openssl.SSL_set_info_callback(ssl, NoticeAlert);
  openssl.SSL_set_verify(ssl, verify_mode, KeepVerifying);
  return self;
}

std::unique_ptr<Connection> Connection::Client(Context& context, Bytes server_name, Bytes protocols, Bytes session) {
  EmptyErrorQueue errors;
  auto self = Create(context, kSSL_VERIFY_PEER);
  if (!self || !IsProtocolList(protocols)) return nullptr;
  SSL* const ssl = self->ssl_;
  openssl.SSL_set_connect_state(ssl);
  if (server_name.size > 0 && !SetServerName(ssl, server_name)) return nullptr;
  if (session.size > 0) OfferSession(ssl, session);
  // Unlike the others, this function gives 0 for success.
  if (openssl.SSL_set_alpn_protos(ssl, protocols.data, static_cast<unsigned>(protocols.size)) != 0) return nullptr;
  return self;
}

std::unique_ptr<Connection> Connection::Server(Context& context, Bytes protocols, int verify_mode,
                                               bool asks_certificate) {
  EmptyErrorQueue errors;
  auto self = Create(context, verify_mode);
  if (!self) return nullptr;
  self->protocols_.assign(protocols.data, protocols.data + protocols.size);
  if (!IsProtocolList({self->protocols_.data(), self->protocols_.size()})) return nullptr;
  openssl.SSL_CTX_set_alpn_select_cb(context.get(), SelectProtocol, nullptr);
  openssl.SSL_set_accept_state(self->ssl_);
  if (asks_certificate) openssl.SSL_set_cert_cb(self->ssl_, PauseForCertificate, nullptr);
  return self;
}

int32_t Connection::Handshake(Bytes input) {
  if (phase_ != Phase::kHandshake) return Fail();
  return WithInput(input, [this]() -> int32_t {
    const int result = openssl.SSL_do_handshake(ssl_);
    if (result != 1) return Explain(result);
    phase_ = Phase::kOpen;
    protocols_ = std::vector<Byte>();
    return ESTABLISHED;
  });
}

bool Connection::UseContext(NodeContext chosen) {
  if (phase_ != Phase::kHandshake || !asked_certificate_) return false;
  EmptyErrorQueue errors;
  SSL_CTX* const source = chosen.pointer;
  X509* const certificate = openssl.SSL_CTX_get0_certificate(source);
  if (certificate == nullptr) return true;
  EVP_PKEY* const key = openssl.SSL_CTX_get0_privatekey(source);
  stack_st_X509* chain = nullptr;
  // Otherwise the default certificate would still be a candidate, if its key is of another type.
  openssl.SSL_certs_clear(ssl_);
  if (openssl.SSL_use_certificate(ssl_, certificate) != 1 || openssl.SSL_use_PrivateKey(ssl_, key) != 1 ||
      openssl.SSL_CTX_ctrl(source, kSSL_CTRL_GET_CHAIN_CERTS, 0, &chain) != 1 ||
      openssl.SSL_ctrl(ssl_, kSSL_CTRL_CHAIN, 1, chain) != 1 ||
      openssl.SSL_ctrl(ssl_, kSSL_CTRL_SET_VERIFY_CERT_STORE, 1, openssl.SSL_CTX_get_cert_store(source)) != 1) {
    return Fail(), false;
  }
  openssl.SSL_set_client_CA_list(ssl_, openssl.SSL_dup_CA_list(openssl.SSL_CTX_get_client_CA_list(source)));
  return true;
}

int32_t Connection::Decrypt(Bytes input, Bytes plaintext) {
  // With room for the longest record, OpenSSL is never left holding a part of one.
  constexpr size_t kRecord = kSSL3_RT_MAX_PLAIN_LENGTH;
  if (phase_ != Phase::kOpen || plaintext.size < kRecord) return Fail();
  return WithInput(input, [&]() -> int32_t {
    const size_t size = std::min<size_t>(plaintext.size, COUNT_MASK);
    size_t filled = 0;
    int32_t status = 0;
    while (input_.size > 0 && size - filled >= kRecord) {
      size_t count = 0;
      const int result = openssl.SSL_read_ex(ssl_, plaintext.data + filled, size - filled, &count);
      if (result != 1 || refused_renegotiation_) {
        status = Explain(result);
        break;
      }
      filled += count;
    }
    return static_cast<int32_t>(filled) | status;
  });
}

int32_t Connection::Encrypt(Bytes plaintext, Bytes records) {
  if (phase_ != Phase::kOpen || sent_close_notify_ || plaintext.size == 0) return Fail();
  if (openssl.SSL_in_init(ssl_)) return BLOCKED;
  EmptyErrorQueue errors;
  const size_t size = std::min<size_t>(records.size, COUNT_MASK);
  room_ = {records.data, size};
  size_t count = 0;
  const int result = openssl.SSL_write_ex(ssl_, plaintext.data, plaintext.size, &count);
  const auto filled = static_cast<int32_t>(size - room_.size);
  room_ = {};
  // The output takes everything, so there is no reason for a write to stop short.
  return filled | (result == 1 && count == plaintext.size ? 0 : Fail()) | OutputStatus();
}

int32_t Connection::Shutdown() {
  if (phase_ != Phase::kOpen) return Fail();
  // A second call of `SSL_shutdown` would wait for the peer's alert, and fail on any data before it.
  if (sent_close_notify_) return 0;
  if (openssl.SSL_in_init(ssl_)) return BLOCKED;
  EmptyErrorQueue errors;
  sent_close_notify_ = true;
  const int32_t status = openssl.SSL_shutdown(ssl_) < 0 ? Fail() : 0;
  return status | OutputStatus();
}

// Runs `step` over what was put aside and then `input`, and puts aside what it leaves.
template <typename Step>
int32_t Connection::WithInput(Bytes input, Step step) {
  EmptyErrorQueue errors;
  std::vector<Byte> joined = std::exchange(unread_, {});
  input_ = input;
  if (!joined.empty()) {
    joined.insert(joined.end(), input.data, input.data + input.size);
    input_ = {joined.data(), joined.size()};
  }
  int32_t status = step();
  if (input_.size > 0 && (status & (ENDED | FAILED)) == 0) {
    unread_.assign(input_.data, input_.data + input_.size);
    status |= HAS_INPUT;
  }
  input_ = {};
  return status | OutputStatus();
}

// The status for a read or a handshake that has stopped.
int32_t Connection::Explain(int result) {
  if (refused_renegotiation_) return Fail();
  const int reason = openssl.SSL_get_error(ssl_, result);
  if (reason == kSSL_ERROR_WANT_READ) return 0;
  if (reason == kSSL_ERROR_ZERO_RETURN) return ENDED;
  if (reason == kSSL_ERROR_WANT_X509_LOOKUP && phase_ == Phase::kHandshake) return WANTS_CERTIFICATE;
  return Fail();
}

// OpenSSL's manual forbids any further I/O, or a shutdown, on a connection that has had a fatal error.
int32_t Connection::Fail() {
  if (phase_ != Phase::kFailed) error_ = openssl.ERR_peek_error();
  phase_ = Phase::kFailed;
  return FAILED;
}

const BIO_METHOD* Connection::MemoryMethod() {
  static const BIO_METHOD* const shared = []() -> BIO_METHOD* {
    const auto control = [](BIO*, int command, long, void*) -> long { return command == kBIO_CTRL_FLUSH; };
    BIO_METHOD* const method = openssl.BIO_meth_new(kBIO_TYPE_SOURCE_SINK, "anyloop");
    const bool ready = method != nullptr && openssl.BIO_meth_set_read_ex(method, ReadInput) == 1 &&
                       openssl.BIO_meth_set_write_ex(method, WriteOutput) == 1 &&
                       openssl.BIO_meth_set_ctrl(method, control) == 1;
    return ready ? method : nullptr;
  }();
  return shared;
}

// The input never ends here: only the caller knows of the end of the stream.
int Connection::ReadInput(BIO* bio, char* target, size_t size, size_t* count) {
  Connection& self = *static_cast<Connection*>(openssl.BIO_get_data(bio));
  constexpr int kTryAgain = kBIO_FLAGS_READ | kBIO_FLAGS_SHOULD_RETRY;
  *count = self.refused_renegotiation_ ? 0 : std::min(size, self.input_.size);
  if (*count == 0) return openssl.BIO_set_flags(bio, kTryAgain), 0;
  openssl.BIO_clear_flags(bio, kTryAgain);
  std::memcpy(target, self.input_.data, *count);
  Skip(self.input_, *count);
  return 1;
}

int Connection::WriteOutput(BIO* bio, const char* source, size_t size, size_t* count) {
  Connection& self = *static_cast<Connection*>(openssl.BIO_get_data(bio));
  if (self.output_.empty() && size > 0 && size <= self.room_.size) {
    std::memcpy(self.room_.data, source, size);
    Skip(self.room_, size);
  } else {
    self.output_.insert(self.output_.end(), source, source + size);
  }
  *count = size;
  return 1;
}

// The server's order decides. A client with which it has nothing in common is refused, as RFC 7301 asks.
int Connection::SelectProtocol(SSL* ssl, const Byte** chosen, Byte* length, const Byte* offer, unsigned offer_length,
                               void*) {
  const std::vector<Byte>& own = Of(ssl).protocols_;
  if (own.empty()) return kSSL_TLSEXT_ERR_NOACK;
  const int outcome = openssl.SSL_select_next_proto(const_cast<Byte**>(chosen), length, own.data(),
                                                    static_cast<unsigned>(own.size()), offer, offer_length);
  return outcome == kOPENSSL_NPN_NEGOTIATED ? kSSL_TLSEXT_ERR_OK : kSSL_TLSEXT_ERR_ALERT_FATAL;
}

// A negative result suspends the handshake, and OpenSSL asks again at the next step.
int Connection::PauseForCertificate(SSL* ssl, void*) {
  return std::exchange(Of(ssl).asked_certificate_, true) ? 1 : -1;
}

// OpenSSL turns down a renegotiation with a mere warning, so a peer could ask for ever and pile up the answers.
void Connection::NoticeAlert(const SSL* ssl, int event, int alert) {
  if (event == kSSL_CB_WRITE_ALERT && (alert & 0xff) == kSSL_AD_NO_RENEGOTIATION) Of(ssl).refused_renegotiation_ = true;
}

}  // namespace anyloop::tls
