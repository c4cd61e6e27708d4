// Shorthands for the definitions that are written as loops, which are the hybrid operations.
#pragma once

#include <bit>
#include <cstdint>
#include <span>
#include <string>
#include <utility>

#include "ir/expr/shape.h"
#include "ir/graph/graph.h"
#include "ir/loops/loops.h"

namespace granary {

// Appends a let to `code`, and returns its variable.
inline Expr AppendLet(Block& code, const std::string& name, const Expr& value) {
  code.emplace_back(Let{name, value});
  return Expr::Variable(name, value.dtype());
}

// Appends an allocation to `code`, and returns the buffer.
inline Buffer AppendBuffer(Block& code, Memory memory, const Buffer& buffer) {
  code.emplace_back(Allocate{memory, buffer});
  return buffer;
}

inline Expr At(const Buffer& buffer, const Expr& index) {
  return Expr::Load(buffer.name, buffer.dtype, {index});
}

// Appends the allocation of one register to `code`, and returns a load of it.
inline Expr AppendRegister(Block& code, const std::string& name, const Expr& first_value) {
  Expr place = At(AppendBuffer(code, Memory::kRegisters, {name, first_value.dtype(), 1}), 0);
  code.emplace_back(StoreInto(place, first_value));
  return place;
}

inline For Loop(const Expr& counter, const Expr& extent, Block body,
                LoopKind kind = LoopKind::kSerial) {
  return {kind, counter.name(), extent, std::move(body)};
}

// A vector loop of this extent fills the widest register, or several narrower ones.
inline constexpr int64_t kHybridLanes = 16;

// Returns loops that run `body(i)` for each i below `extent`, in vectors as far as those reach. The
// iterations must be independent, and hold only lets and stores.
inline Block VectorLoops(const Expr& extent, const auto& body) {
  const Expr vector = Expr::Variable("nth_vector");
  const Expr lane = Expr::Variable("lane");
  const Expr vectors = FloorDiv(extent, kHybridLanes);
  const Expr rest = FloorMod(extent, kHybridLanes);
  Block code;
  if (vectors != 0) {
    const For whole =
        Loop(lane, kHybridLanes, body(vector * kHybridLanes + lane), LoopKind::kVector);
    code.emplace_back(Loop(vector, vectors, {whole}));
  }
  if (rest != 0) code.emplace_back(Loop(lane, rest, body(vectors * kHybridLanes + lane)));
  return code;
}

// Returns whether `a` is strictly less than `b`, where NaN is greater than any number.
inline Expr SortsBefore(const Expr& a, const Expr& b) {
  return IsFloat(a.dtype()) ? And(Equal(a, a), Expr::Make(ExprKind::kNot, {LessEqual(b, a)}))
                            : Less(a, b);
}

inline Expr Not(const Expr& value) { return Expr::Make(ExprKind::kNot, {value}); }

// Returns how often 1 must be doubled to reach `extent`. The loop IR has no while loop, so for a
// symbolic extent this is the most that it could be, and the extra steps must do nothing.
inline int64_t MostDoublings(const Expr& extent) {
  const int64_t most = extent.AsInteger().value_or(kMaxElements);
  return most <= 1 ? 0 : std::bit_width(static_cast<uint64_t>(most - 1));
}

// A tensor's shape collapsed to [outer, length, inner], where an operation runs along `length`.
struct CollapsedShape {
  Expr outer;
  Expr length;
  Expr inner;

  static CollapsedShape Around(std::span<const Expr> shape, int64_t axis) {
    return {ElementCount(shape.first(axis)), shape[axis], ElementCount(shape.subspan(axis + 1))};
  }
};

}  // namespace granary
