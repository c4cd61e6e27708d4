// Immutable bytes that are cheap to pass around: a view, and whatever keeps it valid.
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

  SharedBytes Slice(size_t offset, size_t size) const { return {view.substr(offset, size), owner}; }
};

}  // namespace granary
