#include "compiler/frontend/any_loop.h"

#include <algorithm>
#include <span>
#include <utility>

#include "compiler/frontend/control_flow.h"
#include "compiler/frontend/layout.h"
#include "compiler/frontend/sequence.h"
#include "compiler/frontend/tensor_ops.h"

namespace granary::frontend {
namespace {

// What the loop assumes of one carried value.
struct Slot {
  AnyValue initial;
  Layout layout;
  bool is_only_appended_to = false;  // If so, it is not carried, and `layout` is not used.
  bool gains_tensors = false;        // Whether such a sequence has a stacked value.
};

class LoopBuilder {
 public:
  LoopBuilder(const Value& condition, const AnyLoopBody& body, const std::optional<Value>& limit)
      : builder_(*condition.builder), condition_(condition), body_(body), limit_(limit) {}

  // Each attempt but the last gives up an assumption, and there are finitely many.
  Result<AnyValues> Build(const AnyValues& carried, bool tries_stacking) {
    for (const AnyValue& value : carried) {
      const bool is_sequence = std::holds_alternative<Sequence>(value.content) && !value.is_present;
      slots_.push_back({value, GRANARY_TRY(LayoutOf(value)), tries_stacking && is_sequence});
    }
    while (true) {
      const int64_t before = revisions_;
      Result<AnyValues> results = Attempt();
      if (results || revisions_ == before) return results;
    }
  }

  bool HasRevised() const { return revisions_ > 0; }
  bool Stacks() const { return std::ranges::any_of(slots_, &Slot::is_only_appended_to); }

 private:
  Result<AnyValues> Attempt() {
    Values parts;
    std::vector<PartialShape> shapes;
    for (const Slot& slot : slots_) {
      if (slot.is_only_appended_to) continue;
      parts.append_range(GRANARY_TRY(TakeApart(builder_, slot.initial, slot.layout)));
      shapes.append_range(PartShapes(slot.layout));
    }
    const Values results = GRANARY_TRY(
        While(condition_, parts, std::bind_front(&LoopBuilder::Iterate, this), limit_, shapes));

    std::span rest(results);
    AnyValues values = Carried(rest);
    for (size_t index = 0; index < slots_.size(); ++index) {
      const Slot& slot = slots_[index];
      if (!slot.is_only_appended_to) continue;
      values[index] = slot.initial;
      if (!slot.gains_tensors) continue;
      values[index] = {GRANARY_TRY(Append(std::get<Sequence>(slot.initial.content),
                                          GRANARY_TRY(Unstack(MergeFirstAxes(rest.front())))))};
      rest = rest.subspan(1);
    }
    values.append_range(AsAny({std::from_range, rest}));
    return values;
  }

  AnyValues Carried(std::span<const Value>& parts) const {
    AnyValues values;
    for (const Slot& slot : slots_) {
      values.push_back(slot.is_only_appended_to ? AnyValue{Sequence{EarlierTensors{&slot}}}
                                                : PutTogether(slot.layout, parts));
    }
    return values;
  }

  // Returns the condition, the carried parts, what each sequence gains, and the body's own stacked
  // values. Fails, after revising the slots, if the body's results do not fit them.
  Result<Values> Iterate(const Value& iteration, std::span<const Value> parts) {
    const AnyValues given = GRANARY_TRY(body_(iteration, Carried(parts)));
    if (given.size() <= slots_.size())
      return Fail("its body has too few outputs for {} carried values", slots_.size());
    const int64_t before = revisions_;
    for (size_t index = 0; index < slots_.size(); ++index) {
      const Status status = Revise(slots_[index], given[index + 1]);
      // A rank that changes is valid ONNX, so it is refused even in a branch.
      if (!status)
        return Fail("carried value {} is not supported: {}", index, status.error().message);
    }
    if (revisions_ != before) return Fail("the carried values do not fit");

    Values results = {GRANARY_TRY(AsTensor(given.front()))};
    Values stacked;
    for (size_t index = 0; index < slots_.size(); ++index) {
      const Slot& slot = slots_[index];
      const AnyValue& next = given[index + 1];
      if (!slot.is_only_appended_to) {
        results.append_range(GRANARY_TRY(TakeApart(builder_, next, slot.layout)));
      } else if (slot.gains_tensors) {
        stacked.push_back(GRANARY_TRY(Stack({.tail = std::get<Sequence>(next.content).tail}, 0)));
      }
    }
    results.append_range(stacked);
    results.append_range(
        GRANARY_TRY(AsTensors(AnyValues(given.begin() + 1 + std::ssize(slots_), given.end()))));
    return results;
  }

  Status Revise(Slot& slot, const AnyValue& next) {
    if (slot.is_only_appended_to) {
      const std::optional<Values> gained = Appended(slot, next);
      slot.is_only_appended_to = gained.has_value();
      slot.gains_tensors = gained && !gained->empty();
      if (!gained) ++revisions_;
      return {};
    }
    Layout joined = GRANARY_TRY(Join(slot.layout, GRANARY_TRY(LayoutOfResult(builder_, next))));
    if (joined != slot.layout) ++revisions_;
    slot.layout = std::move(joined);
    return {};
  }

  // Returns the tensors that `next` adds to the slot's sequence, if they can be stacked.
  std::optional<Values> Appended(const Slot& slot, const AnyValue& next) const {
    const auto* sequence = std::get_if<Sequence>(&next.content);
    if (sequence == nullptr || next.is_present) return std::nullopt;
    const auto* earlier = std::get_if<EarlierTensors>(&sequence->head);
    if (earlier == nullptr || earlier->owner != &slot) return std::nullopt;
    const auto is_local = [&](const Expr& extent) { return builder_.IsLocal(extent); };
    for (const Value& tensor : sequence->tail) {
      if (tensor.shape != sequence->tail.front().shape ||
          std::ranges::any_of(tensor.shape, is_local))
        return std::nullopt;
    }
    return sequence->tail;
  }

  static Result<Value> MergeFirstAxes(const Value& x) {
    Shape shape(x.shape.begin() + 1, x.shape.end());
    shape.front() = x.shape.front() * shape.front();
    return Reshape(x, shape);
  }

  GraphBuilder& builder_;
  const Value& condition_;
  const AnyLoopBody& body_;
  const std::optional<Value>& limit_;
  std::vector<Slot> slots_;
  int64_t revisions_ = 0;
};

bool IsPlainTensor(const AnyValue& value) {
  return std::holds_alternative<Value>(value.content) && !value.is_present;
}

}  // namespace

Result<AnyValues> AnyWhile(const Value& condition, const AnyValues& carried,
                           const AnyLoopBody& body, const std::optional<Value>& limit) {
  LoopBuilder loop(condition, body, limit);
  Result<AnyValues> results = loop.Build(carried, /*tries_stacking=*/true);
  if (results) return results;
  if (loop.Stacks()) return LoopBuilder(condition, body, limit).Build(carried, false);
  if (!loop.HasRevised() || !std::ranges::all_of(carried, IsPlainTensor)) return results;

  // Some operators need a fixed extent, and one that seems to vary may in fact stay the same.
  const auto tensors_only = [&](const Value& iteration, const Values& current) {
    return AsTensors(body(iteration, AsAny(current)));
  };
  const Result<Values> fixed =
      While(condition, GRANARY_TRY(AsTensors(carried)), tensors_only, limit);
  return fixed ? AsAny(*fixed) : results;
}

}  // namespace granary::frontend
