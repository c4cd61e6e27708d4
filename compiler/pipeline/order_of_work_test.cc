// Tests that fusing and scheduling never raise a graph's order of work, whatever its extents turn
// out to be. The work is counted from the loops, so the sizes can be far too large to run.

#include <algorithm>
#include <map>
#include <random>
#include <string>
#include <vector>

#include "compiler/lower/lower.h"
#include "compiler/pipeline/pipeline.h"
#include "compiler/schedule/schedule_loops.h"
#include "ir/expr/simplify.h"
#include "ir/graph/canonical.h"
#include "tests/support/pass_testing.h"

namespace granary {
namespace {

constexpr int64_t kFeatures = 768;

struct Work {
  double stores = 0;
  double functions = 0;  // Such as exp.
  double divisions = 0;  // By a symbolic extent.
};

// Counts as if each iteration of a loop were like its first, and both sides of each test that
// data decides were taken. An index is computed in the innermost loop that it depends on.
class WorkCounter {
 public:
  explicit WorkCounter(Bindings extents) : values_(std::move(extents)) {}

  void Count(const Block& block, double times = 1) {
    for (const Statement& statement : block) {
      if (const auto* loop = std::get_if<For>(&statement)) {
        const double runs = times * static_cast<double>(ValueOf(loop->extent).value());
        values_[loop->variable] = 0;
        changes_[loop->variable] = runs;
        Count(loop->body, runs);
      } else if (const auto* branch = std::get_if<If>(&statement)) {
        if (ValueOf(branch->condition) != 0) Count(branch->then, times);
        if (ValueOf(branch->condition) != 1) Count(branch->otherwise, times);
      } else if (const auto* let = std::get_if<Let>(&statement)) {
        Count(let->value, times);
        changes_[let->name] = Changes(let->value);
        values_.erase(let->name);
        if (const auto value = ValueOf(let->value); value && let->value.dtype() == DType::kI64)
          values_[let->name] = *value;
      } else if (const auto* store = std::get_if<Store>(&statement)) {
        work.stores += times;
        Count(store->index, times);
        Count(store->value, times);
      }
    }
  }

  Work work;

 private:
  std::optional<int64_t> ValueOf(const Expr& expr) const {
    return Simplify(Substitute(expr, values_)).AsInteger();
  }

  double Changes(const Expr& expr) const {
    double most = 1;
    for (const auto& [name, changes] : changes_)
      most = Mentions(expr, name) ? std::max(most, changes) : most;
    return most;
  }

  void Count(const Expr& expr, double times) {
    Visit(expr, [&](const Expr& part) {
      if (ClassOf(part.kind()) == ExprClass::kMathFunction) work.functions += times;
      if (IsDivision(part.kind()) && part.dtype() == DType::kI64 && !part.operand(1).AsInteger())
        work.divisions += Changes(part);
    });
  }

