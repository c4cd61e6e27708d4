#include "compiler/weights/tensor_layout.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "support/error.h"
#include "support/format.h"

namespace granary {
namespace {

// A dot product instruction multiplies the bytes of one 32-bit word in each lane.
constexpr int64_t kDotProductBytes = 4;

int64_t RowsToInterleave(DType dtype, const Shape& shape) {
  const bool divides =
      shape.size() >= 2 && shape.end()[-2].AsInteger().value_or(1) % kDotProductBytes == 0;
  return ByteSize(dtype) == 1 && divides ? kDotProductBytes : 1;
}

}  // namespace

TensorLayout::TensorLayout(DType dtype, Shape shape, int64_t panel_width)
    : dtype_(dtype), shape_(std::move(shape)), panel_width_(panel_width) {
  const size_t rank = shape_.size();
  for (size_t axis = 0; axis < rank; ++axis) axes_.push_back({axis});
  if (panel_width == 0) return;

  GRANARY_CHECK(panel_width > 0 && rank > 0);
  const size_t columns = rank - 1;
  SplitOffInnermost(columns, panel_width);
  if (const int64_t rows = RowsToInterleave(dtype, shape_); rows > 1)
    SplitOffInnermost(columns - 1, rows);
  // The index of the panel goes outermost, so that each panel is contiguous.
  const auto panels = axes_.begin() + static_cast<int64_t>(columns);
  std::rotate(axes_.begin(), panels, panels + 1);
}

void TensorLayout::SplitOffInnermost(size_t axis, int64_t factor) {
  const StoredAxis remainder{axes_[axis].source, axes_[axis].step, factor};
  axes_[axis].step *= factor;
  axes_.push_back(remainder);
}

int64_t TensorLayout::InterleavedRows() const {
  const bool ends_in_rows = !axes_.empty() && axes_.back().source + 2 == shape_.size();
  return ends_in_rows ? axes_.back().extent.value() : 1;
}

Shape TensorLayout::StoredShape() const {
  Shape stored;
  for (const auto& [source, step, extent] : axes_)
    stored.push_back(extent ? Expr(*extent) : CeilDiv(shape_[source], step));
  return stored;
}

int64_t TensorLayout::StoredBytes() const {
  return ElementCount(StoredShape()).AsInteger().value() * ByteSize(dtype_);
}

Expr TensorLayout::Position(std::span<const Expr> indices) const {
  std::vector<Expr> stored;
  for (const auto& [source, step, extent] : axes_) {
    const Expr index = FloorDiv(indices[source], step);
    stored.push_back(extent ? FloorMod(index, *extent) : index);
  }
  return Flatten(stored, StoredShape());
}

TensorLayout::Rearrangement TensorLayout::AsRearrangement() const {
  const Shape stored = StoredShape();
  Rearrangement steps{.order = std::vector<int64_t>(axes_.size())};
  for (size_t source = 0; source < shape_.size(); ++source) {
    const size_t first = steps.split.size();
    for (size_t i = 0; i < axes_.size(); ++i) {
      if (axes_[i].source != source) continue;
      steps.order[i] = std::ssize(steps.split);
      steps.split.push_back(stored[i]);
    }
    steps.padded.push_back(ElementCount(std::span(steps.split).subspan(first)));
  }
  return steps;
}

Chunk TensorLayout::SourceOf(const Chunk& stored) const {
  Chunk source = Chunk::Whole(std::vector<int64_t>(shape_.size(), 1));
  for (size_t i = 0; i < axes_.size(); ++i) {
    source.starts[axes_[i].source] += stored.starts[i] * axes_[i].step;
    source.extents[axes_[i].source] += (stored.extents[i] - 1) * axes_[i].step;
  }
  return source;
}

void TensorLayout::Fill(const Chunk& stored, const ReadChunk& read, char* into) const {
  const Chunk source = SourceOf(stored);
  bool has_padding = false;
  for (size_t axis = 0; axis < shape_.size(); ++axis)
    has_padding |= source.starts[axis] + source.extents[axis] > shape_[axis].AsInteger().value();
  if (has_padding) std::memset(into, 0, stored.ElementCount() * ByteSize(dtype_));
  CopyElements(stored, read, {into, RowMajorStrides(stored.extents, ByteSize(dtype_))});
}

// Copies the elements of `stored` that are not padding. A chunk without padding is one strided
// copy, and any other is cut where the tensor ends.
void TensorLayout::CopyElements(Chunk stored, const ReadChunk& read, Strided<char> into) const {
  const Chunk source = SourceOf(stored);
  for (size_t i = 0; i < axes_.size(); ++i) {
    const size_t axis = axes_[i].source;
    const int64_t remaining = shape_[axis].AsInteger().value() - source.starts[axis];
    if (remaining <= 0) return;
    if (source.extents[axis] <= remaining || stored.extents[i] == 1) continue;

    // Along this axis, `whole` indices have no padding, the next may have some, and the rest have
    // nothing else.
    const int64_t whole = remaining / axes_[i].step;
    stored.extents[i] = whole;
    if (whole > 0) CopyElements(stored, read, into);
    stored.starts[i] += whole;
    stored.extents[i] = 1;
    into.first += whole * into.strides[i];
    return CopyElements(std::move(stored), read, std::move(into));
  }

  const Strided<const char> view = read(source);
  Strided<const char> from{view.first, {}};
  for (const StoredAxis& axis : axes_)
    from.strides.push_back(view.strides[axis.source] * axis.step);
  CopyStrided(from, into, stored.extents, ByteSize(dtype_));
}

std::string Describe(const TensorLayout& layout) {
  return layout.panel_width() == 0 ? "" : Format(" in panels of {}", layout.panel_width());
}

bool ReshapeKeepsPanels(DType dtype, const Shape& from, const Shape& into) {
  return !from.empty() && !into.empty() && from.back() == into.back() &&
         RowsToInterleave(dtype, from) == RowsToInterleave(dtype, into);
}

TensorData PackTensor(const TensorData& tensor, int64_t panel_width) {
  const int64_t count = tensor.ElementCount();
  if (panel_width == 0 || count == 0) return {tensor.dtype, {count}, tensor.bytes};
  const TensorLayout layout(tensor.dtype, ToShape(tensor.shape), panel_width);
  const Chunk whole = Chunk::Whole(StaticExtents(layout.StoredShape()).value());
  const auto read = [&](const Chunk& chunk) {
    return ViewOfChunk(tensor.bytes.view, tensor.shape, ByteSize(tensor.dtype), chunk);
  };
  std::string bytes(layout.StoredBytes(), '\0');
  layout.Fill(whole, read, bytes.data());
  return {tensor.dtype, {whole.ElementCount()}, SharedBytes::Own(std::move(bytes))};
}

}  // namespace granary
