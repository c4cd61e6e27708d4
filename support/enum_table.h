// The properties of an enumeration's values, as a table with one row for each. Code asks the table
// what a value is, and never compares enumerators by their order, so a new one can go anywhere.
#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <string_view>
#include <utility>

#include "support/error.h"

namespace granary {

// A row has its enumerator in the field `key`, and its name in text formats in the field `name`.
template <typename Row, size_t kSize>
class EnumTable {
 public:
  using Key = decltype(Row::key);

  // The rows may be in any order. A table that repeats or skips an enumerator does not compile.
  consteval explicit EnumTable(const Row (&rows)[kSize]) {
    std::array<bool, kSize> has_row{};
    for (const Row& row : rows) {
      GRANARY_CHECK(!std::exchange(has_row.at(std::to_underlying(row.key)), true));
      rows_[std::to_underlying(row.key)] = row;
    }
  }

  // The check catches a last enumerator without a row, which the constructor cannot see.
  constexpr const Row& operator[](Key key) const { return rows_.at(std::to_underlying(key)); }

  constexpr std::optional<Key> Named(std::string_view name) const {
    for (const Row& row : rows_) {
      if (row.name == name) return row.key;
    }
    return std::nullopt;
  }

  constexpr auto begin() const { return rows_.begin(); }
  constexpr auto end() const { return rows_.end(); }
  constexpr size_t size() const { return kSize; }

 private:
  std::array<Row, kSize> rows_{};
};

template <typename Row, size_t kSize>
consteval EnumTable<Row, kSize> MakeEnumTable(const Row (&rows)[kSize]) {
  return EnumTable<Row, kSize>(rows);
}

// The row of an enumeration whose values have only names.
template <typename Enum>
struct EnumName {
  Enum key;
  std::string_view name;
};

}  // namespace granary
