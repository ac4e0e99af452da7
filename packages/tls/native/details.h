#pragma once

#include <napi.h>

namespace anyloop::tls {

// Exports the functions that tell what a handshake settled.
void ExportDetails(Napi::Object exports);

}  // namespace anyloop::tls
