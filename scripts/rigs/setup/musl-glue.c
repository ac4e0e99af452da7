// What Debian's libstdc++ and libgcc_s expect of glibc and musl lacks. Bun needs those two libraries; the addons do
// not.
#include <stddef.h>

void abort(void);

// These four are reached only by exceptions, 128-bit numbers and std::random_device, which Bun does not use.
void _dl_find_object(void) { abort(); }
void strfromf128(void) { abort(); }
void strtof128(void) { abort(); }
void arc4random(void) { abort(); }

char __libc_single_threaded = 0;
unsigned __cpu_model[4];
void __cpu_indicator_init(void) {}

// Without it, the destructors of thread_local objects do not run.
int __cxa_thread_atexit_impl(void) { return 0; }

unsigned long musl_strtoul(const char*, char**, int) __asm__("strtoul");
unsigned long __isoc23_strtoul(const char* text, char** end, int base) { return musl_strtoul(text, end, base); }

size_t strftime_l(char*, size_t, const char*, const void*, void*);
size_t __strftime_l(char* out, size_t size, const char* format, const void* time, void* locale) {
  return strftime_l(out, size, format, time, locale);
}
