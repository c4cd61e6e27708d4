// Opens one of NVIDIA's C libraries at run time and calls its functions by name, so that the caller
// builds without NVIDIA's headers.
#pragma once

#include <dlfcn.h>

#include <functional>
#include <memory>
#include <string>
#include <tuple>
#include <vector>

#include "support/error.h"

namespace granary {

using BoundCall = std::function<Status()>;
// Owns a library's object, and destroys it with the last copy.
using SharedHandle = std::shared_ptr<void>;

struct CLibrary {
  void* handle;  // It is never closed, because NVIDIA's libraries cannot be unloaded safely.
  std::string name;

  // Opens the first of `names` that loads, or fails with the error for the last.
  static Result<CLibrary> Open(const std::vector<std::string>& names) {
    for (const std::string& name : names) {
      if (void* handle = dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL)) return CLibrary{handle, name};
    }
    return Fail("{}", std::string_view(dlerror()));
  }

  template <typename Function>
  Result<Function*> Find(const char* symbol) const {
    if (void* address = dlsym(handle, symbol)) return reinterpret_cast<Function*>(address);
    return Fail("{} lacks {}", name, symbol);
  }

  // Binds arguments to a function that returns 0 or an error code. They are passed without
  // conversion, so each must have exactly the size of its parameter.
  template <typename... Arguments>
  Result<BoundCall> Bind(const char* symbol, Arguments... arguments) const {
    auto* function = GRANARY_TRY(Find<int(Arguments...)>(symbol));
    return [=]() -> Status {
      if (const int code = function(arguments...)) return Fail("{} gave error {}", symbol, code);
      return {};
    };
  }

  template <typename... Arguments>
  Status Call(const char* symbol, Arguments... arguments) const {
    return GRANARY_TRY(Bind(symbol, arguments...))();
  }

  // Calls `create`, whose first parameter receives a new object. The result calls `destroy` on it.
  template <typename... Arguments>
  Result<SharedHandle> Create(const char* create, const char* destroy,
                              Arguments... arguments) const {
    void* object = nullptr;
    GRANARY_TRY(Call(create, &object, arguments...));
    return SharedHandle(
        object, [self = *this, destroy](void* old) { std::ignore = self.Call(destroy, old); });
  }
};

}  // namespace granary