  Bindings values_;
  std::map<std::string, double> changes_;  // How often each variable takes a new value.
};

Work WorkOfPlan(const Function& graph, const Bindings& extents, const Target& target) {
  const PlannedModel model = Ok(PlanGraph(Optimize(graph, target), {"y"}, target));
  Work sum;
  for (const Plan::Step* call : model.plan.Calls()) {
    const PlannedKernel& kernel = model.kernels[call->kernel];
    std::vector<Expr> values = call->values;
    for (Expr& value : values) value = Simplify(Substitute(value, extents));
    WorkCounter counter(FromNumbered(values));
    const TensorProgram program = Ok(Lower(Ok(ParseFunction(kernel.encoding))));
    counter.Count(Ok(ScheduleLoops(program, kernel.variant, target)).body);
    sum.stores += counter.work.stores;
    sum.functions += counter.work.functions;
    sum.divisions += counter.work.divisions;
  }
  return sum;
}

// Returns the work of computing each operation once, with a division for each of its elements.
Work PlainWork(const Function& graph, const Bindings& extents) {
  const auto volume = [&](const std::vector<Axis>& axes) {
    double points = 1;
    for (const Axis& axis : axes)
      points *= static_cast<double>(Simplify(Substitute(axis.extent, extents)).value().integer);
    return points;
  };
  Work work;
  for (const Operation& operation : Ok(Lower(graph)).operations) {
    work.stores += volume(AllAxes(operation));
    work.divisions += volume(operation.axes);
    Visit(operation.body.value_or(0), [&](const Expr& part) {
      if (ClassOf(part.kind()) == ExprClass::kMathFunction)
        work.functions += volume(AllAxes(operation));
    });
  }
  return work;
}

// Returns a chain of operations on a tensor [b, n, features]. Pools shrink n to a formula that
// would be tiny if n were.
Function RandomChain(uint32_t seed) {
  std::mt19937 random(seed);
  Function graph;
  const auto add = [&](Op op, std::vector<NodeId> inputs, Attributes attributes = {}) {
    return Ok(graph.Add({op, std::move(inputs), std::move(attributes)}));
  };
  const auto parameter = [&](Shape shape) {
    return add(Op::kParameter, {}, {.dtype = DType::kF32, .shape = std::move(shape)});
  };
  NodeId x = parameter({Expr::Variable("b"), Expr::Variable("n"), kFeatures});
  const NodeId weights = parameter({kFeatures, kFeatures});
  const auto swap = [&](NodeId of) { return add(Op::kTranspose, {of}, {.axes = {0, 2, 1}}); };
  for (size_t pools = random() % 3; pools > 0; --pools) {
    x = add(Op::kMaxPool, {x},
            {.window = {9}, .steps = {8}, .dilations = {1}, .before = {4}, .after = {4}});
  }
  for (int step = 0; step < 5; ++step) {
    const int64_t axis = 1 + static_cast<int64_t>(random() % 2);
    const Shape shape = graph[x].info.shape;
    switch (random() % 9) {
      case 0:
        x = add(Op::kMatMul, {x, weights});
        break;
      case 1:
        x = add(Op::kLayerNorm, {x}, {.axis = axis, .epsilon = 1e-5});
        break;
      case 2:
        x = swap(add(Op::kRmsNorm, {swap(x)}, {.axis = 2, .epsilon = 1e-5}));
        break;
      case 3:
        x = add(Op::kSoftmax, {x}, {.axis = axis});
        break;
      case 4:
        x = add(Op::kTanh, {x});
        break;
      case 5:
        x = add(Op::kSub, {x, add(Op::kExp, {add(Op::kReduceMax, {x}, {.axes = {axis}})})});
        break;
      case 6:
        x = add(Op::kReshape, {swap(x)}, {.shape = shape});
        break;
      case 7:
        x = add(Op::kMatMul, {x, add(Op::kMatMul, {swap(x), x})});
        break;
      default:
        x = add(Op::kSumPool, {x},
                {.window = {40}, .steps = {1}, .dilations = {1}, .before = {20}, .after = {19}});
    }
  }
  graph.results = {x};
  return graph;
}

TEST(OrderOfWork, IsNotRaisedByFusingOrScheduling) {
  // A kernel also clears its sums, spills them and copies operands, and a tail may be computed
  // twice. Computing a value once for each feature would be far above this.
  constexpr double kSlack = 8;
  const Bindings extents{{"b", 3}, {"n", 1'000'003}};
  for (uint32_t seed = 0; seed < 150; ++seed) {
    const Function graph = RandomChain(seed);
    SCOPED_TRACE(Print(graph));
    const Work work = WorkOfPlan(graph, extents, CpuTargets()[seed % CpuTargets().size()]);
    const Work plain = PlainWork(graph, extents);
    EXPECT_GT(work.stores, 0);
    EXPECT_LE(work.stores, kSlack * plain.stores);
    EXPECT_LE(work.functions, kSlack * plain.functions);
    EXPECT_LE(work.divisions, kSlack * plain.divisions);
  }
}

}  // namespace
}  // namespace granary
