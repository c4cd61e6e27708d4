#include "compiler/schedule/common/attention_view.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <utility>

#include "compiler/lower/softmax_sum.h"
#include "compiler/schedule/common/inliner.h"
#include "compiler/schedule/common/place.h"
#include "ir/expr/simplify.h"

namespace granary {
namespace {

using enum ExprKind;

// A moderate score stays finite when it is multiplied by less than this.
constexpr double kModerateScale = 0x1p30;

// These stand for any key, and for any position along a key or a value.
const Expr kAnyKey = Expr::Variable("any_key");
const Expr kAnyIndex = Expr::Variable("any_index");

Expr MinusInfinity(DType dtype) {
  return Expr::Number(dtype, -std::numeric_limits<double>::infinity());
}

bool AnyMentions(std::span<const Expr> expressions, std::string_view variable) {
  return std::ranges::any_of(expressions,
                             [&](const Expr& each) { return Mentions(each, variable); });
}

std::vector<Expr> Resolve(std::vector<Expr> at, const Bindings& bindings) {
  for (Expr& index : at) index = Substitute(index, bindings);
  return at;
}

void Bind(std::vector<Axis> axes, const Expr& position, Bindings& bindings) {
  // Leaving out the unit axes saves a division where they come before a symbolic one.
  for (const Axis& axis : axes) bindings[axis.name] = 0;
  std::erase_if(axes, [](const Axis& axis) { return axis.extent == 1; });
  const std::vector<Expr> indices = Unflatten(position, Extents(axes));
  for (size_t i = 0; i < axes.size(); ++i) bindings[axes[i].name] = indices[i];
}

// Returns the reductions that the stage's own loops compute.
std::vector<Inliner::Accumulator> AccumulatorsOf(const Stages& stages, size_t stage) {
  Inliner inliner(stages, RangesOf(stages[stage]));
  inliner.Element(stage, Variables(stages[stage].axes));
  return std::move(inliner.accumulators);
}

bool IsOneDirectRead(const std::vector<Inliner::Accumulator>& accumulators) {
  return accumulators.size() == 1 && !accumulators.front().guard &&
         std::ranges::none_of(accumulators.front().at, IsIndirect);
}

// Returns the constant that divides `variable` in some index, as the size of a group of heads does.
std::optional<int64_t> DivisorOf(std::string_view variable, const std::vector<Expr>& expressions) {
  std::optional<int64_t> least;
  for (const Expr& expression : expressions) {
    Visit(expression, [&](const Expr& part) {
      if (part.kind() != kFloorDiv || !Mentions(part.operand(0), variable)) return;
      const int64_t divisor = part.operand(1).AsInteger().value_or(0);
      if (divisor > 1) least = std::min(least.value_or(divisor), divisor);
    });
  }
  return least;
}

}  // namespace

bool HoldsAttention(const Stages& stages, size_t stage) {
  return HasSoftmaxSum(stages.program) &&
         std::ranges::any_of(AccumulatorsOf(stages, stage), [&](const Inliner::Accumulator& each) {
           return stages[each.stage].IsSoftmaxSum();
         });
}

Schedule PlaceAttention(const TensorProgram& program) {
  Schedule schedule = PlaceReductions(program);
  const Stages stages(program, schedule);
  for (const Operation& operation : program.operations) {
    if (!operation.IsSoftmaxSum()) continue;
    // The scores are the last reduction that the logit reads. An earlier one is a bias.
    std::optional<size_t> scores;
    for (const Expr& load : LoadsIn(operation.reduction->softmax->logit)) {
      const size_t source = stages.Source(load);
      if (stages[source].reduction) scores = std::max(scores.value_or(source), source);
    }
    if (scores) schedule.stages[*scores].placement = Placement::kRegisters;
  }
  for (size_t stage = program.operations.size(); stage-- > 0;) {
    if (!HasNest(schedule.stages[stage].placement) || !stages[stage].body ||
        !HoldsAttention(stages, stage) || AttentionView::Of(stages, stage)) {
      continue;
    }
    for (const Inliner::Accumulator& sum : AccumulatorsOf(stages, stage)) {
      if (stages[sum.stage].IsSoftmaxSum()) schedule.stages[sum.stage].placement = Placement::kRoot;
    }
  }
  return schedule;
}

std::optional<AttentionView> AttentionView::Of(const Stages& stages, size_t stage) {
  AttentionView view(stages, stage);
  if (stages[stage].axes.empty() || !view.FindReductions()) return std::nullopt;
  view.SplitAxes();
  view.mask_ = view.MaskOf(view.weights().logit);
  return view;
}

bool AttentionView::FindReductions() {
  const Operation& consumer = (*stages_)[stage_];
  const Axis& column = consumer.axes.back();
  Ranges ranges = RangesOf(consumer);
  const std::vector<Inliner::Accumulator> sums = AccumulatorsOf(*stages_, stage_);
  if (!IsOneDirectRead(sums)) return false;
  sum_ = sums.front().stage;
  if (!Sum().IsSoftmaxSum()) return false;
  stage_at_ = Variables(consumer.axes);
  sum_at_ = sums.front().at;
  const bool has_column =
      columns() == column.extent && Simplify(sum_at_.back() - stage_at_.back(), ranges) == 0;
  stage_at_.pop_back();
  sum_at_.pop_back();
  if (!has_column || AnyMentions(sum_at_, column.name)) return false;

  ranges.DeclareCounter(kAnyKey.name(), keys());
  Inliner logit(*stages_, ranges);
  logit.Part(sum_, weights().logit, InSum({}, kAnyKey, 0));
  if (!IsOneDirectRead(logit.accumulators)) return false;
  scores_ = logit.accumulators.front().stage;
  scores_at_ = logit.accumulators.front().at;
  const Operation& scores = (*stages_)[scores_];
  if (scores.IsSoftmaxSum() || scores.reduction->combiner != kAdd || scores.dtype != dtype() ||
      scores.reduction->axes.size() != 1 || scores.body->kind() != kMul) {
    return false;
  }

  // Nothing else may read a reduction in registers, and a query may not depend on the key.
  Inliner rest(*stages_, ranges);
  for (const Expr& formula : Formulas(Sum())) {
    if (formula != weights().logit) rest.Part(sum_, formula, InSum({}, kAnyKey, kAnyIndex));
  }
  std::vector<Expr> term_at = scores_at_;
  term_at.push_back(kAnyIndex);
  rest.Body(scores_, term_at);
  return rest.accumulators.empty() &&
         !AnyMentions(Factor(0, {}, kAnyKey, kAnyIndex, ranges).Expressions(), kAnyKey.name());
}

std::vector<Expr> AttentionView::SharedParts(const Place& place, const Ranges& ranges) const {
  std::vector<Expr> parts = Factor(1, place, kAnyKey, kAnyIndex, ranges).Expressions();
  parts.append_range(
      Inline(sum_, *Sum().body, InSum(place, kAnyKey, kAnyIndex), ranges).Expressions());
  if (weights().length)
    parts.append_range(Inline(sum_, *weights().length, InSum(place, 0, 0), ranges).Expressions());
  return parts;
}

void AttentionView::SplitAxes() {
  const std::vector<Axis>& axes = (*stages_)[stage_].axes;
  const Ranges ranges = RangesOf((*stages_)[stage_]);
  const std::vector<Expr> shared = SharedParts({}, ranges);
  std::vector<Axis> within_groups;
  for (const Axis& axis : std::span(axes).first(axes.size() - 1)) {
    if (!AnyMentions(shared, axis.name)) {
      row_axes_.push_back(axis);
      continue;
    }
    batch_axes_.push_back(axis);
    const std::optional<int64_t> size = DivisorOf(axis.name, shared);
    if (!size || Simplify(FloorMod(axis.extent, *size)) != 0) continue;
    const Axis group{axis.name + "_group", Simplify(FloorDiv(axis.extent, *size))};
    const Axis member{axis.name + "_member", *size};
    const Place split{
        {axis.name, (Expr::Variable(group.name) * *size) + Expr::Variable(member.name)}};
    Ranges inside = ranges;
    for (const Axis& part : {group, member}) inside.DeclareCounter(part.name, part.extent);
    if (AnyMentions(SharedParts(split, inside), member.name)) continue;
    batch_axes_.back() = group;
    within_groups.push_back(member);
    for (std::vector<Expr>* at : {&stage_at_, &sum_at_, &scores_at_}) *at = Resolve(*at, split);
  }
  // Neighbouring rows are then at one position, and so have the same window.
  row_axes_.append_range(within_groups);
}

bool AttentionView::ReadsScores(const Expr& part) const {
  Inliner inliner(*stages_, RangesOf(Sum()));
  inliner.Part(sum_, part, Variables(AllAxes(Sum())));
  return !inliner.accumulators.empty();
}

std::optional<Expr> AttentionView::MaskOf(const Expr& logit) const {
  if (!ReadsScores(logit)) return Equal(logit, MinusInfinity(logit.dtype()));
  if (logit.kind() == kSelect && !ReadsScores(logit.operand(0))) {
    const std::optional<Expr> if_true = MaskOf(logit.operand(1));
    const std::optional<Expr> if_false = MaskOf(logit.operand(2));
    if (!if_true && !if_false) return std::nullopt;
    const Expr never = Expr::Number(DType::kBool, 0);
    return Select(logit.operand(0), if_true.value_or(never), if_false.value_or(never));
  }
  // A bias of -inf masks a score only if that is neither NaN nor +inf.
  if (logit.kind() != kAdd || ReadsScores(logit.operand(1))) return std::nullopt;
  const auto is_score = [&](const Expr& part) {
    return part.kind() == kLoad && stages_->Source(part) == scores_;
  };
  const Expr& scaled = logit.operand(0);
  if (is_score(scaled)) return MaskOf(logit.operand(1));
  if (scaled.kind() != kMul || !is_score(scaled.operand(0)) || ReadsScores(scaled.operand(1)))
    return std::nullopt;
  return And(*MaskOf(logit.operand(1)),
             Less(Expr::Make(kAbs, {scaled.operand(1)}), Expr::Number(dtype(), kModerateScale)));
}

AttentionView::Place AttentionView::AtBatch(const Expr& batch) const {
  Place place;
  Bind(batch_axes_, batch, place);
  // What all rows share may still be spelled with a row's indices, which then cancel.
  for (const Axis& axis : row_axes_) place[axis.name] = 0;
  return place;
}

AttentionView::Place AttentionView::AtRow(Place batch, const Expr& row) const {
  Bind(row_axes_, row, batch);
  return batch;
}

bool AttentionView::HasStride(Element element, const Expr& length, const std::string& variable,
                              int64_t stride) const {
  Place batch = AtBatch(0);
  Ranges ranges;
  for (const Axis& axis : batch_axes_) {
    batch[axis.name] = Expr::Variable(axis.name);
    ranges.DeclareCounter(axis.name, axis.extent);
  }
  ranges.DeclareCounter(kAnyKey.name(), keys());
  ranges.DeclareCounter(kAnyIndex.name(), length);
  const std::vector<Expr> loads = (this->*element)(batch, kAnyKey, kAnyIndex, ranges).Loads();
  return std::ranges::any_of(loads, [&](const Expr& load) {
    return Stride(load.operand(0), variable) == stride && Mentions(load, kAnyKey.name()) &&
           Mentions(load, kAnyIndex.name());
  });
}

bool AttentionView::AreKeysColumns() const {
  return HasStride(&AttentionView::Key, depth(), kAnyKey.name(), 1);
}

int64_t AttentionView::InterleavedProblems() const {
  if (batch_axes_.empty() || weights().length) return 1;
  const Axis& head = batch_axes_.back();
  const auto lie_side_by_side = [&](Element element, const Expr& length) {
    return length.AsInteger() && HasStride(element, length, head.name, *length.AsInteger());
  };
  const bool are_interleaved = lie_side_by_side(&AttentionView::Key, depth()) &&
                               lie_side_by_side(&AttentionView::Value, columns());
  return are_interleaved ? std::max<int64_t>(head.extent.AsInteger().value_or(1), 1) : 1;
}

AttentionView::Place AttentionView::Beside(Place batch, const Expr& count) const {
  if (count != 0) batch[batch_axes_.back().name] = batch.at(batch_axes_.back().name) + count;
  return batch;
}

std::vector<Expr> AttentionView::InSum(const Place& place, const Expr& key,
                                       const Expr& column) const {
  std::vector<Expr> at = Resolve(sum_at_, place);
  at.insert(at.end(), {column, key});
  return at;
}

InlinedValue AttentionView::Inline(size_t stage, const Expr& part, const std::vector<Expr>& at,
                                   const Ranges& ranges) const {
  Inliner inliner(*stages_, ranges);
  const Expr value = inliner.Part(stage, part, at);
  return {std::move(inliner.lets), value};
}

InlinedValue AttentionView::Factor(size_t side, const Place& place, const Expr& key, const Expr& k,
                                   const Ranges& ranges) const {
  Bindings bindings = place;
  bindings[kAnyKey.name()] = key;
  std::vector<Expr> at = Resolve(scores_at_, bindings);
  at.push_back(k);
  return Inline(scores_, (*stages_)[scores_].body->operand(side), at, ranges);
}

InlinedValue AttentionView::Key(const Place& batch, const Expr& key, const Expr& k,
                                const Ranges& ranges) const {
  return Factor(1, batch, key, k, ranges);
}

InlinedValue AttentionView::Value(const Place& batch, const Expr& key, const Expr& column,
                                  const Ranges& ranges) const {
  return Inline(sum_, *Sum().body, InSum(batch, key, column), ranges);
}

Block AttentionView::Prefetches(const InlinedValue& element) const {
  Block code;
  for (const Expr& load : element.Loads()) {
    if ((*stages_)[stages_->Source(load)].IsPlaceholder() && !IsIndirect(load) &&
        !load.operand(0).AsInteger()) {
      code.emplace_back(Prefetch{load.name(), load.operand(0)});
    }
  }
  return code;
}

InlinedValue AttentionView::Part(const Expr& part, const Place& place, const Ranges& ranges) const {
  return Inline(sum_, part, InSum(place, 0, 0), ranges);
}

InlinedValue AttentionView::Query(const Place& row, const Expr& k, const Ranges& ranges) const {
  return Factor(0, row, 0, k, ranges);
}

InlinedValue AttentionView::Logit(const Place& row, const Expr& key, const Expr& score,
                                  const Ranges& ranges) const {
  Inliner inliner(*stages_, ranges);
  const Expr logit = inliner.Part(sum_, weights().logit, InSum(row, key, 0));
  return WithAccumulator(inliner, logit, score);
}

InlinedValue AttentionView::IsMasked(const Place& row, const Expr& key,
                                     const Ranges& ranges) const {
  return Inline(sum_, *mask_, InSum(row, key, 0), ranges);
}

Block AttentionView::StoreEpilogue(const Place& row, const Expr& column, const Expr& sum,
                                   const Ranges& ranges) const {
  std::vector<Expr> at = Resolve(stage_at_, row);
  at.push_back(column);
  InlinedValue element = InlineEpilogue(*stages_, stage_, at, sum, ranges);
  const Expr value = element.value;
  return std::move(element).StoredAs(PlaceOf(*stages_, stage_, at, ranges), value);
}

Expr AttentionView::ShiftFor(const Expr& largest) {
  const DType dtype = largest.dtype();
  return Select(Equal(largest, MinusInfinity(dtype)), Expr::Number(dtype, 0), largest);
}

Expr AttentionView::Defined(const Expr& factor) const {
  if (weights().zero_rows != ZeroRows::kAll) return factor;
  return Select(Equal(factor, factor), factor, Expr::Number(factor.dtype(), 0));
}

// More than this would cost tiny values their precision.
double AttentionView::Headroom(int64_t keys) {
  constexpr int64_t kMaxHeadroom = 1 << 20;
  return static_cast<double>(std::bit_ceil<uint64_t>(std::min(keys, kMaxHeadroom)));
}

// A total of 0 means that the row is wholly masked, and NaN that its softmax is undefined for
// another reason. A sum over no keys is zero in any case.
Expr AttentionView::Normalizer(const Expr& total, double headroom) const {
  const Expr zero = Expr::Number(total.dtype(), 0);
  Expr has_softmax = Less(0, keys());
  if (weights().zero_rows == ZeroRows::kAll) has_softmax = And(has_softmax, Less(zero, total));
  if (weights().zero_rows == ZeroRows::kMasked)
    has_softmax = And(has_softmax, Expr::Make(kNot, {Equal(total, zero)}));
  return Select(has_softmax, Expr::Make(kDiv, {Expr::Number(total.dtype(), headroom), total}),
                zero);
}

}  // namespace granary
