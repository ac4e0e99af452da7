cmake_minimum_required(VERSION 3.17)
project(anyloop_iocp CXX)
include("${ANYLOOP_NATIVE}/cmake/addon.cmake")

file(GLOB sources CONFIGURE_DEPENDS native/*.cc)
anyloop_addon(iocp ${sources})
# Most of the time goes on the system's headers, so read them once.
set_target_properties(iocp PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_link_libraries(iocp PRIVATE ws2_32 ntdll)
