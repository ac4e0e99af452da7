#include "exports.h"

static Napi::Object Init(Napi::Env, Napi::Object exports) {
  anyloop::ExportAddresses(exports);
  anyloop::ExportDatagrams(exports);
  anyloop::ExportDescriptorPassing(exports);
  anyloop::ExportDescriptors(exports);
  anyloop::ExportFiles(exports);
  anyloop::ExportSockets(exports);
  anyloop::ExportWakers(exports);
  anyloop::ExportZeroCopy(exports);
  return exports;
}

NODE_API_MODULE(posix, Init)
