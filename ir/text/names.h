// Finds an enumerator in a table that lists the enumeration in order.
#pragma once

#include <algorithm>
#include <functional>
#include <optional>
#include <string_view>

namespace granary {

template <typename Enum, typename Table, typename Projection = std::identity>
std::optional<Enum> FindByName(const Table& table, std::string_view name, Projection name_of = {}) {
  const auto row = std::ranges::find(table, name, name_of);
  if (row == table.end()) return std::nullopt;
  return static_cast<Enum>(row - table.begin());
}

}  // namespace granary
