// Compiles only if native/openssl.h agrees with OpenSSL's own headers.
#include <openssl/err.h>
#include <openssl/ssl.h>

#include <type_traits>

#include "../../native/openssl.h"

namespace anyloop::tls {

#define CHECK_FUNCTION(name, ...) static_assert(std::is_same_v<decltype(::name), __VA_ARGS__>, #name);
ANYLOOP_OPENSSL_FUNCTIONS(CHECK_FUNCTION)

#define CHECK_CONSTANT(name, value) static_assert(name == value, #name);
ANYLOOP_OPENSSL_CONSTANTS(CHECK_CONSTANT)

}  // namespace anyloop::tls
