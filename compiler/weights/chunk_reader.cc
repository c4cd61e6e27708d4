#include "compiler/weights/chunk_reader.h"

#include <functional>
#include <numeric>
#include <utility>

#include "compiler/weights/arithmetic.h"
#include "ir/graph/extents.h"

namespace granary {
namespace {

using AxisMap = std::vector<std::optional<size_t>>;

Strided<const char> ReadData(const TensorData& data, const Shape& shape, const Chunk& block) {
  Strided<const char> view{std::to_address(data.bytes.view.begin()),
                           RowMajorStrides(StaticExtents(shape).value(), ByteSize(data.dtype))};
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    view.first += block.starts[axis] * view.strides[axis];
    view.strides[axis] *= block.steps[axis];
  }
  return view;
}

}  // namespace

Chunk Chunk::Whole(std::vector<int64_t> extents) {
  const size_t rank = extents.size();
  return {std::vector<int64_t>(rank, 0), std::vector<int64_t>(rank, 1), std::move(extents)};
}

int64_t Chunk::ElementCount() const {
  return std::accumulate(extents.begin(), extents.end(), int64_t{1}, std::multiplies());
}

Strided<const char> ChunkReader::Read(NodeId id, const Chunk& block) {
  buffers_taken_ = 0;
  return ReadNode(id, block);
}

Strided<const char> ChunkReader::ReadNode(NodeId id, const Chunk& block) {
  const Node& node = source_[id];
  if (IsData(node.op)) return ReadData(node.data, node.info.shape, block);
  switch (node.op) {
    case Op::kTranspose:
      return ReadTranspose(node, block);
    case Op::kReshape:
      return ReadReshape(node, block);
    case Op::kSlice:
      return ReadSlice(node, block);
    case Op::kPad:
      return ReadPad(node, block);
    case Op::kMatMul:
      return ReadProduct(node, block);
    default:
      return ReadElementwise(node, block);
  }
}

Strided<const char> ChunkReader::ReadRearranged(NodeId input, const Chunk& block,
                                                std::span<const std::optional<size_t>> axes) {
  Chunk needed = Chunk::Whole(std::vector<int64_t>(axes.size(), 1));
  for (size_t i = 0; i < axes.size(); ++i) {
    if (!axes[i]) continue;
    needed.starts[i] = block.starts[*axes[i]];
    needed.steps[i] = block.steps[*axes[i]];
    needed.extents[i] = block.extents[*axes[i]];
  }
  const Strided<const char> read = ReadNode(input, needed);
  Strided<const char> view{read.first, std::vector<int64_t>(block.extents.size(), 0)};
  for (size_t i = 0; i < axes.size(); ++i) {
    if (axes[i]) view.strides[*axes[i]] = read.strides[i];
  }
  return view;
}

Strided<const char> ChunkReader::ReadTranspose(const Node& node, const Chunk& block) {
  AxisMap axes(node.attributes.axes.size());
  for (size_t i = 0; i < axes.size(); ++i) axes[node.attributes.axes[i]] = i;
  return ReadRearranged(node.inputs[0], block, axes);
}

Strided<const char> ChunkReader::ReadReshape(const Node& node, const Chunk& block) {
  const Node& input = source_[node.inputs[0]];
  if (IsData(input.op)) return ReadData(input.data, node.info.shape, block);
  AxisMap axes(input.info.shape.size());
  size_t next = 0;
  for (size_t i = 0; i < axes.size(); ++i) {
    if (IsUnit(input.info.shape[i])) continue;
    while (IsUnit(node.info.shape[next])) ++next;
    axes[i] = next++;
  }
  return ReadRearranged(node.inputs[0], block, axes);
}

Strided<const char> ChunkReader::ReadSlice(const Node& node, const Chunk& block) {
  Chunk needed = block;
  for (size_t axis = 0; axis < block.extents.size(); ++axis) {
    // A step that is never taken may be huge.
    const int64_t step = IsUnit(node.info.shape[axis]) ? 1 : node.attributes.steps[axis];
    needed.starts[axis] =
        node.attributes.starts[axis].AsInteger().value() + (block.starts[axis] * step);
    needed.steps[axis] *= step;
  }
  return ReadNode(node.inputs[0], needed);
}

