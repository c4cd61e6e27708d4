#include "compiler/weights/chunk_reader.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <functional>
#include <numeric>
#include <string_view>
#include <utility>

#include "ir/expr/scalar.h"
#include "ir/graph/block_coding.h"
#include "ir/graph/extents.h"
#include "support/error.h"

namespace granary {
namespace {

using AxisMap = std::vector<std::optional<size_t>>;

Strided<const char> ReadData(const TensorData& data, const Shape& shape, const Chunk& chunk) {
  return ViewOfChunk(data.bytes.view, StaticExtents(shape).value(), ByteSize(data.dtype), chunk);
}

template <typename Number>
void ApplyToEach(auto operation, char* left, const char* right, int64_t count) {
  for (size_t offset = 0; offset < count * sizeof(Number); offset += sizeof(Number)) {
    Number a = 0;
    Number b = 0;
    std::memcpy(&a, left + offset, sizeof a);
    std::memcpy(&b, right + offset, sizeof b);
    a = static_cast<Number>(operation(a, b));
    std::memcpy(left + offset, &a, sizeof a);
  }
}

void ApplyToFloats(auto operation, DType dtype, char* left, const char* right, int64_t count) {
  // Nearly all weights are f32, so their loop must vectorise.
  if (dtype == DType::kF32) return ApplyToEach<float>(operation, left, right, count);
  const auto bytes = static_cast<size_t>(count * ByteSize(dtype));
  for (int64_t i = 0; i < count; ++i) {
    const double value = operation(ReadScalar(dtype, {left, bytes}, i).real(),
                                   ReadScalar(dtype, {right, bytes}, i).real());
    WriteScalar(dtype, left, i, Narrow(dtype, Scalar::Real(value)));
  }
}

// Computes left = left `op` right; a square root ignores `right`. Only exact and correctly rounded
// operations are here, so that the weights file depends on no math library and no host.
void ApplyInPlace(Op op, DType dtype, char* left, const char* right, int64_t count) {
  const auto apply = [&](auto operation) { ApplyToFloats(operation, dtype, left, right, count); };
  const auto to_bytes = [&](auto operation) {
    ApplyToEach<uint8_t>(operation, left, right, count);
  };
  switch (op) {
    case Op::kAnd:
      return to_bytes(std::bit_and());
    case Op::kOr:
      return to_bytes(std::bit_or());
    case Op::kXor:
      return to_bytes(std::bit_xor());
    case Op::kShiftLeft:
      return to_bytes([](unsigned a, unsigned b) { return b < 8 ? a << b : 0; });
    case Op::kCenter:
      return ApplyToEach<int16_t>(std::minus(), left, right, count);
    case Op::kAdd:
      return apply(std::plus());
    case Op::kSub:
      return apply(std::minus());
    case Op::kMul:
      return apply(std::multiplies());
    case Op::kDiv:
      return apply(std::divides());
    case Op::kSqrt:
      return apply([](auto a, auto) { return std::sqrt(a); });
    default:
      Bug(Format("{} cannot be stored", Name(op)));
  }
}

void ConvertEach(DType from_type, const char* from, DType into_type, char* into, int64_t count) {
  const std::string_view elements(from, count * ByteSize(from_type));
  for (int64_t i = 0; i < count; ++i) {
    WriteScalar(into_type, into, i,
                ConvertScalar(from_type, into_type, ReadScalar(from_type, elements, i)));
  }
}

void ConvertElements(DType from_type, const char* from, DType into_type, char* into,
                     int64_t count) {
  constexpr int64_t kByteValues = 256;
  if (ByteSize(from_type) > 1 || into_type != DType::kF32 || count <= kByteValues)
    return ConvertEach(from_type, from, into_type, into, count);
  // Quantised weights are bytes, for which a table is many times faster.
  std::array<char, kByteValues> bytes{};
  std::ranges::iota(bytes, 0);
  std::array<float, kByteValues> table{};
  ConvertEach(from_type, bytes.data(), into_type, reinterpret_cast<char*>(table.data()),
              kByteValues);
  for (int64_t i = 0; i < count; ++i)
    std::memcpy(into + (i * sizeof(float)), &table[static_cast<uint8_t>(from[i])], sizeof(float));
}

// Rounds f32 elements to a 16-bit float. Returns whether a finite one became infinite.
template <typename Short>
bool RoundOverflows(const char* from, char* into, int64_t count) {
  // Only so large a number can overflow, and widening the result to test it is slow.
  constexpr float kSafe = 0x1p15F;
  bool overflows = false;
  for (int64_t i = 0; i < count; ++i) {
    float wide = 0;
    std::memcpy(&wide, from + (i * sizeof wide), sizeof wide);
    const auto narrow = static_cast<Short>(wide);
    std::memcpy(into + (i * sizeof narrow), &narrow, sizeof narrow);
    if (std::abs(wide) > kSafe)
      overflows |= std::isfinite(wide) && std::isinf(static_cast<float>(narrow));
  }
  return overflows;
}

}  // namespace

Strided<const char> ChunkReader::Read(NodeId id, const Chunk& chunk) {
  buffers_taken_ = 0;
  return ReadNode(id, chunk);
}

Strided<const char> ChunkReader::ReadNode(NodeId id, const Chunk& chunk) {
  const Node& node = source_[id];
  if (IsData(node.op)) return ReadData(node.data, node.info.shape, chunk);
  switch (node.op) {
    case Op::kTranspose:
      return ReadTranspose(node, chunk);
    case Op::kReshape:
      return ReadReshape(node, chunk);
    case Op::kSlice:
      return ReadSlice(node, chunk);
    case Op::kPad:
      return ReadPad(node, chunk);
    case Op::kBitCast:
      return ReadNode(node.inputs[0], chunk);
    case Op::kConcat:
      return ReadConcat(node, chunk);
    case Op::kDequantize:
      return ReadDequantized(node, chunk);
    default:
      return ReadElementwise(node, chunk);
  }
}

Strided<const char> ChunkReader::ReadRearranged(NodeId input, const Chunk& chunk,
                                                std::span<const std::optional<size_t>> axes) {
  Chunk needed = Chunk::Whole(std::vector<int64_t>(axes.size(), 1));
  for (size_t i = 0; i < axes.size(); ++i) {
    if (!axes[i]) continue;
    needed.starts[i] = chunk.starts[*axes[i]];
    needed.steps[i] = chunk.steps[*axes[i]];
    needed.extents[i] = chunk.extents[*axes[i]];
  }
  const Strided<const char> read = ReadNode(input, needed);
  Strided<const char> view{read.first, std::vector<int64_t>(chunk.extents.size(), 0)};
  for (size_t i = 0; i < axes.size(); ++i) {
    if (axes[i]) view.strides[*axes[i]] = read.strides[i];
  }
  return view;
}

Strided<const char> ChunkReader::ReadTranspose(const Node& node, const Chunk& chunk) {
  AxisMap axes(node.attributes.axes.size());
  for (size_t i = 0; i < axes.size(); ++i) axes[node.attributes.axes[i]] = i;
  return ReadRearranged(node.inputs[0], chunk, axes);
}

Strided<const char> ChunkReader::ReadReshape(const Node& node, const Chunk& chunk) {
  const Node& input = source_[node.inputs[0]];
  if (IsData(input.op)) return ReadData(input.data, node.info.shape, chunk);
  if (input.info.rank() == 1 && std::ranges::count_if(node.info.shape, std::not_fn(IsUnit)) > 1)
    return ReadSplitVector(node, chunk);
  // Any other reshape only inserts and removes axes of extent 1; see LiftWeights.
  AxisMap axes(input.info.shape.size());
  size_t next = 0;
  for (size_t i = 0; i < axes.size(); ++i) {
    if (IsUnit(input.info.shape[i])) continue;
    while (IsUnit(node.info.shape[next])) ++next;
    axes[i] = next++;
  }
  return ReadRearranged(node.inputs[0], chunk, axes);
}

// Each row of the chunk is a chunk of the vector.
Strided<const char> ChunkReader::ReadSplitVector(const Node& node, const Chunk& chunk) {
  const int64_t element_bytes = ByteSize(node.info.dtype);
  const std::vector<int64_t> strides = RowMajorStrides(StaticExtents(node.info.shape).value(), 1);
  const int64_t columns = chunk.extents.back();
  char* rows = TakeBuffer(chunk.ElementCount() * element_bytes);
  const size_t buffers_kept = buffers_taken_;
  for (int64_t first = 0; first < chunk.ElementCount(); first += columns) {
    Chunk run{{0}, {chunk.steps.back()}, {columns}};
    for (int64_t axis = node.info.rank(), rest = first; axis-- > 0; rest /= chunk.extents[axis]) {
      const int64_t index = chunk.starts[axis] + (rest % chunk.extents[axis] * chunk.steps[axis]);
      run.starts[0] += index * strides[axis];
    }
    CopyStrided(ReadNode(node.inputs[0], run), {rows + (first * element_bytes), {element_bytes}},
                run.extents, element_bytes);
    buffers_taken_ = buffers_kept;
  }
  return {rows, RowMajorStrides(chunk.extents, element_bytes)};
}

Strided<const char> ChunkReader::ReadSlice(const Node& node, const Chunk& chunk) {
  Chunk needed = chunk;
  for (size_t axis = 0; axis < chunk.extents.size(); ++axis) {
    // On an axis with one element the step is unused, and may be large enough to overflow.
    const int64_t step = IsUnit(node.info.shape[axis]) ? 1 : node.attributes.steps[axis];
    needed.starts[axis] =
        node.attributes.starts[axis].AsInteger().value() + (chunk.starts[axis] * step);
    needed.steps[axis] *= step;
  }
  return ReadNode(node.inputs[0], needed);
}

Strided<const char> ChunkReader::ReadPad(const Node& node, const Chunk& chunk) {
  const Strided<char> into{ReadOperand(node.inputs[1], chunk),
                           RowMajorStrides(chunk.extents, ByteSize(node.info.dtype))};
  CopyOverlap(node.inputs[0], StaticExtents(node.attributes.before).value(), chunk, into);
  return {into.first, into.strides};
}

Strided<const char> ChunkReader::ReadConcat(const Node& node, const Chunk& chunk) {
  const int64_t axis = node.attributes.axis;
  const int64_t first = chunk.starts[axis];
  const int64_t last = first + ((chunk.extents[axis] - 1) * chunk.steps[axis]);
  const int64_t element_bytes = ByteSize(node.info.dtype);
  Strided<char> into{nullptr, RowMajorStrides(chunk.extents, element_bytes)};
  std::vector<int64_t> corner(chunk.extents.size());
  for (const NodeId input : node.inputs) {
    const int64_t end = corner[axis] + source_[input].info.shape[axis].AsInteger().value();
    if (std::min(first, last) >= corner[axis] && std::max(first, last) < end) {
      Chunk inside = chunk;
      inside.starts[axis] -= corner[axis];
      return ReadNode(input, inside);
    }
    if (std::min(first, last) < end && std::max(first, last) >= corner[axis]) {
      if (into.first == nullptr) into.first = TakeBuffer(chunk.ElementCount() * element_bytes);
      CopyOverlap(input, corner, chunk, into);
    }
    corner[axis] = end;
  }
  return {into.first, into.strides};
}

void ChunkReader::CopyOverlap(NodeId input, std::span<const int64_t> corner, Chunk chunk,
                              Strided<char> into) {
  // Trim the chunk, at both ends of each axis, to the part that the input covers.
  const StructInfo& info = source_[input].info;
  for (size_t axis = 0; axis < chunk.extents.size(); ++axis) {
    const int64_t limit = info.shape[axis].AsInteger().value();
    const auto is_outside = [&](int64_t position) { return position < 0 || position >= limit; };
    const int64_t step = chunk.steps[axis];
    int64_t& start = chunk.starts[axis];
    int64_t& extent = chunk.extents[axis];
    start -= corner[axis];
    for (; extent > 0 && is_outside(start); --extent) {
      start += step;
      into.first += into.strides[axis];
    }
    if (extent == 0) return;
    while (is_outside(start + ((extent - 1) * step))) --extent;
  }
  const size_t buffers_kept = buffers_taken_;
  CopyStrided(ReadNode(input, chunk), into, chunk.extents, ByteSize(info.dtype));
  buffers_taken_ = buffers_kept;
}

Strided<const char> ChunkReader::ReadDequantized(const Node& node, const Chunk& chunk) {
  const char* codebook = nullptr;
  if (node.inputs.size() > 3) {
    const NodeId table = node.inputs[3];
    codebook = ReadOperand(table, Chunk::Whole(StaticExtents(source_[table].info.shape).value()));
  }
  char* values = ReadFields(node, 0, chunk, codebook);
  const int64_t count = chunk.ElementCount();
  ApplyInPlace(Op::kSub, DType::kF32, values, ReadFields(node, 2, chunk, nullptr), count);
  ApplyInPlace(Op::kMul, DType::kF32, values, ReadFields(node, 1, chunk, nullptr), count);
  return {values, RowMajorStrides(chunk.extents, sizeof(float))};
}

char* ChunkReader::ReadFields(const Node& node, size_t input, const Chunk& chunk,
                              const char* codebook) {
  const BlockCoding coding(node.attributes, source_[node.inputs[2]].info.dtype);
  const auto fields = std::array{coding.codes, coding.scales, coding.zero_points}[input];
  const int64_t axis = node.attributes.axis;
  const int64_t extent = chunk.extents[axis];
  const int64_t inner = RowMajorStrides(chunk.extents, 1)[axis];

  // Read the range of the input that the chunk's indices along the axis fall in.
  std::vector<int64_t> positions(extent);
  std::vector<int64_t> shifts(extent);
  for (int64_t i = 0; i < extent; ++i) {
    const int64_t index = chunk.starts[axis] + (i * chunk.steps[axis]);
    positions[i] = index / fields.Span();
    if (fields.bits != 0) shifts[i] = coding.LowestBit(fields, index);
  }
  Chunk range = chunk;
  range.starts[axis] = std::min(positions.front(), positions.back());
  range.steps[axis] = 1;
  range.extents[axis] = std::abs(positions.back() - positions.front()) + 1;
  char* elements = ReadOperand(node.inputs[input], range);

  char* values = TakeBuffer(chunk.ElementCount() * ByteSize(DType::kF32));
  const auto fill = [&, first = range.starts[axis], rows = range.extents[axis]](auto address_of) {
    char* into = values;
    for (int64_t outer = 0, count = chunk.ElementCount() / (extent * inner); outer < count;
         ++outer) {
      for (int64_t i = 0; i < extent; ++i) {
        const int64_t row = ((outer * rows) + positions[i] - first) * inner;
        for (int64_t j = 0; j < inner; ++j, into += sizeof(float))
          std::memcpy(into, address_of(row + j, shifts[i]), sizeof(float));
      }
    }
  };
  if (fields.bits == 0 && codebook == nullptr) {
    const char* reals = Converted(source_[node.inputs[input]].info.dtype, elements, DType::kF32,
                                  range.ElementCount());
    fill([&](int64_t at, int64_t /*shift*/) { return reals + (at * sizeof(float)); });
  } else {
    static constexpr std::array<float, 16> kCodes = {0, 1, 2,  3,  4,  5,  6,  7,
                                                     8, 9, 10, 11, 12, 13, 14, 15};
    const char* levels =
        codebook != nullptr ? codebook : reinterpret_cast<const char*>(kCodes.data());
    fill([&, mask = fields.bits == 0 ? 0xff : (1 << fields.bits) - 1](int64_t at, int64_t shift) {
      return levels + (((static_cast<uint8_t>(elements[at]) >> shift) & mask) * sizeof(float));
    });
  }
  return values;
}

Strided<const char> ChunkReader::ReadElementwise(const Node& node, const Chunk& chunk) {
  const DType dtype = node.info.dtype;
  const int64_t count = chunk.ElementCount();
  const auto converted = [&](NodeId input, char* elements) {
    return Converted(source_[input].info.dtype, elements, dtype, count);
  };
  char* values = ReadOperand(node.inputs[0], chunk);
  if (source_[node.inputs[0]].info.dtype == DType::kF32 && IsShortFloat(dtype)) {
    const char* wide = std::exchange(values, TakeBuffer(count * ByteSize(dtype)));
    const auto round = dtype == DType::kF16 ? RoundOverflows<_Float16> : RoundOverflows<__bf16>;
    if (round(wide, values, count) && node.attributes.is_implicit) overflowed_ = &node;
  } else {
    values = converted(node.inputs[0], values);
  }
  if (node.op != Op::kCast) {
    const char* right = node.op == Op::kSqrt
                            ? values
                            : converted(node.inputs[1], ReadOperand(node.inputs[1], chunk));
    ApplyInPlace(node.op, dtype, values, right, count);
  }
  return {values, RowMajorStrides(chunk.extents, ByteSize(dtype))};
}

char* ChunkReader::ReadOperand(NodeId operand, const Chunk& chunk) {
  const StructInfo& info = source_[operand].info;
  AxisMap axes(info.shape.size());
  for (size_t i = 0; i < axes.size(); ++i) {
    if (!IsUnit(info.shape[i])) axes[i] = chunk.extents.size() - axes.size() + i;
  }
  const int64_t element_bytes = ByteSize(info.dtype);
  char* buffer = TakeBuffer(chunk.ElementCount() * element_bytes);
  CopyStrided(ReadRearranged(operand, chunk, axes),
              {buffer, RowMajorStrides(chunk.extents, element_bytes)}, chunk.extents,
              element_bytes);
  return buffer;
}

char* ChunkReader::Converted(DType from_type, char* elements, DType into_type, int64_t count) {
  if (from_type == into_type) return elements;
  char* converted = TakeBuffer(count * ByteSize(into_type));
  ConvertElements(from_type, elements, into_type, converted, count);
  return converted;
}

char* ChunkReader::TakeBuffer(int64_t bytes) {
  if (buffers_taken_ == buffers_.size()) buffers_.emplace_back();
  std::vector<char>& buffer = buffers_[buffers_taken_++];
  if (std::ssize(buffer) < bytes) buffer.resize(bytes);
  return buffer.data();
}

}  // namespace granary
