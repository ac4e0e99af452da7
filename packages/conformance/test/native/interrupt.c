// Preloaded, this fails every third call of each kind with EINTR before it has done anything, as a signal would.
// At exit it appends how often it did so to the file that INTERRUPT_LOG names.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

static atomic_long interruptions;

// Every argument of these calls travels in an integer register, so one signature serves them all.
typedef long (*Call)(long, long, long, long, long, long);

#define INTERRUPT(name)                                       \
  long name(long a, long b, long c, long d, long e, long f) { \
    static _Thread_local unsigned calls;                      \
    static _Thread_local Call real;                           \
    if (!real) real = (Call)dlsym(RTLD_NEXT, #name);          \
    if (++calls % 3 != 0) return real(a, b, c, d, e, f);      \
    interruptions++;                                          \
    errno = EINTR;                                            \
    return -1;                                                \
  }

INTERRUPT(accept4)
INTERRUPT(epoll_wait)
INTERRUPT(recv)
INTERRUPT(recvmmsg)
INTERRUPT(recvmsg)
INTERRUPT(send)
INTERRUPT(sendfile)
INTERRUPT(sendfile64)
INTERRUPT(sendmmsg)
INTERRUPT(sendmsg)
INTERRUPT(splice)

__attribute__((destructor)) static void Report(void) {
  FILE* log = fopen(getenv("INTERRUPT_LOG"), "a");
  if (!log) return;
  fprintf(log, "%ld\n", (long)interruptions);
  fclose(log);
}
