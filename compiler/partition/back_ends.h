// Who runs each node of a model.
#pragma once

#include <string_view>

#include "compiler/target/target.h"
#include "ir/graph/graph.h"

namespace granary {

inline constexpr std::string_view kCpuBackEnd = "cpu";
inline constexpr std::string_view kCudaBackEnd = "cuda";
inline constexpr std::string_view kExternBackEnd = "extern";

inline std::string_view BackEndOf(const Target& target) {
  return target.IsGpu() ? kCudaBackEnd : kCpuBackEnd;
}

struct BackEndChoice {
  std::string_view back_end;
  std::string_view reason;  // Why it is not the target's.
};

// The plan carries out control flow, so that stays with the target, whatever its bodies hold.
BackEndChoice ChooseBackEnd(const Node& node, const Target& target);

}  // namespace granary
