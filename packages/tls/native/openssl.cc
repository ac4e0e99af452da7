#include "openssl.h"

#include "anyloop/host.h"

namespace anyloop::tls {

OpenSsl openssl;

namespace {

#ifdef _WIN32
void* FindFunction(const char* name) { return HostFunction(name); }
#else
// A process may hold several libraries with OpenSSL's names: macOS brings its own LibreSSL and BoringSSL. So the search
// starts from the file that has a function which only OpenSSL 3 and later have.
void* OpenLibrary() {
  void* landmark = HostFunction("SSL_CTX_new_ex");
  Dl_info file;
  if (landmark == nullptr || dladdr(landmark, &file) == 0) return nullptr;
  void* library = dlopen(file.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
  // Not every system opens the executable by its name.
  if (library == nullptr) library = dlopen(nullptr, RTLD_LAZY);
  return library != nullptr && dlsym(library, "SSL_CTX_new_ex") == landmark ? library : nullptr;
}

void* FindFunction(const char* name) {
  static void* const library = OpenLibrary();
  return library == nullptr ? nullptr : dlsym(library, name);
}
#endif

const char* FindAll() {
#define ANYLOOP_FIND_FUNCTION(name, ...)                                        \
  openssl.name = reinterpret_cast<decltype(openssl.name)>(FindFunction(#name)); \
  if (openssl.name == nullptr) return #name;
  ANYLOOP_OPENSSL_FUNCTIONS(ANYLOOP_FIND_FUNCTION)
  return nullptr;
}

}  // namespace

const char* FindOpenSsl() {
  static const char* const missing = FindAll();
  return missing;
}

}  // namespace anyloop::tls
