// Exports plain C++ functions to JavaScript. A function's parameter types say how its arguments are checked, so no
// entry point can forget a check. Decoding runs no JavaScript, so a view stays valid until the function returns.
#pragma once

#include <napi.h>

#include <cstdint>
#include <tuple>
#include <type_traits>

#include "anyloop/state.h"

namespace anyloop {

// A whole typed array. A detached one is empty.
template <typename T>
struct View {
  T* data = nullptr;
  size_t size = 0;
  T& operator[](size_t index) const { return data[index]; }
};
using Bytes = View<uint8_t>;
using Ints = View<int32_t>;

// Three arguments: a Uint8Array, a start and a length that lie within it.
struct Slice : Bytes {};

// A short string without a NUL inside, as UTF-8.
struct Text {
  char value[256];
};

namespace detail {

struct Cursor {
  napi_env env;
  const napi_value* next;
};

inline bool Decode(Cursor& in, Napi::Env& out) { return out = Napi::Env(in.env), true; }
inline bool Decode(Cursor& in, bool& out) { return napi_get_value_bool(in.env, *in.next++, &out) == napi_ok; }

inline bool Decode(Cursor& in, int64_t& out) {
  constexpr double kLargest = 9007199254740991.0;
  double number;
  if (napi_get_value_double(in.env, *in.next++, &number) != napi_ok) return false;
  if (!(number >= -kLargest && number <= kLargest)) return false;
  out = static_cast<int64_t>(number);
  return static_cast<double>(out) == number;
}

inline bool Decode(Cursor& in, int32_t& out) {
  int64_t wide;
  if (!Decode(in, wide)) return false;
  out = static_cast<int32_t>(wide);
  return out == wide;
}

template <typename T>
bool Decode(Cursor& in, View<T>& out) {
  constexpr napi_typedarray_type kExpected = std::is_same_v<T, uint8_t>   ? napi_uint8_array
                                             : std::is_same_v<T, int32_t> ? napi_int32_array
                                                                          : napi_float64_array;
  static_assert(kExpected != napi_float64_array || std::is_same_v<T, double>);
  napi_typedarray_type type;
  void* data;
  if (napi_get_typedarray_info(in.env, *in.next++, &type, &out.size, &data, nullptr, nullptr) != napi_ok) return false;
  out.data = static_cast<T*>(data);
  if (data == nullptr) out.size = 0;
  return type == kExpected;
}

inline bool Decode(Cursor& in, Slice& out) {
  Bytes whole;
  int64_t start, length;
  if (!Decode(in, whole) || !Decode(in, start) || !Decode(in, length)) return false;
  if (start < 0 || length < 0 || static_cast<uint64_t>(start + length) > whole.size) return false;
  out.data = whole.data + start;
  // Counts come back as 32-bit numbers, and a short count is always allowed.
  out.size = static_cast<size_t>(length < (1 << 30) ? length : (1 << 30));
  return true;
}

inline bool Decode(Cursor& in, Text& out) {
  size_t length;
  if (napi_get_value_string_utf8(in.env, *in.next++, out.value, sizeof out.value, &length) != napi_ok) return false;
  constexpr size_t kLongestCharacter = 4;
  return length + kLongestCharacter < sizeof out.value && std::char_traits<char>::length(out.value) == length;
}

inline bool Decode(Cursor& in, Napi::Function& out) {
  napi_valuetype type;
  out = Napi::Function(in.env, *in.next++);
  return napi_typeof(in.env, out, &type) == napi_ok && type == napi_function;
}

// The id that `Objects::Add` gave, of a live object of this very type.
template <typename T, typename = std::enable_if_t<std::is_base_of_v<Object, T>>>
bool Decode(Cursor& in, T*& out) {
  int32_t id;
  return Decode(in, id) && (out = Objects::Of(in.env).Find<T>(id)) != nullptr;
}

template <typename T>
constexpr size_t kArgumentCount = std::is_same_v<T, Slice>       ? 3
                                  : std::is_same_v<T, Napi::Env> ? 0
                                                                 : 1;

template <typename T>
T Blank() {
  if constexpr (std::is_same_v<T, Napi::Env>) {
    return Napi::Env(nullptr);
  } else {
    return T{};
  }
}

template <typename Result, typename... Parameters>
napi_value Invoke(Result (*function)(Parameters...), napi_env env, napi_callback_info info) {
  size_t count = (kArgumentCount<std::decay_t<Parameters>> + ... + 0);
  napi_value values[(kArgumentCount<std::decay_t<Parameters>> + ... + 1)];
  if (napi_get_cb_info(env, info, &count, values, nullptr, nullptr) != napi_ok) return nullptr;

  [[maybe_unused]] Cursor cursor{env, values};
  std::tuple<std::decay_t<Parameters>...> arguments{Blank<std::decay_t<Parameters>>()...};
  if (!std::apply([&](auto&... each) { return (Decode(cursor, each) && ...); }, arguments)) {
    napi_throw_type_error(env, "ERR_INVALID_ARG_VALUE", "An argument of a native call has the wrong type or range");
    return nullptr;
  }

  napi_value result = nullptr;
  if constexpr (std::is_void_v<Result>) {
    std::apply(function, arguments);
  } else if constexpr (std::is_same_v<Result, int32_t>) {
    napi_create_int32(env, std::apply(function, arguments), &result);
  } else if constexpr (std::is_arithmetic_v<Result>) {
    napi_create_double(env, static_cast<double>(std::apply(function, arguments)), &result);
  } else {
    result = std::apply(function, arguments);
  }
  return result;
}

}  // namespace detail

// Parameters may be int32_t, int64_t, bool, Bytes, Ints, View<double>, Slice, Text, Napi::Function, a pointer to an
// Object, or Napi::Env, which takes no argument. The result may be void, a number or a Napi::Value.
template <auto kFunction>
void Export(Napi::Object exports, const char* name) {
  auto entry = [](napi_env env, napi_callback_info info) { return detail::Invoke(kFunction, env, info); };
  napi_value function;
  if (napi_create_function(exports.Env(), name, NAPI_AUTO_LENGTH, entry, nullptr, &function) != napi_ok) return;
  napi_set_named_property(exports.Env(), exports, name, function);
}

// Gives JavaScript a number that only C++ knows, so that it is defined in one place.
inline void ExportConstant(Napi::Object exports, const char* name, int64_t value) {
  napi_value number;
  if (napi_create_int64(exports.Env(), value, &number) != napi_ok) return;
  napi_set_named_property(exports.Env(), exports, name, number);
}

#define ANYLOOP_EXPORT_CONSTANT(exports, name) ::anyloop::ExportConstant(exports, #name, name)

// Export this as the way to destroy an object: `Export<Destroy<Ring>>(exports, "close")`.
template <typename T>
void Destroy(Napi::Env env, T* object) {
  Objects::Of(env).Remove(object);
}

}  // namespace anyloop
