// Calls the C interface of a compiled model whose library is opened at run time.
#pragma once

#include <dlfcn.h>

#include <memory>
#include <string>
#include <string_view>

#include "runtime/c_interface.h"
#include "support/error.h"

namespace granary {

template <typename Object>
using Handle = std::unique_ptr<Object, void (*)(Object*)>;

// Calls a function of the C interface whose last parameter is a GranaryError, and returns that
// error.
template <typename Function, typename... Arguments>
Status CallModel(Function* function, Arguments... arguments) {
  GranaryError error;
  if (function(arguments..., &error) == GRANARY_OK) return {};
  return Fail("{}", std::string_view(error.message));
}

struct ModelLibrary {
  Handle<void> handle{nullptr, [](void* open) { dlclose(open); }};
  std::string c_prefix;

  // `path` must have a slash, or dlopen would search the system's folders.
  static Result<ModelLibrary> Open(const std::string& path, std::string_view c_prefix) {
    ModelLibrary library;
    library.handle.reset(dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL));
    if (!library.handle) return Fail("{}", std::string_view(dlerror()));
    library.c_prefix = c_prefix;
    return library;
  }

  // Looks up the function PREFIX_name.
  template <typename Function>
  Result<Function*> Find(std::string_view name) const {
    void* address = dlsym(handle.get(), Format("{}_{}", c_prefix, name).c_str());
    if (address == nullptr) return Fail("{}", std::string_view(dlerror()));
    return reinterpret_cast<Function*>(address);
  }

  // Calls a function that creates an object. The handle destroys it, and must not outlive the
  // library.
  template <typename Object, typename Creator, typename... Arguments>
  Result<Handle<Object>> Create(std::string_view create_name, std::string_view destroy_name,
                                Arguments... arguments) const {
    auto* create = GRANARY_TRY(Find<Creator>(create_name));
    auto* destroy = GRANARY_TRY(Find<void(Object*)>(destroy_name));
    Object* object = nullptr;
    GRANARY_TRY(CallModel(create, arguments..., &object));
    return Handle<Object>(object, destroy);
  }
};

}  // namespace granary
