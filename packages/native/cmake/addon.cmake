# anyloop_addon(<name> <sources>...) builds <name>.node into ANYLOOP_OUTPUT. The build script sets the variables.

option(ANYLOOP_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(ANYLOOP_WERROR "Treat warnings as errors" ON)

function(anyloop_addon name)
  # SHARED rather than MODULE, which zig cannot link for macOS.
  add_library(${name} SHARED ${ARGN} ${CMAKE_JS_SRC})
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
  target_link_libraries(${name} PRIVATE ${CMAKE_JS_LIB})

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
