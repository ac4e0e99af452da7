cmake_minimum_required(VERSION 3.17)
project(anyloop_uring CXX)
include("${ANYLOOP_NATIVE}/cmake/addon.cmake")

# The addon runs on Linux 5.10, but is compiled with the definitions of 6.0. The cross toolchain has newer ones.
if(NOT CMAKE_CROSSCOMPILING)
  include(CheckCXXSymbolExists)
  check_cxx_symbol_exists(IORING_RECV_MULTISHOT linux/io_uring.h ANYLOOP_HAS_IO_URING_HEADER)
  if(NOT ANYLOOP_HAS_IO_URING_HEADER)
    # Forgotten, so that the next build notices newer headers.
    unset(ANYLOOP_HAS_IO_URING_HEADER CACHE)
    message(WARNING "The 'uring' backend is not built, because <linux/io_uring.h> is missing or older than Linux 6.0. "
                    "anyloop will use 'epoll'. For 'uring', install newer kernel headers and build again.")
    return()
  endif()
endif()

file(GLOB sources CONFIGURE_DEPENDS native/*.cc)
anyloop_addon(uring ${sources})