Strided<const char> ChunkReader::ReadPad(const Node& node, const Chunk& block) {
  const int64_t element_bytes = ByteSize(node.info.dtype);
  Strided<char> into{ReadOperand(node.inputs[1], block),
                     RowMajorStrides(block.extents, element_bytes)};
  Strided<const char> padded{into.first, into.strides};

  // Trims the block, from both ends of each axis, to the part that the input covers.
  Chunk inside = block;
  for (size_t axis = 0; axis < block.extents.size(); ++axis) {
    const int64_t limit = source_[node.inputs[0]].info.shape[axis].AsInteger().value();
    const auto is_padding = [&](int64_t position) { return position < 0 || position >= limit; };
    const int64_t step = inside.steps[axis];
    int64_t& start = inside.starts[axis];
    int64_t& extent = inside.extents[axis];
    start -= node.attributes.before[axis].AsInteger().value();
    for (; extent > 0 && is_padding(start); --extent) {
      start += step;
      into.first += into.strides[axis];
    }
    if (extent == 0) return padded;
    while (is_padding(start + ((extent - 1) * step))) --extent;
  }
  CopyStrided(ReadNode(node.inputs[0], inside), into, inside.extents, element_bytes);
  return padded;
}

Strided<const char> ChunkReader::ReadProduct(const Node& node, const Chunk& block) {
  const TensorData& matrix = source_[node.inputs[0]].data;
  const size_t row_axis = block.extents.size() - 2;
  const int64_t rows = block.extents[row_axis];
  const int64_t depth = matrix.shape[1];
  const int64_t columns = block.extents.back();
  std::vector<float> left(rows * depth);
  for (int64_t i = 0; i < rows * depth; ++i) {
    const int64_t row = block.starts[row_axis] + (i / depth * block.steps[row_axis]);
    left[i] = static_cast<float>(
        ReadScalar(DType::kF32, matrix.bytes.view, (row * depth) + (i % depth)).real());
  }

  Chunk needed = block;
  needed.starts[row_axis] = 0;
  needed.steps[row_axis] = 1;
  needed.extents[row_axis] = depth;
  const char* right = ReadOperand(node.inputs[1], needed);
  const int64_t element_bytes = ByteSize(DType::kF32);
  char* products = TakeBuffer(block.ElementCount() * element_bytes);
  for (int64_t i = 0; i < block.ElementCount() / (rows * columns); ++i) {
    MultiplyMatrices(left, depth, right + (i * depth * columns * element_bytes), columns,
                     products + (i * rows * columns * element_bytes));
  }
  return {products, RowMajorStrides(block.extents, element_bytes)};
}

Strided<const char> ChunkReader::ReadElementwise(const Node& node, const Chunk& block) {
  const DType dtype = node.info.dtype;
  const int64_t count = block.ElementCount();
  char* values = ReadOperand(node.inputs[0], block);
  if (node.op == Op::kCast) {
    char* converted = TakeBuffer(count * ByteSize(dtype));
    ConvertElements(source_[node.inputs[0]].info.dtype, values, dtype, converted, count);
    values = converted;
  } else {
    const char* right = node.op == Op::kSqrt ? values : ReadOperand(node.inputs[1], block);
    ApplyInPlace(node.op, dtype, values, right, count);
  }
  return {values, RowMajorStrides(block.extents, ByteSize(dtype))};
}

char* ChunkReader::ReadOperand(NodeId operand, const Chunk& block) {
  const StructInfo& info = source_[operand].info;
  AxisMap axes(info.shape.size());
  for (size_t i = 0; i < axes.size(); ++i) {
    if (!IsUnit(info.shape[i])) axes[i] = block.extents.size() - axes.size() + i;
  }
  const int64_t element_bytes = ByteSize(info.dtype);
  char* buffer = TakeBuffer(block.ElementCount() * element_bytes);
  CopyStrided(ReadRearranged(operand, block, axes),
              {buffer, RowMajorStrides(block.extents, element_bytes)}, block.extents,
              element_bytes);
  return buffer;
}

char* ChunkReader::TakeBuffer(int64_t bytes) {
  if (buffers_taken_ == buffers_.size()) buffers_.emplace_back();
  std::vector<char>& buffer = buffers_[buffers_taken_++];
  if (std::ssize(buffer) < bytes) buffer.resize(bytes);
  return buffer.data();
}

}  // namespace granary
