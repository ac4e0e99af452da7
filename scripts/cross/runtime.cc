// The part of the C++ library that the addons use, compiled from the sources that come with zig. If an addon starts to
// need more, build.mjs names the symbol.
//
// Linking zig's own libc++ works, but brings the unwinder and the demangler with it: about 250 KB in each addon, most
// of which are under 30 KB, on each of nine targets. It also exports operator new, and takes 30 s per target to build.
#define _LIBCPP_BUILDING_LIBRARY

// This one sets up the headers that it includes, so it comes first.
#include <libcxx/src/memory.cpp>
// The rest are in any order.
#include <libcxx/src/condition_variable.cpp>
#include <libcxx/src/hash.cpp>
#include <libcxx/src/mutex.cpp>
#include <libcxx/src/thread.cpp>
#include <libcxx/src/verbose_abort.cpp>
#include <libcxxabi/src/cxa_guard.cpp>
#ifdef _WIN32
#include <libcxx/src/chrono.cpp>
#include <libcxx/src/support/win32/thread_win32.cpp>

template class std::basic_string<wchar_t>;
#endif

// The library defines these two in files that redeclare their classes, and so cannot be included here.
#if !_LIBCPP_HAS_TRIVIAL_MUTEX_DESTRUCTION
std::mutex::~mutex() noexcept { __libcpp_mutex_destroy(&__m_); }
#endif
#if !_LIBCPP_HAS_TRIVIAL_CONDVAR_DESTRUCTION
std::condition_variable::~condition_variable() { __libcpp_condvar_destroy(&__cv_); }
#endif

// The library's versions of the rest would bring in exceptions, which the addons are built without.
[[noreturn]] static void Fail(const char* reason) { std::__libcpp_verbose_abort("anyloop: %s\n", reason); }

std::exception::~exception() noexcept = default;
const char* std::exception::what() const noexcept { return "exception"; }
void std::terminate() noexcept { Fail("terminated"); }
void std::__throw_system_error(int, const char* reason) { Fail(reason); }
void std::__assoc_sub_state::__make_ready() { Fail("futures are not linked in"); }
extern "C" void __cxa_pure_virtual() { Fail("a pure virtual function was called"); }
extern "C" void __abort_message(const char* reason, ...) { Fail(reason); }

const std::nothrow_t std::nothrow{};
void* operator new(size_t size, const std::nothrow_t&) noexcept { return std::malloc(size > 0 ? size : 1); }
void* operator new[](size_t size, const std::nothrow_t&) noexcept { return operator new(size, std::nothrow); }
void* operator new(size_t size) {
  void* memory = operator new(size, std::nothrow);
  if (memory == nullptr) Fail("out of memory");
  return memory;
}
void* operator new[](size_t size) { return operator new(size); }
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete[](void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t) noexcept { std::free(memory); }
void operator delete[](void* memory, size_t) noexcept { std::free(memory); }
