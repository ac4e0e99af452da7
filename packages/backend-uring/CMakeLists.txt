cmake_minimum_required(VERSION 3.17)
project(anyloop_uring CXX)
include("${ANYLOOP_NATIVE}/cmake/addon.cmake")

file(GLOB sources CONFIGURE_DEPENDS native/*.cc)
anyloop_addon(uring ${sources})
