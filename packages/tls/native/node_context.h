// How the addon gets at the `SSL_CTX` inside one of Node's `SecureContext`s.
#pragma once

#include "anyloop/bind.h"
#include "openssl.h"

namespace anyloop::tls {

// As an argument, it is the `_external` property of the context's handle, which Node has for addons. The caller reads
// the property for each call, since the pointer is good only while that object is alive and open.
struct NodeContext {
  SSL_CTX* pointer = nullptr;
};

bool CanReadNodeContexts();

}  // namespace anyloop::tls

namespace anyloop::detail {

bool Decode(Cursor& in, tls::NodeContext& out);

}  // namespace anyloop::detail
