// What an addon owns on behalf of one JavaScript thread. JavaScript holds only ids, never pointers, and whatever it has
// not destroyed is destroyed with its thread, so a terminated worker leaks nothing.
#pragma once

#include <napi.h>

#include <memory>
#include <vector>

namespace anyloop {

class Object {
 public:
  Object() = default;
  Object(const Object&) = delete;
  Object& operator=(const Object&) = delete;
  virtual ~Object() = default;

 private:
  friend class Objects;
  size_t id_ = 0;
};

class Objects {
 public:
  static Objects& Of(napi_env env) {
    void* data = nullptr;
    napi_get_instance_data(env, &data);
    if (data == nullptr) {
      data = new Objects;
      napi_set_instance_data(
          env, data, [](napi_env, void* self, void*) { delete static_cast<Objects*>(self); }, nullptr);
    }
    return *static_cast<Objects*>(data);
  }

  ~Objects() {
    while (!slots_.empty()) slots_.pop_back();
  }

  template <typename T>
  int32_t Add(std::unique_ptr<T> object) {
    if (free_ids_.empty()) {
      free_ids_.push_back(slots_.size());
      slots_.emplace_back();
    }
    const size_t id = static_cast<Object&>(*object).id_ = free_ids_.back();
    free_ids_.pop_back();
    slots_[id] = {TypeOf<T>(), std::move(object)};
    return static_cast<int32_t>(id);
  }

  template <typename T>
  T* Find(int32_t id) {
    if (id < 0 || static_cast<size_t>(id) >= slots_.size() || slots_[id].type != TypeOf<T>()) return nullptr;
    return static_cast<T*>(slots_[id].object.get());
  }

  // The thread's one object of this type, made on first use.
  template <typename T>
  T& Only() {
    for (Slot& slot : slots_) {
      if (slot.type == TypeOf<T>()) return static_cast<T&>(*slot.object);
    }
    return *Find<T>(Add(std::make_unique<T>()));
  }

  void Remove(const Object* object) {
    const size_t id = object->id_;
    slots_[id] = {};
    free_ids_.push_back(id);
  }

 private:
  struct Slot {
    const void* type = nullptr;
    std::unique_ptr<Object> object;
  };

  // Not const, so that no linker folds two types' tags into one.
  template <typename T>
  static const void* TypeOf() {
    static char tag;
    return &tag;
  }

  std::vector<Slot> slots_;
  std::vector<size_t> free_ids_;
};

}  // namespace anyloop
