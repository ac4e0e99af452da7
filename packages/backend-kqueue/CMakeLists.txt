cmake_minimum_required(VERSION 3.17)
project(anyloop_kqueue CXX)
include("${ANYLOOP_NATIVE}/cmake/addon.cmake")

anyloop_addon(kqueue native/kqueue.cc)

# Only scripts/rigs/kqueue sets this, to test on Linux.
if(ANYLOOP_LIBKQUEUE)
  include(test/libkqueue/shim.cmake)
endif()
