cmake_minimum_required(VERSION 3.17)
project(anyloop_poll CXX)
include("${ANYLOOP_NATIVE}/cmake/addon.cmake")

anyloop_addon(poll native/poll.cc)
