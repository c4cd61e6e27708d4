#include <array>
#include <random>

#include "ir/expr/arithmetic.h"
#include "ir/expr/shape.h"
#include "ir/expr/simplify.h"
#include "ir/expr/text.h"
#include "ir/text/testing.h"

namespace granary {
namespace {

using testing::HasSubstr;
using Values = std::map<std::string, int64_t>;

Result<Expr> TryParse(std::string_view text) {
  TokenReader reader(text);
  Expr expr = GRANARY_TRY(ReadExpr(reader, {{"x", DType::kF32}, {"table", DType::kI64}}));
  GRANARY_TRY(reader.ExpectEnd());
  return expr;
}

Expr Parse(std::string_view text) { return Ok(TryParse(text)); }

Result<Scalar> Evaluate(const Expr& expr, const Values& values) {
  if (expr.kind() == ExprKind::kConstant) return expr.value();
  if (expr.kind() == ExprKind::kVariable) return Scalar{values.at(expr.name())};
  std::vector<Scalar> operands;
  for (const Expr& each : expr.operands()) operands.push_back(GRANARY_TRY(Evaluate(each, values)));
  const DType from = expr.operands().back().dtype();
  if (expr.kind() == ExprKind::kCast) return ConvertScalar(from, expr.dtype(), operands[0]);
  return Apply(expr.kind(), from, operands);
}

std::string Computed(std::string_view text) {
  const Expr expr = Parse(text);
  const Result<Scalar> value = Evaluate(expr, {});
  return value ? Print(expr.dtype(), *value) : value.error().message;
}

// Over the counters i, j and k and the symbolic extent n.
Expr RandomIndex(std::mt19937& random, int depth) {
  using enum ExprKind;
  const auto pick = [&](auto choices) { return choices[random() % choices.size()]; };
  if (depth == 0) {
    if (random() % 4 == 0) return static_cast<int64_t>(random() % 19) - 6;
    return Expr::Variable(pick(std::array{"i", "j", "k", "n"}));
  }
  const Expr a = RandomIndex(random, depth - 1);
  const Expr b = RandomIndex(random, static_cast<int>(random() % depth));
  const Expr constant = pick(std::array{-3, 1, 2, 2, 3, 4, 4, 6, 8, 12});
  switch (random() % 8) {
    case 0:
      return a * constant + b;
    case 1:
    case 2:
      return Expr::Make(pick(std::array{kFloorDiv, kFloorMod}), {a, constant});
    case 3:
      return FloorDiv(a, constant) * pick(std::array{constant, b}) + FloorMod(a, constant);
    case 4:
      return Select(Expr::Make(pick(std::array{kEqual, kLess, kLessEqual}), {a, b}), a, constant);
    default:
      return Expr::Make(pick(std::array{kAdd, kSub, kMul, kMin, kMax, kFloorDiv, kFloorMod}),
                        {a, b});
  }
}

// With i < 4, j < 6 and p < 120.
std::string Simplified(const Expr& expr) {
  Ranges ranges;
  ranges.DeclareCounter("i", 4);
  ranges.DeclareCounter("j", 6);
  ranges.DeclareCounter("p", 120);
  return Print(Simplify(expr, ranges));
}

TEST(Simplify, KeepsTheValueAndRangesContainIt) {
  std::mt19937 random(1);
  for (int round = 0; round < 10000; ++round) {
    const Expr expr = RandomIndex(random, 1 + (round % 4));
    Ranges ranges;
    Values extents{
        {"i", 1 + (random() % 4)}, {"j", 1 + (random() % 8)}, {"k", 1 + (random() % 30)}};
    for (const auto& [name, extent] : extents) ranges.DeclareCounter(name, extent);
    const Expr simple = Simplify(expr, ranges);
    const Interval range = ranges.Of(expr).value_or(Interval{});
    for (int sample = 0; sample < 12; ++sample) {
      Values values{{"n", random() % 20}};
      for (const auto& [name, extent] : extents)
        values[name] = static_cast<int64_t>(random() % extent);
      const Result<Scalar> expected = Evaluate(expr, values);
      if (!expected) continue;  // It divides by zero.
      ASSERT_EQ(Ok(Evaluate(simple, values)).integer, expected->integer)
          << Print(expr) << " became " << Print(simple);
      ASSERT_TRUE(range.min <= expected->integer && expected->integer <= range.max) << Print(expr);
    }
  }
}

// With i < n, j < n + 2 and k < i * 2 + n.
Ranges SymbolicCounters() {
  Ranges ranges;
  ranges.DeclareCounter("i", Parse("n"));
  ranges.DeclareCounter("j", Parse("n + 2"));
  ranges.DeclareCounter("k", Parse("i * 2 + n"));
  return ranges;
}

TEST(Simplify, KnowsThatACounterIsBelowItsSymbolicExtent) {
  for (const auto& [text, normal] : std::map<std::string, std::string>{
           {"min(max(i, 0), n - 1)", "i"},
           {"min(j, n - 1)", "min(n - 1, j)"},
           {"less(i * m + m - 1, n * m)", "true"},
           {"less_equal(n, i)", "false"},
           {"floor_div(j * n + i, n)", "j"},
           {"floor_mod(i * (n + 2) + j, n + 2)", "j"},
           {"floor_div(j, n)", "floor_div(j, n)"},
       }) {
    EXPECT_EQ(Print(Simplify(Parse(text), SymbolicCounters())), normal) << text;
  }
  Ranges shadowed = SymbolicCounters();
  shadowed.DeclareCounter("n", 100);
  EXPECT_EQ(Print(Simplify(Parse("less(i, n)"), shadowed)), "less(i, n)");
}

TEST(Simplify, KeepsTheValueUnderSymbolicExtents) {
  std::mt19937 random(2);
  const Ranges ranges = SymbolicCounters();
  for (int round = 0; round < 5000; ++round) {
    const Expr expr = RandomIndex(random, 1 + (round % 4));
    const Expr simple = Simplify(expr, ranges);
    for (int sample = 0; sample < 12; ++sample) {
      const auto below = [&](int64_t extent) { return static_cast<int64_t>(random() % extent); };
      const int64_t n = 1 + below(5);
      const int64_t i = below(n);
      const Values values{{"n", n}, {"i", i}, {"j", below(n + 2)}, {"k", below((i * 2) + n)}};
      const Result<Scalar> expected = Evaluate(expr, values);
      if (!expected) continue;  // It divides by zero.
      ASSERT_EQ(Ok(Evaluate(simple, values)).integer, expected->integer)
          << Print(expr) << " became " << Print(simple);
    }
  }
}

TEST(Simplify, ReachesNormalForms) {
  for (const auto& [text, normal] : std::map<std::string, std::string>{
           {"3 + j * 2 + i - j", "i + j + 3"},
           {"(n + 1) * (n - 1) - n * n", "-1"},
           {"floor_div(i * 6 + j, 6)", "i"},
           {"floor_mod(i * 6 + j, 6)", "j"},
           {"floor_div(i * 6 + j, 12)", "floor_div(i, 2)"},
           {"floor_div(floor_div(n, 2), 3)", "floor_div(n, 6)"},
           {"floor_mod(floor_mod(n, 8), 4)", "floor_mod(n, 4)"},
           {"floor_div(n * m * 4, n * 2)", "m * 2"},
           {"min(max(i, 0), 3)", "i"},
           {"(n + m) * min(n, 1)", "m * min(n, 1) + n"},
           {"select(less(i, 4), x[i + 0], 0_f32)", "x[i]"},
           {"less(n, 0)", "false"},
           {"and(less(n, 0), less(m, 9))", "false"},
           {"select(less(i, 4), 2, n) * 4 + 1", "9"},
       }) {
    EXPECT_EQ(Simplified(Parse(text)), normal) << text;
  }
}

TEST(Simplify, LeavesDataAlone) {
  for (const char* text : {"x[i] * 0_f32", "x[i] + 1_f32 - 1_f32", "floor_div(table[i] * 4, 4)",
                           "less(table[i], table[i] + 1)", "less(i32(i), 9_i32)"}) {
    EXPECT_EQ(Simplified(Parse(text)), text);
  }
}

TEST(Simplify, FlattenAndUnflattenCancel) {
  for (const Shape& shape : std::vector<Shape>{{120}, {4, 30}, {2, 3, 4, 5}, {5, 1, 24, 1}}) {
    EXPECT_EQ(Simplified(Flatten(Unflatten(Parse("p"), shape), shape)), "p") << Print(shape);
  }
  const Shape shape{4, 6};
  const std::vector<Expr> at = Unflatten(Flatten(std::array{Parse("i"), Parse("j")}, shape), shape);
  EXPECT_EQ(Join(at, ", ", Simplified), "i, j");
}

TEST(Simplify, KeepsChainsOfReshapesAndTransposes) {
  const std::vector<std::vector<int64_t>> shapes{{4, 30}, {10, 12}, {2, 3, 20}, {6, 5, 4}, {8, 15}};
  std::mt19937 random(3);
  Ranges ranges;
  ranges.DeclareCounter("p", 120);
  for (int round = 0; round < 60; ++round) {
    Expr position = Parse("p");
    for (int step = 0; step <= round % 5; ++step) {
      Shape shape = ToShape(shapes[random() % shapes.size()]);
      std::vector<Expr> at = Unflatten(position, shape);
      const size_t axis = random() % shape.size();
      std::swap(at[0], at[axis]);
      std::swap(shape[0], shape[axis]);
      position = Flatten(at, shape);
    }
    const Expr simple = Simplify(position, ranges);
    for (int64_t p = 0; p < 120; ++p) {
      ASSERT_EQ(Ok(Evaluate(simple, {{"p", p}})).integer,
                Ok(Evaluate(position, {{"p", p}})).integer);
    }
  }
}

TEST(Simplify, ChangesNothingTheSecondTime) {
  std::mt19937 random(4);
  for (int round = 0; round < 5000; ++round) {
    const Expr simple = Simplify(RandomIndex(random, 1 + (round % 4)));
    ASSERT_EQ(Print(Simplify(simple)), Print(simple));
  }
}

TEST(Simplify, FinishesOnLongProductsAndDeepDivisions) {
  Expr product = 1;
  Expr nest = Expr::Variable("v0");
  Values values;
  for (int i = 0; i < 40; ++i) {
    const Expr variable = Expr::Variable(Format("v{}", i));
    values[variable.name()] = i % 2;
    product = product * (variable + 1);
    nest = FloorMod(nest * 3 + variable, 101 + i);
  }
  for (const Expr& expr : {product, nest}) {
    EXPECT_EQ(Ok(Evaluate(Simplify(expr), values)).integer, Ok(Evaluate(expr, values)).integer);
  }
}

TEST(Stride, IsKnownWhereTheIndexIsLinear) {
  const Expr index = Simplify(Parse("i * 8 - j + floor_div(k, 2) + n * m"));
  EXPECT_EQ(Stride(index, "i"), 8);
  EXPECT_EQ(Stride(index, "j"), -1);
  EXPECT_EQ(Stride(index, "other"), 0);
  EXPECT_EQ(Stride(index, "k"), std::nullopt);
  EXPECT_EQ(Stride(index, "n"), std::nullopt);
  EXPECT_EQ(Stride(Parse("(i * 4294967297 + table[0]) * 4294967296"), "i"), int64_t{1} << 32);
}

TEST(Arithmetic, HandlesTheEdges) {
  for (const auto& [text, value] : std::map<std::string, std::string>{
           {"127_i8 + 1_i8", "-128"},
           {"div(-7, 2)", "-3"},
           {"rem(-7, 2)", "-1"},
           {"floor_div(-7, 2)", "-4"},
           {"floor_mod(7, -2)", "-1"},
           {"div(-9223372036854775808, -1)", "-9223372036854775808"},
           {"rem(1_u8, 0_u8)", "an integer is divided by zero"},
           {"less(1_u64, 18446744073709551615_u64)", "true"},
           {"checked_index(3, 3)", "an index is out of range"},
           {"round(2.5_f32)", "2"},
           {"min(nan_f32, 1_f32)", "nan"},
           {"max(1_f32, nan_f32)", "nan"},
           {"2048_f16 + 1_f16", "2048"},
           {"bf16(259)", "260"},
           {"i8(-1000_f32)", "-128"},
           {"i64(inf_f64)", "9223372036854775807"},
           {"i32(nan_f32)", "0"},
           {"bool(256)", "true"},
       }) {
    EXPECT_EQ(Computed(text), value) << text;
  }
}

TEST(DTypeTable, EveryNameRoundTrips) {
  for (const DTypeInfo& row : kDTypes) EXPECT_EQ(DTypeNamed(Name(row.key)), row.key) << row.name;
  EXPECT_EQ(DTypeNamed(""), std::nullopt);
}

TEST(ExprTable, EveryNameRoundTrips) {
  for (const ExprKind kind : AllExprKinds())
    EXPECT_EQ(ExprKindNamed(Name(kind)), kind) << Name(kind);
  EXPECT_EQ(ExprKindNamed(""), std::nullopt);
}

TEST(ExprText, RandomIndicesAndConstantsRoundTrip) {
  std::mt19937 random(2);
  for (int round = 0; round < 2000; ++round) {
    const Expr index = RandomIndex(random, 4);
    ASSERT_TRUE(Parse(Print(index)) == index) << Print(index);

    const auto dtype = static_cast<DType>(round % kDTypes.size());
    const std::array bits{static_cast<uint32_t>(random()), static_cast<uint32_t>(random())};
    const Expr constant = Expr::Constant(
        dtype, ReadScalar(dtype, {reinterpret_cast<const char*>(bits.data()), sizeof(bits)}, 0));
    if (Print(constant).contains("nan")) continue;  // A payload is not printed.
    ASSERT_TRUE(Parse(Print(constant)) == constant) << Print(constant);
  }
}

TEST(ExprText, SurvivesMutation) {
  ExpectRobustRoundTrip("select(less(i, 3), x[floor_div(i * 2 - (j - -1), 4)], f32(n) * 0.5_f32)",
                        [](std::string_view text) {
                          return TryParse(text).transform([](const Expr& expr) {
                            EXPECT_EQ(Simplify(expr).dtype(), expr.dtype());
                            return expr;
                          });
                        });
}

TEST(ExprText, RefusesWhatIsIllTyped) {
  EXPECT_THAT(MessageOf(TryParse("1 + 1_f32")), HasSubstr("do not suit add"));
  EXPECT_THAT(MessageOf(TryParse("sqrt(4)")), HasSubstr("do not suit sqrt"));
  EXPECT_THAT(MessageOf(TryParse("load()")), HasSubstr("do not suit load"));
  EXPECT_THAT(MessageOf(TryParse("x[1_i32]")), HasSubstr("must be an i64"));
  EXPECT_THAT(MessageOf(TryParse("y[0]")), HasSubstr("'y' is not defined"));
  EXPECT_FALSE(TryParse("256_u8"));
}

TEST(ExprText, RefusesTallTrees) {
  for (const std::string& text : {Repeat("(", 100000), "n" + Repeat(" + n", 100000),
                                  Repeat("(", 99) + "n" + Repeat(Repeat(" + n", 99) + ")", 99)}) {
    EXPECT_THAT(MessageOf(TryParse(text)), HasSubstr("nested too deeply"));
  }
}

}  // namespace
}  // namespace granary
