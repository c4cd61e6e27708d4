#include "ir/graph/attention.h"

namespace granary {

std::optional<AttentionInputs> AttentionInputs::Of(const Attributes& attributes, size_t count) {
  constexpr size_t kFactors = 3;
  AttentionInputs inputs;
  const auto take_last = [&](bool is_given, std::optional<size_t>& position) {
    if (is_given && count > 0) position = --count;
  };
  take_last(attributes.has_mask, inputs.fill);
  take_last(attributes.has_mask, inputs.mask);
  take_last(attributes.has_sink, inputs.sink);
  take_last(attributes.is_padded, inputs.length);
  take_last(!attributes.window.empty(), inputs.offset);
  take_last(attributes.is_scaled, inputs.scale);
  take_last(count > kFactors, inputs.bias);
  return count == kFactors ? std::optional(inputs) : std::nullopt;
}

}  // namespace granary
