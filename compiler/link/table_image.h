// Serializes a RuntimePlan as the bytes of a runtime::ModelTable and of everything that it points
// to, with a relocation for each pointer.
#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <variant>

#include "compiler/link/runtime_plan.h"
#include "ir/plan/plan.h"

namespace granary {

struct TableImage {
  // A symbol that the model's libraries do not define.
  struct Import {
    std::string symbol;
  };

  std::string bytes;  // The table comes first. Pointers are null here.
  // What the pointer at each offset points to: another offset, a hidden symbol, or an import.
  std::map<size_t, std::variant<size_t, std::string, Import>> pointers;
};

// `lowered` must have been made from `input`.
TableImage MakeTableImage(const LinkInput& input, const RuntimePlan& lowered);

// Appends `fallback` to `image`, as the fallback of the table at its start.
void AddFallback(TableImage& image, const TableImage& fallback);

}  // namespace granary
