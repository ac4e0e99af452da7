// cpu-time PID: prints the nanoseconds of CPU that a process has used, in all its threads, living and ended.
#include <time.h>

#include "common.h"

int main(int argc, char** argv) {
  if (argc != 2) fail("usage: cpu-time PID");
  clockid_t clock;
  struct timespec used;
  if (clock_getcpuclockid(atoi(argv[1]), &clock) != 0) fail("no such process");
  check(clock_gettime(clock, &used), "clock_gettime");
  printf("%lld\n", used.tv_sec * 1000000000LL + used.tv_nsec);
}
