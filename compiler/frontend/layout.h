// Branches and loops pass only tensors. A layout says how a value of any kind is taken apart into
// tensors, its *parts*, and put together again. Where values meet, at the end of an if or the top
// of a loop, their layouts are joined into one that can hold them all.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "compiler/frontend/any_value.h"

namespace granary::frontend {

struct Layout {
  enum class Form : uint8_t {
    kAbsent,  // It has no parts.
    kTensor,
    kList,    // A sequence of known length, with a part for each tensor.
    kPacked,  // Any other sequence, whose parts are those of PackedTensors.
  };

  struct Tensor {
    DType dtype;
    PartialShape shape;

    bool operator==(const Tensor&) const = default;
  };

  Form form = Form::kAbsent;
  std::vector<Tensor> tensors;  // For kPacked, one entry describes them all.
  bool may_be_absent = false;   // If so, a last part says whether the value is present.

  bool operator==(const Layout&) const = default;
};

// Returns the narrowest layout that holds `value`.
Result<Layout> LayoutOf(const AnyValue& value);
// Does the same for a result of the innermost open body, whose own variables mean nothing outside.
Result<Layout> LayoutOfResult(const GraphBuilder& builder, const AnyValue& value);

// Returns the narrowest layout that holds all that `a` and `b` do. It is a shape mismatch if they
// differ in rank, and another error if they differ in type or kind.
Result<Layout> Join(const Layout& a, const Layout& b);

std::vector<PartialShape> PartShapes(const Layout& layout);

// `layout` must hold `value`.
Result<Values> TakeApart(GraphBuilder& builder, const AnyValue& value, const Layout& layout);
// Removes the parts that it uses from the front of `parts`.
AnyValue PutTogether(const Layout& layout, std::span<const Value>& parts);

}  // namespace granary::frontend
