// SharedBytes holds immutable bytes that are cheap to copy: a view, and a share in whatever keeps
// that view valid.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <utility>

namespace granary {

struct SharedBytes {
  std::string_view view;
  std::shared_ptr<const void> owner;  // A string or a file mapping.

  static SharedBytes Own(std::string bytes) {
    auto owner = std::make_shared<const std::string>(std::move(bytes));
    return {*owner, owner};
  }

  // Returns a part of the bytes, which keeps all of them alive.
  SharedBytes Slice(size_t offset, size_t size) const { return {view.substr(offset, size), owner}; }
};

}  // namespace granary
