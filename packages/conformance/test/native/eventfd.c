// An addon whose one export, `fd`, is a new eventfd each time that it is loaded.
#include <stddef.h>
#include <sys/eventfd.h>

int napi_create_int32(void* env, int value, void** result);
int napi_set_named_property(void* env, void* object, const char* name, void* value);

void* napi_register_module_v1(void* env, void* exports) {
  void* fd = NULL;
  napi_create_int32(env, eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC), &fd);
  napi_set_named_property(env, exports, "fd", fd);
  return exports;
}
