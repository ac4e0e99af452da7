# Every addon of one target, from the packages' own CMakeLists.txt. scripts/cross/build.mjs sets the variables.
cmake_minimum_required(VERSION 3.17)
project(anyloop_cross CXX)

# The release builds keep nothing of libc++ visible, so that none of it meets the host's own copy.
add_compile_definitions(_LIBCPP_DISABLE_VISIBILITY_ANNOTATIONS _LIBCXXABI_DISABLE_VISIBILITY_ANNOTATIONS)
add_compile_options(-O2 -g0 -DNDEBUG)
add_link_options(-O2 -nostdlib++ -s)
if(APPLE)
  add_link_options(-Wl,-dead_strip -Wl,-x)
endif()

add_library(runtime OBJECT runtime.cc)
set_target_properties(runtime PROPERTIES CXX_STANDARD 23 POSITION_INDEPENDENT_CODE ON)
target_include_directories(runtime SYSTEM PRIVATE "${ZIG_LIB}" "${ZIG_LIB}/libcxx/src")
target_compile_options(runtime PRIVATE
  -fno-exceptions -fno-rtti -ffunction-sections -fdata-sections -fvisibility=hidden -fvisibility-inlines-hidden
  -fvisibility-global-new-delete=force-hidden)
link_libraries(runtime)

foreach(package IN LISTS ANYLOOP_PACKAGES)
  get_filename_component(name "${package}" NAME)
  set(ANYLOOP_OUTPUT "${CMAKE_BINARY_DIR}/addons/${name}")
  add_subdirectory("${package}" "${name}")
  get_directory_property(addon DIRECTORY "${package}" BUILDSYSTEM_TARGETS)
  list(APPEND addons ${addon})
endforeach()

# Most of the time goes on napi.h, so the Unix addons share one reading of it. Windows has only two.
if(NOT WIN32)
  set_target_properties(${addons} PROPERTIES DEFINE_SYMBOL "")
  list(POP_FRONT addons first)
  target_precompile_headers(${first} PRIVATE <napi.h>)
  foreach(addon IN LISTS addons)
    target_precompile_headers(${addon} REUSE_FROM ${first})
  endforeach()
endif()
