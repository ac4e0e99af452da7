cmake_minimum_required(VERSION 3.17)
project(anyloop_tls CXX)
include("${ANYLOOP_NATIVE}/cmake/addon.cmake")

# Nothing here needs OpenSSL's headers or its libraries: see native/openssl.h.
file(GLOB sources CONFIGURE_DEPENDS native/*.cc)
anyloop_addon(tls ${sources})
target_link_libraries(tls PRIVATE ${CMAKE_DL_LIBS})
# Most of the time goes on napi.h, so read it once.
set_target_properties(tls PROPERTIES UNITY_BUILD ON)
