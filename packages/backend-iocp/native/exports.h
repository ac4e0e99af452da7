// Each file adds its own calls to the addon. src/addon.ts declares them for TypeScript.
#pragma once

#include <napi.h>

namespace anyloop {

void ExportPort(Napi::Object exports);
void ExportAddresses(Napi::Object exports);
void ExportSockets(Napi::Object exports);
void ExportOverlappedSockets(Napi::Object exports);
void ExportPolls(Napi::Object exports);
void ExportPipes(Napi::Object exports);
void ExportFiles(Napi::Object exports);

}  // namespace anyloop
