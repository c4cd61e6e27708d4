#include "compiler/lower/sorter.h"

#include <cstdint>
#include <utility>

#include "compiler/lower/hybrid.h"

namespace granary {
namespace {

constexpr int64_t kDigitBits = 8;
constexpr int64_t kDigitValues = int64_t{1} << kDigitBits;
// Up to here, comparing all pairs in vectors is faster than a radix sort's tables.
constexpr int64_t kMaxRankSort = 96;
static_assert(kMaxRankSort + kHybridLanes <= kDigitValues);

Expr Xor(const Expr& a, const Expr& b) { return Expr::Make(ExprKind::kXor, {a, b}); }

Expr DigitOf(const Expr& key, const Expr& shift) {
  const Expr shifted = Expr::Make(ExprKind::kShiftRight, {key, shift});
  return Expr::Cast(DType::kI64, And(shifted, Expr::Number(key.dtype(), kDigitValues - 1)));
}

Expr AscendingKey(const Expr& value) {
  const DType dtype = SortKeyType(value.dtype());
  if (IsUnsigned(value.dtype())) return Expr::Cast(dtype, value);
  const Expr sign =
      Expr::Constant(dtype, {static_cast<int64_t>(uint64_t{1} << (BitSize(dtype) - 1))});
  if (IsSigned(value.dtype())) return Xor(Expr::Cast(dtype, value), sign);
  const Expr bits = Expr::BitCast(dtype, value);
  const Expr key = Select(Less(value, Expr::Number(value.dtype(), 0)), Not(bits), Or(bits, sign));
  return Select(Equal(value, value), key, Not(Expr::Number(dtype, 0)));
}

}  // namespace

DType SortKeyType(DType dtype) { return BitSize(dtype) == 64 ? DType::kU64 : DType::kU32; }

Expr SortKey(const Expr& value, bool descends) {
  return descends ? Not(AscendingKey(value)) : AscendingKey(value);
}

Sorter::Sorter(Block& code, DType key_type, const Expr& capacity)
    : capacity_(capacity),
      half_(capacity + kHybridLanes),
      keys_(AppendBuffer(code, Memory::kThreadScratch, {"keys", key_type, half_ * 2})),
      positions_(AppendBuffer(code, Memory::kThreadScratch, {"positions", DType::kI64, half_ * 2})),
      slots_(AppendBuffer(code, Memory::kThreadScratch, {"slots", DType::kI64, kDigitValues})),
      sorted_half_(AppendRegister(code, "sorted_half", 0)) {}

Expr Sorter::Key(const Expr& slot) const { return At(keys_, slot); }

Expr Sorter::Position(const Expr& slot) const { return At(positions_, slot); }

Statement Sorter::Sort(const Expr& count) const {
  const bool may_be_long = capacity_.AsInteger().value_or(kMaxElements) > kMaxRankSort;
  return If{LessEqual(count, kMaxRankSort), RankSort(count),
            may_be_long ? RadixSort(count) : Block{}};
}

Block Sorter::Move(const Expr& from, const Expr& to) const {
  return {StoreInto(Key(to), Key(from)), StoreInto(Position(to), Position(from))};
}

// An entry's rank is the number of entries that belong before it.
Block Sorter::RankSort(const Expr& count) const {
  const Expr group = Expr::Variable("rank_group");
  const Expr lane = Expr::Variable("lane");
  const Expr entry = Expr::Variable("entry");
  const auto each_lane = [&](const Store& store) {
    return Loop(lane, kHybridLanes, {store}, LoopKind::kVector);
  };
  const auto narrow = [](const Expr& index) { return Expr::Cast(DType::kI32, index); };

  Block ranking;
  const Expr own = group * kHybridLanes + lane;
  const Expr rank =
      At(AppendBuffer(ranking, Memory::kRegisters, {"ranks", DType::kI32, kHybridLanes}), lane);
  const Expr is_before = Or(Less(Key(entry), Key(own)),
                            And(Equal(Key(entry), Key(own)), Less(narrow(entry), narrow(own))));
  ranking.emplace_back(each_lane(StoreInto(rank, Expr::Number(DType::kI32, 0))));
  ranking.emplace_back(Loop(entry, count, {each_lane(StoreInto(rank, rank + narrow(is_before)))}));
  ranking.emplace_back(each_lane(StoreInto(At(slots_, own), Expr::Cast(DType::kI64, rank))));

  // The last group's spare lanes read keys too.
  return {each_lane(StoreInto(Key(count + lane), Expr::Number(keys_.dtype, 0))),
          Loop(group, CeilDiv(count, kHybridLanes), std::move(ranking)),
          Loop(entry, count, Move(entry, half_ + At(slots_, entry))),
          StoreInto(sorted_half_, half_)};
}

// Sorts by each digit from the lowest up, but skips those that all keys share.
Block Sorter::RadixSort(const Expr& count) const {
  const Expr digit = Expr::Variable("digit");
  Block code{StoreInto(sorted_half_, 0)};
  const Expr varying = AppendRegister(code, "varying_bits", Expr::Number(keys_.dtype, 0));
  code.append_range(VectorLoops(count, [&](const Expr& entry) -> Block {
    return {StoreInto(varying, Or(varying, Xor(Key(entry), Key(0))))};
  }));

  Block pass;
  const Expr shift = AppendLet(pass, "shift", Expr::Cast(keys_.dtype, digit * kDigitBits));
  pass.emplace_back(If{Less(0, DigitOf(varying, shift)), RadixPass(count, shift)});
  code.emplace_back(Loop(digit, BitSize(keys_.dtype) / kDigitBits, std::move(pass)));
  return code;
}

// A counting sort by one digit, into the other half.
Block Sorter::RadixPass(const Expr& count, const Expr& shift) const {
  const Expr entry = Expr::Variable("entry");
  const Expr value = Expr::Variable("digit_value");

  Block code = VectorLoops(
      kDigitValues, [&](const Expr& each) -> Block { return {StoreInto(At(slots_, each), 0)}; });
  const Expr from = AppendLet(code, "from_half", sorted_half_);
  const Expr slot = At(slots_, DigitOf(Key(from + entry), shift));
  code.emplace_back(Loop(entry, count, {StoreInto(slot, slot + 1)}));

  code.emplace_back(StoreInto(sorted_half_, half_ - from));
  const Expr next = AppendRegister(code, "next_slot", sorted_half_);
  Block start;
  const Expr entries = AppendLet(start, "entries", At(slots_, value));
  start.emplace_back(StoreInto(At(slots_, value), next));
  start.emplace_back(StoreInto(next, next + entries));
  code.emplace_back(Loop(value, kDigitValues, std::move(start)));

  Block move;
  const Expr to = AppendLet(move, "to_slot", slot);
  move.emplace_back(StoreInto(slot, to + 1));
  move.append_range(Move(from + entry, to));
  code.emplace_back(Loop(entry, count, std::move(move)));
  return code;
}

}  // namespace granary
