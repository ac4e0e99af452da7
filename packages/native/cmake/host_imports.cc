// A call of an imported function goes through a pointer named __imp_<function>, which an import library would supply.
// Defining those pointers here binds Node-API to whichever program loads the addon, whatever its name.
#include <windows.h>

#include "anyloop/host.h"

void* anyloop::HostFunction(const char* name) {
  // A shared build of Node keeps its exports in a library.
  const HMODULE library = GetModuleHandleW(L"libnode.dll");
  return reinterpret_cast<void*>(GetProcAddress(library ? library : GetModuleHandleW(nullptr), name));
}

#define ANYLOOP_HOST_IMPORT(name) void* __imp_##name = anyloop::HostFunction(#name);

extern "C" {
#include "host_imports.inc"
}
