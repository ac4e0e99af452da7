// The parts of macOS's interface that anyloop uses and Linux lacks. rules.cc answers for these numbers.
#pragma once

#include <sys/types.h>

#include <cstdint>

#define TCP_KEEPALIVE 0x10
#define TCP_CONNECTION_INFO 0x7001
#define SO_NWRITE 0x7002
#define SOL_LOCAL 0
#define LOCAL_PEERPID 0x7003
#define F_SETNOSIGPIPE 0x7004
#define F_GETNOSIGPIPE 0x7005
#define PROC_PIDFDSOCKETINFO 3

struct tcp_connection_info {
  uint32_t tcpi_snd_cwnd, tcpi_srtt, tcpi_rttvar;
  uint64_t tcpi_txretransmitpackets;
};

struct socket_fdinfo {
  struct {
    short soi_options;
  } psi;
};

#pragma GCC visibility push(default)
extern "C" int getpeereid(int fd, uid_t* uid, gid_t* gid);
extern "C" int proc_pidfdinfo(int pid, int fd, int flavor, void* buffer, int size);
#pragma GCC visibility pop
