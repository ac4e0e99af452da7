# anyloop_addon(<name> <sources>...) builds <name>.node into ANYLOOP_OUTPUT. The build script sets the variables.

option(ANYLOOP_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(ANYLOOP_WERROR "Treat warnings as errors" ON)

# An import library would tie the addon to a host named node.exe, and each toolchain delays imports in its own way.
# host_imports.cc does without both. It needs the names of Node-API's functions.
function(anyloop_import_from_host name)
  find_file(NODE_API_DEF node_api.def PATHS ${CMAKE_JS_INC} PATH_SUFFIXES ../def NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH)
  file(STRINGS "${NODE_API_DEF}" functions REGEX "^(napi|node_api)_")
  list(TRANSFORM functions REPLACE "^([a-z0-9_]+).*$" "ANYLOOP_HOST_IMPORT(\\1)\n")
  string(JOIN "" functions ${functions})
  file(GENERATE OUTPUT host_imports.inc CONTENT "${functions}")

  set(source "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/host_imports.cc")
  target_sources(${name} PRIVATE "${source}")
  set_source_files_properties("${source}" PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  target_include_directories(${name} PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
  target_compile_definitions(${name} PRIVATE WIN32_LEAN_AND_MEAN NOMINMAX "NAPI_EXTERN=__declspec(dllimport)")
  if(NOT MSVC)
    # Windows ships neither libstdc++ nor winpthreads.
    target_link_options(${name} PRIVATE -static)
  endif()
endfunction()

function(anyloop_addon name)
  # SHARED rather than MODULE, which zig cannot link for macOS.
  add_library(${name} SHARED ${ARGN})
  set_target_properties(${name} PROPERTIES
    PREFIX "" SUFFIX ".node"
    CXX_STANDARD 17 CXX_STANDARD_REQUIRED ON
    CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON
    # A generator expression keeps Visual Studio from adding a folder per configuration.
    LIBRARY_OUTPUT_DIRECTORY "$<1:${ANYLOOP_OUTPUT}>" RUNTIME_OUTPUT_DIRECTORY "$<1:${ANYLOOP_OUTPUT}>")
  target_include_directories(${name} PRIVATE "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/../include")
  target_include_directories(${name} SYSTEM PRIVATE ${CMAKE_JS_INC} ${ANYLOOP_INCLUDES})
  target_compile_definitions(${name} PRIVATE
    NAPI_VERSION=8 NAPI_DISABLE_CPP_EXCEPTIONS NODE_API_SWALLOW_UNTHROWABLE_EXCEPTIONS)
  if(WIN32)
    anyloop_import_from_host(${name})
  endif()

  if(MSVC)
    target_compile_options(${name} PRIVATE /W4 $<$<BOOL:${ANYLOOP_WERROR}>:/WX>)
    return()
  endif()
  target_compile_options(${name} PRIVATE
    -Wall -Wextra -Wshadow $<$<BOOL:${ANYLOOP_WERROR}>:-Werror>
    -fno-exceptions -fno-rtti -ffunction-sections -fdata-sections)
  if(APPLE)
    # Without this, select refuses descriptors from 1,024 on.
    target_compile_definitions(${name} PRIVATE _DARWIN_UNLIMITED_SELECT)
    target_link_options(${name} PRIVATE "SHELL:-undefined dynamic_lookup")
  else()
    target_link_options(${name} PRIVATE -Wl,--gc-sections)
  endif()
  if(NOT WIN32)
    target_compile_options(${name} PRIVATE -pthread)
    target_link_options(${name} PRIVATE -pthread)
  endif()
  if(ANYLOOP_SANITIZE)
    target_compile_options(${name} PRIVATE
      -g -O1 -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
    target_link_options(${name} PRIVATE -fsanitize=address,undefined)
  endif()
endfunction()
