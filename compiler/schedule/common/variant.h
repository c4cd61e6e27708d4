// The part of a kernel's schedule that the driver has to know, because it decides what the weights
// file holds or how exact the result is, or because it comes from a tuning record.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/target/target.h"
#include "ir/graph/graph.h"

namespace granary {

struct Variant {
  // For each parameter, 0 if it is row-major, or else the width of its panels: [rest..., n] is
  // stored as [ceil(n / width), rest..., width], with zeros after the last column. See also
  // InterleavedRows.
  std::vector<int64_t> panel_widths;
  Precision precision = Precision::kF32;  // Lower only in a kernel that gains from it.
  std::string tuning;  // The choices of a tuning record. If it is empty, the rules choose.

  auto operator<=>(const Variant&) const = default;
};

// A panel of bytes holds its rows four at a time, if they divide, so that each column is a word for
// a dot product instruction: [k, width] is stored as [k / 4, width, 4]. Other panels give 1.
int64_t InterleavedRows(DType dtype, std::span<const Expr> shape);

// Only a parameter that is stored, since it comes from the weights file, can be packed.
Variant PackingOnly(const std::vector<bool>& is_stored, Variant variant);

std::string Print(const Variant& variant);
Result<Variant> ParseVariant(std::string_view text);

}  // namespace granary
