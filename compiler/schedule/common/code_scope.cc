#include "compiler/schedule/common/code_scope.h"

#include <utility>

#include "compiler/schedule/common/nest.h"
#include "compiler/schedule/common/summation.h"
#include "ir/expr/simplify.h"

namespace granary {
namespace {

using enum LoopKind;

// Runs `body` for the indices below `extent` that fill whole vectors, and passes it the lane too.
void WholeVectors(CodeScope& scope, int64_t lanes, const Expr& extent, const auto& body) {
  scope.Loop(kSerial, "piece", FloorDiv(extent, lanes), [&](CodeScope& each, const Expr& piece) {
    each.Loop(kVector, "lane", lanes, [&](CodeScope& inside, const Expr& lane) {
      body(inside, (piece * lanes) + lane, lane);
    });
  });
}

// Runs `body` for the other indices: as one shorter vector if it may and their number is constant.
void Remainder(CodeScope& scope, int64_t lanes, const Expr& extent, bool may_be_vector,
               const CodeScope::LoopBody& body) {
  const Expr count = Simplify(FloorMod(extent, lanes), scope.ranges);
  scope.Loop(may_be_vector && count.AsInteger() ? kVector : kSerial, "lane", count,
             [&](CodeScope& inside, const Expr& lane) {
               body(inside, (FloorDiv(extent, lanes) * lanes) + lane);
             });
}

}  // namespace

Expr CodeScope::Index(const std::string& name, const Expr& index) {
  return NameIndex(name, index, ranges, code);
}

Bindings CodeScope::Indices(const std::string& prefix, Bindings indices) {
  for (auto& [axis, index] : indices) index = Index(Format("{}_{}", prefix, axis), index);
  return indices;
}

Expr CodeScope::Define(const std::string& name, const Expr& value) {
  ranges.DeclareValue(name, value);
  code.emplace_back(Let{name, value});
  return Expr::Variable(name, value.dtype());
}

Expr CodeScope::Clamped(const std::string& name, const Expr& value, const Expr& most) {
  const Expr clamped = Max(Min(value, most), 0);
  return Index(name, ranges.Of(clamped) ? clamped
                                        : Expr::Make(ExprKind::kCheckedIndex, {clamped, most + 1}));
}

Expr CodeScope::Inline(const std::string& prefix, const InlinedValue& inlined) {
  Bindings renamed;
  for (const Statement& statement : inlined.lets) {
    const auto& [name, value] = std::get<Let>(statement);
    renamed[name] = Define(Format("{}_{}", prefix, name), Substitute(value, renamed));
  }
  return Substitute(inlined.value, renamed);
}

LocalBuffer CodeScope::Allocate(Memory memory, const std::string& name, DType dtype,
                                const Expr& size) {
  code.emplace_back(granary::Allocate{memory, {name, dtype, Simplify(size)}});
  return {name, dtype};
}

Expr CodeScope::Register(const std::string& name, const Expr& initial) {
  Expr place = Allocate(Memory::kRegisters, name, initial.dtype(), 1)[0];
  Set(place, initial);
  return place;
}

void CodeScope::Set(const Expr& place, const Expr& value) {
  code.emplace_back(StoreInto(place, value));
}

void CodeScope::If(const Expr& condition, const Body& then) {
  const Expr simplified = Simplify(condition, ranges);
  if (simplified.AsInteger() == 0) return;
  CodeScope inside(ranges);
  then(inside);
  code.emplace_back(granary::If{simplified, std::move(inside.code)});
}

void CodeScope::Loop(LoopKind kind, const std::string& counter, const Expr& extent,
                     const LoopBody& body) {
  const Expr count = Simplify(extent, ranges);
  if (count.AsInteger().value_or(1) <= 0) return;
  CodeScope inside(ranges);
  inside.ranges.DeclareCounter(counter, count);
  body(inside, Expr::Variable(counter));
  code.emplace_back(For{kind, counter, count, std::move(inside.code)});
}

void CodeScope::Vectors(int64_t lanes, const Expr& extent, const LoopBody& body) {
  WholeVectors(*this, lanes, extent,
               [&](CodeScope& inside, const Expr& index, const Expr&) { body(inside, index); });
  Remainder(*this, lanes, extent, /*may_be_vector=*/true, body);
}

Expr CodeScope::Fold(const std::string& name, ExprKind combiner, DType dtype, int64_t lanes,
                     const Expr& extent, const Term& term) {
  const auto combine = [&](CodeScope& inside, const Expr& place, const Expr& index) {
    const Expr next = term(inside, index);
    // Unlike kMax, which propagates NaN, this select is one instruction.
    inside.Set(place, combiner == ExprKind::kMax ? Select(Less(place, next), next, place)
                                                 : Combine(combiner, place, next));
  };
  const Expr identity = Identity(combiner, dtype);
  Expr result = Register(name, identity);
  const LocalBuffer parts = Allocate(Memory::kRegisters, name + "_parts", dtype, lanes);
  Loop(kVector, "lane", lanes,
       [&](CodeScope& inside, const Expr& lane) { inside.Set(parts[lane], identity); });
  WholeVectors(*this, lanes, extent, [&](CodeScope& inside, const Expr& index, const Expr& lane) {
    combine(inside, parts[lane], index);
  });
  Loop(kVector, "lane", lanes, [&](CodeScope& inside, const Expr& lane) {
    inside.Set(result, Expr::Make(combiner, {result, parts[lane]}));
  });
  Remainder(*this, lanes, extent, /*may_be_vector=*/false,
            [&](CodeScope& inside, const Expr& index) { combine(inside, result, index); });
  return result;
}

}  // namespace granary
