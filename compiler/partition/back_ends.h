// Chooses the back end that runs each node of a model.
#pragma once

#include <string_view>

#include "compiler/target/target.h"
#include "ir/graph/graph.h"

namespace granary {

inline constexpr std::string_view kCpuBackEnd = "cpu";
inline constexpr std::string_view kCudaBackEnd = "cuda";
inline constexpr std::string_view kExternBackEnd = "extern";

// Returns the back end that runs most nodes on `target`.
inline std::string_view BackEndOf(const Target& target) {
  return target.IsGpu() ? kCudaBackEnd : kCpuBackEnd;
}

struct BackEndChoice {
  std::string_view back_end;
  std::string_view reason;  // Why it is not the target's back end, or empty if it is.
};

// An if or a loop gets the target's back end whatever its bodies hold, since the runtime carries it
// out and the bodies are split on their own.
BackEndChoice ChooseBackEnd(const Node& node, const Target& target);

}  // namespace granary
