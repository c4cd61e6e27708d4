#include "compiler/weights/tensor_layout.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "support/error.h"
#include "support/format.h"

namespace granary {

std::string Print(const Panels& panels) {
  const auto [width, interleave] = panels;
  return interleave == 1 ? Format("{}", width) : Format("{} by {}", width, interleave);
}

TensorLayout::TensorLayout(DType dtype, Shape shape, Panels panels)
    : dtype_(dtype), shape_(std::move(shape)), panels_(panels) {
  const size_t rank = shape_.size();
  for (size_t axis = 0; axis < rank; ++axis) axes_.push_back({axis});
  if (panels.IsRowMajor()) return;

  GRANARY_CHECK(panels.width > 0 && rank > (panels.interleave > 1 ? 1U : 0U));
  const size_t columns = rank - 1;
  SplitOffInnermost(columns, panels.width);
  if (panels.interleave > 1) SplitOffInnermost(columns - 1, panels.interleave);
  // The index of the panel goes outermost, so that each panel is contiguous.
  const auto panel = axes_.begin() + static_cast<int64_t>(columns);
  std::rotate(axes_.begin(), panel, panel + 1);
}

void TensorLayout::SplitOffInnermost(size_t axis, int64_t factor) {
  const StoredAxis remainder{axes_[axis].source, axes_[axis].step, factor};
  axes_[axis].step *= factor;
  axes_.push_back(remainder);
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
  return layout.panels().IsRowMajor() ? "" : " in panels of " + Print(layout.panels());
}

bool ReshapeKeepsPanels(DType dtype, const Shape& from, const Shape& into) {
  if (from.empty() || into.empty() || from.back() != into.back()) return false;
  // A product interleaves only its integers, and only rows that fill whole words.
  const auto fills_words = [&](const Shape& shape) {
    return shape.size() >= 2 && shape.end()[-2].AsInteger().value_or(1) % DotLength(dtype) == 0;
  };
  return !AreDotFactors(dtype, dtype) || from == into || (fills_words(from) && fills_words(into));
}

TensorData PackTensor(const TensorData& tensor, Panels panels) {
  const int64_t count = tensor.ElementCount();
  if (panels.IsRowMajor() || count == 0) return {tensor.dtype, {count}, tensor.bytes};
  const TensorLayout layout(tensor.dtype, ToShape(tensor.shape), panels);
  const Chunk whole = Chunk::Whole(StaticExtents(layout.StoredShape()).value());
  const auto read = [&](const Chunk& chunk) {
    return ViewOfChunk(tensor.bytes.view, tensor.shape, ByteSize(tensor.dtype), chunk);
  };
  std::string bytes(layout.StoredBytes(), '\0');
  layout.Fill(whole, read, bytes.data());
  return {tensor.dtype, {whole.ElementCount()}, SharedBytes::Own(std::move(bytes))};
}

}  // namespace granary
