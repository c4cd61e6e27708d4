#include "compiler/tune/cost/block_runs.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <span>

#include "ir/expr/arithmetic.h"

namespace granary {
namespace {

constexpr int64_t kSamples = 192;  // The budget for a whole loop nest.
constexpr int64_t kSamplesOfOneLoop = 48;

// Returns whether the counts within `block` may differ from one run of it to the next.
bool MayVary(const Block& block) {
  return std::ranges::any_of(block, [](const Statement& statement) {
    const auto* loop = std::get_if<For>(&statement);
    if (loop != nullptr) return !loop->extent.AsInteger() || MayVary(loop->body);
    return std::holds_alternative<If>(statement);
  });
}

struct RunCounter {
  IndexValues values;
  BlockRuns runs;
  double phase = 0;

  void Count(const Block& block, double weight, int64_t samples) {
    runs[&block] += weight;
    const bool has_inner_blocks = std::ranges::any_of(block, [](const Statement& statement) {
      return std::holds_alternative<For>(statement) || std::holds_alternative<If>(statement);
    });
    if (!has_inner_blocks) return;
    for (const Statement& statement : block) {
      if (const auto* let = std::get_if<Let>(&statement)) {
        values[let->name] = IndexValue(let->value, values);
      } else if (const auto* branch = std::get_if<If>(&statement)) {
        const bool holds = IndexValue(branch->condition, values) != 0;
        Count(holds ? branch->then : branch->otherwise, weight, samples);
      } else if (const auto* loop = std::get_if<For>(&statement)) {
        Count(*loop, weight, samples);
      }
    }
  }

  void Count(const For& loop, double weight, int64_t samples) {
    const int64_t extent = IndexValue(loop.extent, values);
    const int64_t taken =
        std::min({extent, samples, MayVary(loop.body) ? kSamplesOfOneLoop : int64_t{1}});
    for (int64_t i = 0; i < taken; ++i) {
      // Takes one value from each of `taken` equal ranges. Advancing the phase by the golden ratio
      // keeps the samples from aliasing with any period of the loop.
      phase = std::fmod(phase + std::numbers::phi, 1);
      values[loop.variable] = static_cast<int64_t>((i + phase) * extent / taken);
      Count(loop.body, weight * extent / taken, samples / taken);
    }
  }
};

}  // namespace

int64_t IndexValue(const Expr& expr, const IndexValues& values) {
  if (IsFloat(expr.dtype()) || expr.kind() == ExprKind::kLoad) return 0;
  if (expr.kind() == ExprKind::kConstant) return expr.value().integer;
  if (expr.kind() == ExprKind::kCast) return IndexValue(expr.operand(0), values);
  if (expr.kind() == ExprKind::kVariable) {
    const auto found = values.find(expr.name());
    return found == values.end() ? 0 : found->second;
  }
  // The search spends much of its time here, so nothing is allocated.
  std::array<Scalar, 3> operands{};
  const size_t count = expr.operands().size();
  if (count > operands.size()) return 0;
  for (size_t i = 0; i < count; ++i) operands[i] = {IndexValue(expr.operand(i), values)};
  return Apply(expr.kind(), expr.operands().back().dtype(), std::span(operands).first(count))
      .value_or(Scalar{})
      .integer;
}

BlockRuns CountRuns(const Block& body, IndexValues variables) {
  RunCounter counter{std::move(variables)};
  counter.Count(body, 1, kSamples);
  return std::move(counter.runs);
}

}  // namespace granary
