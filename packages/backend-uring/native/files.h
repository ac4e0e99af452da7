#pragma once

#include <napi.h>

namespace anyloop {

void ExportFiles(Napi::Object exports);

}  // namespace anyloop
