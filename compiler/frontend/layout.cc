#include "compiler/frontend/layout.h"

#include <algorithm>
#include <utility>

#include "compiler/frontend/broadcasting.h"
#include "compiler/frontend/sequence.h"
#include "compiler/frontend/tensor_ops.h"

namespace granary::frontend {
namespace {

using Form = Layout::Form;

Layout::Tensor TypeOf(const Value& tensor) {
  return {tensor.dtype, {tensor.shape.begin(), tensor.shape.end()}};
}

Result<Layout::Tensor> JoinTypes(const Layout::Tensor& a, const Layout::Tensor& b) {
  if (a.dtype != b.dtype) return Fail("it holds both {} and {}", Name(a.dtype), Name(b.dtype));
  if (a.shape.size() != b.shape.size())
    return Mismatch("it has both rank {} and rank {}", a.shape.size(), b.shape.size());
  return Layout::Tensor{a.dtype, Meet(a.shape, b.shape)};
}

// Returns one type for all of `tensors`, of which there must be some.
Result<Layout::Tensor> JoinAll(const std::vector<Layout::Tensor>& tensors) {
  Layout::Tensor joined = tensors.front();
  for (const Layout::Tensor& tensor : tensors) {
    if (tensor.shape.size() != joined.shape.size())
      return Fail("a sequence of varying length is not supported with tensors of several ranks");
    joined = GRANARY_TRY(JoinTypes(joined, tensor));
  }
  return joined;
}

// Returns the type of each part, but for the one that says whether the value is present.
std::vector<Layout::Tensor> ContentTypes(const Layout& layout) {
  if (layout.form != Form::kPacked) return layout.tensors;
  const auto& [dtype, shape] = layout.tensors.front();
  return {{dtype, {std::nullopt}}, {DType::kI64, {std::nullopt, std::ssize(shape)}}};
}

// Returns parts that stand for an absent value, or for an empty sequence that is packed.
Result<Values> Placeholders(GraphBuilder& builder, const Layout& layout) {
  Values parts;
  for (const auto& [dtype, partial] : ContentTypes(layout)) {
    Shape shape;
    for (const std::optional<Expr>& extent : partial) shape.push_back(extent.value_or(0));
    parts.push_back(GRANARY_TRY(Broadcast(Integer(builder, 0, dtype), shape)));
  }
  return parts;
}

Result<Values> ContentParts(GraphBuilder& builder, const AnyValue& value, const Layout& layout) {
  if (const auto* tensor = std::get_if<Value>(&value.content)) return Values{*tensor};
  const auto* sequence = std::get_if<Sequence>(&value.content);
  if (sequence != nullptr && layout.form == Form::kList) return sequence->tail;
  if (sequence == nullptr || GRANARY_TRY(LengthOf(*sequence)) == 0)
    return Placeholders(builder, layout);
  const PackedTensors packed = GRANARY_TRY(Pack(*sequence));
  return Values{packed.elements, packed.shapes};
}

bool HasPresence(const Layout& layout) {
  return layout.may_be_absent && layout.form != Form::kAbsent;
}

}  // namespace

Result<Layout> LayoutOf(const AnyValue& value) {
  const bool may_be_absent = value.is_present.has_value();
  if (const auto* tensor = std::get_if<Value>(&value.content))
    return Layout{Form::kTensor, {TypeOf(*tensor)}, may_be_absent};
  const auto* sequence = std::get_if<Sequence>(&value.content);
  if (sequence == nullptr) return Layout{.may_be_absent = true};
  if (std::holds_alternative<std::monostate>(sequence->head)) {
    Layout list{Form::kList, {}, may_be_absent};
    for (const Value& tensor : sequence->tail) list.tensors.push_back(TypeOf(tensor));
    return list;
  }
  const PackedTensors head = GRANARY_TRY(Pack({sequence->head}));
  std::vector<Layout::Tensor> tensors = {{head.elements.dtype, head.common}};
  for (const Value& tensor : sequence->tail) tensors.push_back(TypeOf(tensor));
  return Layout{Form::kPacked, {GRANARY_TRY(JoinAll(tensors))}, may_be_absent};
}

Result<Layout> LayoutOfResult(const GraphBuilder& builder, const AnyValue& value) {
  Layout layout = GRANARY_TRY(LayoutOf(value));
  for (Layout::Tensor& tensor : layout.tensors) {
    for (std::optional<Expr>& extent : tensor.shape) {
      if (extent && builder.IsLocal(*extent)) extent.reset();
    }
  }
  return layout;
}

Result<Layout> Join(const Layout& a, const Layout& b) {
  Layout joined = a.form == Form::kAbsent ? b : a;
  joined.may_be_absent = a.may_be_absent || b.may_be_absent;
  if (a.form == Form::kAbsent || b.form == Form::kAbsent) return joined;
  if ((a.form == Form::kTensor) != (b.form == Form::kTensor))
    return Fail("it is both a tensor and a sequence");
  if (a.form == b.form && a.tensors.size() == b.tensors.size()) {
    for (size_t index = 0; index < a.tensors.size(); ++index)
      joined.tensors[index] = GRANARY_TRY(JoinTypes(a.tensors[index], b.tensors[index]));
    return joined;
  }
  joined.tensors.append_range(b.tensors);
  return Layout{Form::kPacked, {GRANARY_TRY(JoinAll(joined.tensors))}, joined.may_be_absent};
}

std::vector<PartialShape> PartShapes(const Layout& layout) {
  std::vector<PartialShape> shapes;
  for (const Layout::Tensor& part : ContentTypes(layout)) shapes.push_back(part.shape);
  if (HasPresence(layout)) shapes.emplace_back();
  return shapes;
}

Result<Values> TakeApart(GraphBuilder& builder, const AnyValue& value, const Layout& layout) {
  Values parts = GRANARY_TRY(ContentParts(builder, value, layout));
  if (!HasPresence(layout)) return parts;
  const bool is_absent = std::holds_alternative<std::monostate>(value.content);
  parts.push_back(value.is_present ? *value.is_present
                                   : GRANARY_TRY(Number(builder, DType::kBool, is_absent ? 0 : 1)));
  return parts;
}

AnyValue PutTogether(const Layout& layout, std::span<const Value>& parts) {
  const std::span own = parts.first(PartShapes(layout).size());
  parts = parts.subspan(own.size());
  AnyValue value;
  if (HasPresence(layout)) value.is_present = own.back();
  switch (layout.form) {
    case Form::kAbsent:
      break;
    case Form::kTensor:
      value.content = own.front();
      break;
    case Form::kList:
      value.content = Sequence{.tail = {std::from_range, own.first(layout.tensors.size())}};
      break;
    case Form::kPacked:
      value.content = Sequence{PackedTensors{own[0], own[1], layout.tensors.front().shape}};
  }
  return value;
}

}  // namespace granary::frontend
