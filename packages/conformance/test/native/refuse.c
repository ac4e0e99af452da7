// refuse <setup|register|cachestat> <errno|kill> <command...>
// Runs a command under a seccomp filter that forbids one of io_uring's system calls, or cachestat. Container runtimes
// fail such a call, and systemd kills the process.
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int count, char** arguments) {
  if (count < 4) return 2;
  const unsigned cachestat = 451;
  const unsigned call = strcmp(arguments[1], "setup") == 0      ? SYS_io_uring_setup
                        : strcmp(arguments[1], "register") == 0 ? SYS_io_uring_register
                                                                : cachestat;
  const unsigned action =
      strcmp(arguments[2], "kill") == 0 ? SECCOMP_RET_KILL_PROCESS : SECCOMP_RET_ERRNO | atoi(arguments[2]);
  struct sock_filter rules[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, action),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0) {
    execvp(arguments[3], arguments + 3);
  }
  perror("refuse");
  return 2;
}
