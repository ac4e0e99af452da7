# Added to a package's CMakeLists.txt, through CMAKE_PROJECT_INCLUDE, to compile its macOS branches.
include_directories("${CMAKE_CURRENT_LIST_DIR}/include")
add_compile_options("SHELL:-include darwin.h")
