// A RowStore is an ordered key-value store. The code in tables.h works on one, whether it is a live
// Database or the Salvage of a damaged one.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "support/error.h"

namespace granary {

class RowStore {
 public:
  using Visitor = std::function<void(std::string_view key, std::string_view value)>;

  virtual ~RowStore() = default;

  virtual Result<std::optional<std::string>> Get(std::string_view key) = 0;
  virtual Status ForEach(std::string_view key_prefix, const Visitor& visit) = 0;

  // These take effect at Commit, all together.
  virtual void Put(std::string_view key, std::string_view value) = 0;
  virtual void Delete(std::string_view key) = 0;
  virtual Status Commit() = 0;
};

}  // namespace granary
