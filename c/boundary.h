// What crosses between C and C++: exceptions become statuses, pointers are checked, and a handle is
// the address of a C++ object.
#pragma once

#include <algorithm>
#include <memory>
#include <span>
#include <stop_token>
#include <string>
#include <utility>
#include <vector>

#include "dwell/c.h"
#include "dwell/dwell.h"

namespace dwell::c {

/// Keeps the message of the exception that is being handled, and returns its status.
dwell_status report_exception() noexcept;

template <class Work>
dwell_status guarded(Work work) noexcept {
  try {
    work();
    return DWELL_OK;
  } catch (...) {
    return report_exception();
  }
}

/// Throws an `InputError` that names the argument.
[[noreturn]] void refuse(const char* name, const std::string& reason);

template <class T>
T& required(T* pointer, const char* name) {
  if (pointer == nullptr) refuse(name, "is null");
  return *pointer;
}

template <class T>
std::span<T> array(T* first, size_t count, const char* name) {
  return {count == 0 ? first : &required(first, name), count};
}

template <class T>
std::vector<T> copied(const T* first, size_t count, const char* name) {
  const std::span values = array(first, count, name);
  return {values.begin(), values.end()};
}

inline std::string text(const char* string, const char* name) { return &required(string, name); }
std::vector<std::string> texts(const char* const* strings, size_t count, const char* name);

template <class List>
const auto& element(const List& list, size_t index, const char* name = "index") {
  if (index >= list.size()) {
    refuse(name,
           "is " + std::to_string(index) + ", but must be below " + std::to_string(list.size()));
  }
  return list[index];
}

struct CancellableRun {
  std::stop_source source;
  RunOptions options{.stop = source.get_token()};
};

// The object behind each handle. These are only ever asked for their types.
Answer behind(const dwell_answer*);
Detection behind(const dwell_box*);
Frame behind(const dwell_frame*);
LoadOptions behind(const dwell_load_options*);
Model behind(const dwell_model*);
CancellableRun behind(const dwell_run_options*);
Task behind(const dwell_task*);
TaskOptions behind(const dwell_task_options*);
Tensor behind(const dwell_tensor*);
TensorInfo behind(const dwell_tensor_info*);

template <class Handle>
using Object = decltype(behind(std::declval<Handle*>()));

template <class Handle>
Object<Handle>& unwrap(Handle* handle, const char* name) {
  return required(reinterpret_cast<Object<Handle>*>(handle), name);
}

template <class Handle>
const Object<Handle>& unwrap(const Handle* handle, const char* name) {
  return required(reinterpret_cast<const Object<Handle>*>(handle), name);
}

template <class Handle>
Object<Handle> options_or_defaults(const Handle* options) {
  return options == nullptr ? Object<Handle>() : unwrap(options, "options");
}

/// Without options, a run has no stop token to watch.
inline RunOptions run_options(const dwell_run_options* options) {
  return options == nullptr ? RunOptions() : unwrap(options, "options").options;
}

/// Gives the caller a handle to an object that another owns.
template <class Handle>
void lend(const Handle** place, const char* name, const Object<Handle>* object) {
  required(place, name) = reinterpret_cast<const Handle*>(object);
}

/// Gives the caller all the `count` objects that `make` returns, or only nulls.
template <class Handle, class Make>
dwell_status create_all(Handle** first, size_t count, const char* name, Make make) noexcept {
  return guarded([&] {
    const std::span places = array(first, count, name);
    std::ranges::fill(places, nullptr);
    std::vector<std::unique_ptr<Object<Handle>>> objects;
    objects.reserve(count);
    for (auto& made : make()) objects.push_back(std::make_unique<Object<Handle>>(std::move(made)));
    for (size_t index = 0; index < count; ++index) {
      places[index] = reinterpret_cast<Handle*>(objects[index].release());
    }
  });
}

/// Gives the caller the object that `make` returns, or null.
template <class Handle, class Make>
dwell_status create(Handle** place, const char* name, Make make) noexcept {
  return guarded([&] {
    required(place, name) = nullptr;
    *place = reinterpret_cast<Handle*>(std::make_unique<Object<Handle>>(make()).release());
  });
}

template <class Handle>
void destroy(Handle* handle) noexcept {
  delete reinterpret_cast<Object<Handle>*>(handle);
}

}  // namespace dwell::c
