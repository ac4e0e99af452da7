// Included ahead of every source of the posix and poll addons, so that they compile their macOS branches on Linux.
// The system's headers are read first, as Linux's. After that the compiler claims to be Apple's, what macOS lacks is
// hidden, and what only macOS has is declared. rules.cc implements that part.
#pragma once

#include <arpa/inet.h>
#include <fcntl.h>
#include <napi.h>
#include <net/if.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>
#include <uv.h>

#include "darwin_only.h"

#undef __linux__
#define __APPLE__ 1

#undef MSG_CMSG_CLOEXEC
#undef POLLRDHUP
#undef SOCK_CLOEXEC
#undef SOCK_NONBLOCK
#undef TCP_KEEPIDLE
