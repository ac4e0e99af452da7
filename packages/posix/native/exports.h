// The parts of the addon, one to a file.
#pragma once

#include <napi.h>

namespace anyloop {

void ExportAddresses(Napi::Object exports);
void ExportDatagrams(Napi::Object exports);
void ExportDescriptorPassing(Napi::Object exports);
void ExportDescriptors(Napi::Object exports);
void ExportFiles(Napi::Object exports);
void ExportSockets(Napi::Object exports);
void ExportWakers(Napi::Object exports);
void ExportZeroCopy(Napi::Object exports);

}  // namespace anyloop
