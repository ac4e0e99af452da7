#pragma once

#include "node_context.h"

namespace anyloop::tls {

// Keys, trust, versions and ciphers, in a context that node:tls has set up for the addon alone. They therefore mean
// exactly what they mean to node:tls.
//
// Node gives a context two kinds of callback. Those that it gets when it is made, such as the one for tickets, stay.
// They use Node's `SecureContext`, which the caller must keep alive as long as any connection. The others come when
// node:tls first makes a connection from the context, and would take our connections for its own.
class Context : public Object {
 public:
  explicit Context(NodeContext source) : pointer_(source.pointer) { openssl.SSL_CTX_up_ref(pointer_); }
  ~Context() override { openssl.SSL_CTX_free(pointer_); }

  SSL_CTX* get() const { return pointer_; }
  bool IsUsedByNode() const { return openssl.SSL_CTX_sess_get_new_cb(pointer_) != nullptr; }

 private:
  SSL_CTX* const pointer_;
};

}  // namespace anyloop::tls
