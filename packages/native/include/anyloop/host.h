#pragma once

#ifndef _WIN32
#include <dlfcn.h>
#endif

namespace anyloop {

// A function that the program which loaded the addon exports, or null.
#ifdef _WIN32
void* HostFunction(const char* name);
#else
inline void* HostFunction(const char* name) { return dlsym(RTLD_DEFAULT, name); }
#endif

}  // namespace anyloop
