// What the operators that slide a window share. ONNX puts channels first, and the primitives put
// them last.
#pragma once

#include <cstdint>
#include <string_view>

#include "compiler/onnx/node_reader.h"
#include "ir/graph/op.h"

namespace granary::onnx_import {

// Each needs a batch axis and a channel axis.
Result<Value> ChannelsLast(const Result<Value>& x);
Result<Value> ChannelsFirst(const Result<Value>& x);

// The extents after the batch and the channels. Fails if there are none.
Result<Shape> SpatialShape(const Value& x);

// An attribute of `size` small numbers. The least that it may hold is also their default.
Result<Ints> ReadList(NodeReader& node, std::string_view name, size_t size, int64_t least);

// The window of a filter for `x`, with which kernel_shape must agree.
Result<Ints> ReadFilterWindow(NodeReader& node, const Value& x, const Value& filter);

// How a window slides over the spatial axes.
struct Sliding {
  Attributes attributes;  // Without the window.
  // How much of the padding after each axis is there only because ceil_mode rounds up.
  Shape overhang;
};

// From strides, dilations, pads and auto_pad.
Result<Sliding> ReadSliding(NodeReader& node, const Value& x, const Ints& window, bool rounds_up);

}  // namespace granary::onnx_import
