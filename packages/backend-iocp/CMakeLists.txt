cmake_minimum_required(VERSION 3.17)
project(anyloop_iocp CXX)
include("${ANYLOOP_NATIVE}/cmake/addon.cmake")

# An import library would tie the addon to a host named node.exe, and each toolchain delays imports in its own way.
# native/host_imports.cc does without both. It needs the names of Node-API's functions.
unset(CMAKE_JS_LIB CACHE)
unset(CMAKE_JS_SRC CACHE)
find_file(NODE_API_DEF node_api.def PATHS ${CMAKE_JS_INC} PATH_SUFFIXES ../def NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH)
file(STRINGS "${NODE_API_DEF}" functions REGEX "^(napi|node_api)_")
list(TRANSFORM functions REPLACE "^([a-z0-9_]+).*$" "ANYLOOP_HOST_IMPORT(\\1)\n")
string(JOIN "" functions ${functions})
file(GENERATE OUTPUT host_imports.inc CONTENT "${functions}")

file(GLOB sources CONFIGURE_DEPENDS native/*.cc)
anyloop_addon(iocp ${sources})
target_include_directories(iocp PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
target_compile_definitions(iocp PRIVATE WIN32_LEAN_AND_MEAN NOMINMAX "NAPI_EXTERN=__declspec(dllimport)")
# Most of the time goes on the system's headers, so read them once.
set_target_properties(iocp PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
set_source_files_properties(native/host_imports.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_link_libraries(iocp PRIVATE ws2_32 ntdll)
if(NOT MSVC)
  # Windows ships neither libstdc++ nor winpthreads.
  target_link_options(iocp PRIVATE -static)
endif()
