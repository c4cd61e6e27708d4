// One of NVIDIA's libraries, opened by name, so that building its caller needs none of its headers.
#pragma once

#include <dlfcn.h>

#include <functional>
#include <memory>
#include <string>
#include <tuple>
#include <vector>

#include "support/error.h"

namespace granary {

using Action = std::function<Status()>;
using Owned = std::shared_ptr<void>;  // A library's object, and the call that ends it.

struct CLibrary {
  void* handle;  // Never closed: NVIDIA's libraries cannot safely be.
  std::string name;

  // Opens the first that it can.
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

  // For a function that returns 0 or an error's number. Nothing converts the arguments, so each
  // must have its parameter's size.
  template <typename... Arguments>
  Result<Action> Bind(const char* symbol, Arguments... arguments) const {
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

  // For a function whose first parameter receives a new object.
  template <typename... Arguments>
  Result<Owned> Create(const char* create, const char* destroy, Arguments... arguments) const {
    void* object = nullptr;
    GRANARY_TRY(Call(create, &object, arguments...));
    return Owned(object,
                 [self = *this, destroy](void* old) { std::ignore = self.Call(destroy, old); });
  }
};

}  // namespace granary
