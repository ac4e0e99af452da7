# zig as the compiler for ZIG_TARGET. scripts/cross/build.mjs sets the variables.
set(CMAKE_CXX_COMPILER "${ZIG}" c++ -target ${ZIG_TARGET})

# CMake would find all this out by linking programs, for which zig would first build the whole of libc++.
set(CMAKE_CXX_COMPILER_ID_RUN ON)
set(CMAKE_CXX_COMPILER_FORCED ON)
set(CMAKE_CXX_COMPILER_ID Clang)
set(CMAKE_CXX_COMPILER_VERSION 20)
set(CMAKE_CXX_COMPILER_FRONTEND_VARIANT GNU)
set(CMAKE_CXX_STANDARD_COMPUTED_DEFAULT 17)
set(CMAKE_CXX_EXTENSIONS_COMPUTED_DEFAULT ON)
# CMake insists on knowing these two tools, and never runs them here.
set(CMAKE_RC_COMPILER windres)
set(CMAKE_INSTALL_NAME_TOOL install_name_tool)
set(CMAKE_LINK_DEPENDS_USE_LINKER OFF)
