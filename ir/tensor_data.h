// TensorData holds the elements of a tensor that is known at compile time: a weight, a constant, or
// an input that the user supplies. Copies are cheap, because they share the bytes.
#pragma once

#include <cstdint>
#include <vector>

#include "ir/dtype.h"
#include "support/bytes.h"

namespace granary {

struct TensorData {
  DType dtype = DType::kF32;
  std::vector<int64_t> shape;
  // The elements are row-major and little-endian. They may lie in a mapped model file, so they may
  // be unaligned.
  SharedBytes bytes;
  // Whether codes that are narrower than a byte lie end to end, lowest bits first, as they do in a
  // model's file. No node holds such a tensor: see Weight in compiler/frontend/encoded.h.
  bool is_packed = false;

  // Returns a tensor with a copy of `elements`, whose C++ type must be the one that stores `dtype`.
  template <typename Element>
  static TensorData Of(DType dtype, std::vector<int64_t> shape,
                       const std::vector<Element>& elements) {
    const auto* start = reinterpret_cast<const char*>(elements.data());
    return {dtype, std::move(shape),
            SharedBytes::Own(std::string(start, start + (elements.size() * sizeof(Element))))};
  }

  // The tensor must not be packed.
  int64_t ElementCount() const { return static_cast<int64_t>(bytes.view.size()) / ByteSize(dtype); }
};

}  // namespace granary
