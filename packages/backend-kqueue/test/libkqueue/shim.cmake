# Links the unchanged backend against libkqueue, unpacked under ANYLOOP_LIBKQUEUE, with shim.cc in between.
file(GLOB library "${ANYLOOP_LIBKQUEUE}/usr/lib/*/libkqueue.a")
target_sources(kqueue PRIVATE "${CMAKE_CURRENT_LIST_DIR}/shim.cc")
target_include_directories(kqueue SYSTEM PRIVATE "${ANYLOOP_LIBKQUEUE}/usr/include/kqueue")
target_link_libraries(kqueue PRIVATE ${library})
foreach(call kqueue kevent close epoll_create pipe getsockopt)
  target_link_options(kqueue PRIVATE "LINKER:--wrap=${call}")
endforeach()
# libkqueue has a thread of its own, which may outlive the worker that loaded the addon.
target_link_options(kqueue PRIVATE LINKER:-z,nodelete)
