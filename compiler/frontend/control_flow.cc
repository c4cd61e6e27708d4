#include "compiler/frontend/control_flow.h"

#include <algorithm>
#include <span>
#include <string>
#include <utility>

#include "compiler/frontend/broadcasting.h"
#include "compiler/frontend/shape_checks.h"
#include "compiler/frontend/tensor_ops.h"

namespace granary::frontend {
namespace {

Result<Value> Parameter(GraphBuilder& builder, DType dtype, const Shape& shape) {
  return builder.Add({.op = Op::kParameter, .attributes = {.dtype = dtype, .shape = shape}});
}

Result<Value> AsCondition(const Value& value) {
  if (value.dtype != DType::kBool) return Fail("a condition cannot be {}", Name(value.dtype));
  return WithContext("a condition must be one element", Reshape(value, {}));
}

std::optional<int64_t> KnownInteger(const Value& scalar) {
  const std::optional<std::vector<Expr>> elements = scalar.builder->Elements(scalar);
  return elements ? elements->front().AsInteger() : std::nullopt;
}

// Adds `node` with `bodies`, and returns its results. Its inputs are `arguments`, followed by the
// values that the bodies capture.
Result<Values> AddWithBodies(GraphBuilder& builder, Node node, const Values& arguments,
                             std::span<const BodyNodes> bodies, size_t result_count) {
  for (const Value& argument : arguments) node.inputs.push_back(argument.id);
  builder.AttachBodies(node, bodies);
  const Value tuple = GRANARY_TRY(builder.Add(std::move(node)));
  Values results;
  for (const int64_t index : AxisRange(0, static_cast<int64_t>(result_count))) {
    results.push_back(GRANARY_TRY(builder.Add({Op::kField, {tuple.id}, {.index = index}})));
  }
  return results;
}

// A loop's body. It is built first, because its condition decides between a scan and a while.
struct Iteration {
  BodyNodes nodes;
  Value counter;
  std::optional<Value> condition;
  Values results;               // The carried values, followed by the stacked ones.
  std::vector<Expr> variables;  // The varying extents of the carried values.
};

Result<Iteration> BuildIteration(GraphBuilder& builder, const Values& carried, const LoopBody& body,
                                 bool gives_condition, const std::vector<PartialShape>& shapes) {
  const auto varies = [&](size_t index, int64_t axis) {
    return !shapes.empty() && !shapes[index][axis];
  };
  Iteration iteration;
  iteration.results = GRANARY_TRY(builder.BuildBody(iteration.nodes, [&] -> Result<Values> {
    iteration.counter = GRANARY_TRY(Parameter(builder, DType::kI64, {}));
    Values current;
    Bindings initial;
    for (const Value& value : carried) {
      Shape shape = value.shape;
      for (const int64_t axis : AxisRange(0, value.rank())) {
        if (!varies(current.size(), axis)) continue;
        shape[axis] = iteration.variables.emplace_back(builder.NewVariable("extent"));
        initial[shape[axis].name()] = value.shape[axis];
      }
      current.push_back(GRANARY_TRY(Parameter(builder, value.dtype, shape)));
    }
    Values results = GRANARY_TRY(body(iteration.counter, current));
    if (results.size() < carried.size() + (gives_condition ? 1 : 0)) {
      return Fail("its body has too few outputs for {} carried values", carried.size());
    }
    if (gives_condition) {
      iteration.condition = GRANARY_TRY(AsCondition(results.front()));
      results.erase(results.begin());
    }
    for (size_t index = 0; index < carried.size(); ++index) {
      Value& result = results[index];
      Shape shape = carried[index].shape;
      for (const int64_t axis : AxisRange(0, std::min(result.rank(), carried[index].rank()))) {
        if (varies(index, axis)) shape[axis] = result.shape[axis];
      }
      result = GRANARY_TRY(WithContext(Format("carried value {} must keep its shape", index),
                                       EnsureShape(result, shape)));
    }
    // A stacked value must keep the shape that it has in the first iteration.
    for (Value& stacked : std::span(results).subspan(carried.size())) {
      Shape shape;
      for (const Expr& extent : stacked.shape) shape.push_back(Substitute(extent, initial));
      stacked = GRANARY_TRY(EnsureShape(stacked, shape));
    }
    return results;
  }));
  return iteration;
}

Result<Values> AddScan(GraphBuilder& builder, const Expr& count, const Values& carried,
                       const Iteration& iteration) {
  const Node scan = {
      .op = Op::kScan,
      .attributes = {
          .shape = {count}, .index = std::ssize(carried), .values = iteration.variables}};
  return AddWithBodies(builder, scan, carried, {&iteration.nodes, 1}, iteration.results.size());
}

// Returns `value` with the shape `variables`. Each that is not already its extent is bound to it.
Result<Value> BindExtents(const Value& value, const Shape& variables) {
  GraphBuilder& builder = *value.builder;
  for (const int64_t axis : AxisRange(0, value.rank())) {
    if (variables[axis] == value.shape[axis]) continue;
    GRANARY_TRY(builder.Bind(variables[axis], GRANARY_TRY(Integer(builder, value.shape[axis]))));
  }
  return EnsureShape(value, variables);
}

// Returns the shape of each result of an if, with a new variable wherever the branches differ.
std::vector<Shape> MergeShapes(GraphBuilder& builder, const Values& then, const Values& otherwise) {
  GRANARY_CHECK(std::ranges::equal(then, otherwise, {}, &Value::rank, &Value::rank));
  std::vector<Shape> shapes;
  for (size_t index = 0; index < then.size(); ++index) {
    Shape& shape = shapes.emplace_back(then[index].shape);
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (shape[axis] != otherwise[index].shape[axis]) shape[axis] = builder.NewVariable("extent");
    }
  }
  return shapes;
}

}  // namespace

Result<Values> Scan(GraphBuilder& builder, const Expr& count, const Values& carried,
                    const LoopBody& body) {
  return AddScan(builder, count, carried,
                 GRANARY_TRY(BuildIteration(builder, carried, body, false, {})));
}

Result<Value> AtIteration(const Result<Value>& x, const Value& iteration, int64_t axis) {
  Shape shape = GRANARY_TRY(x).shape;
  if (shape[axis] != 0) return Apply(Op::kGather, {x, iteration}, {.axis = axis});
  shape.erase(shape.begin() + axis);
  return Broadcast(Number(*x->builder, x->dtype, 0), shape);
}

Result<Values> While(const Value& condition, const Values& carried, const LoopBody& body,
                     const std::optional<Value>& limit, const std::vector<PartialShape>& shapes) {
  GraphBuilder& builder = *condition.builder;
  const Value starts = GRANARY_TRY(AsCondition(condition));
  Iteration iteration = GRANARY_TRY(BuildIteration(builder, carried, body, true, shapes));
  const bool never_stops = KnownInteger(*iteration.condition) == 1;
  if (never_stops && !limit) return Fail("it has no trip count, and its condition stays true");
  // Exporters write a huge number for "no limit", which is too large to be a scan's count.
  const std::optional<int64_t> most = limit ? KnownInteger(*limit) : std::nullopt;
  if (never_stops && most.value_or(0) <= kMaxElements) {
    const Result<Value> count = Apply(Op::kMax, {*limit, 0.0}) * Cast(starts, DType::kI64);
    return AddScan(builder, GRANARY_TRY(builder.Extent(GRANARY_TRY(count))), carried, iteration);
  }

  const auto within_limit = [&](const Value& go_on, const Operand& next) -> Result<Value> {
    return limit ? Apply(Op::kAnd, {go_on, Apply(Op::kLess, {next, *limit})}) : go_on;
  };
  GRANARY_TRY(builder.BuildBody(iteration.nodes, [&] -> Result<Values> {
    Values results = {GRANARY_TRY(within_limit(*iteration.condition, iteration.counter + 1.0))};
    results.insert(results.end(), iteration.results.begin(), iteration.results.end());
    return results;
  }));
  Values arguments = {GRANARY_TRY(within_limit(starts, 0.0))};
  arguments.insert(arguments.end(), carried.begin(), carried.end());
  const Attributes loop = {.shape = {builder.NewVariable("iterations")},
                           .index = std::ssize(carried),
                           .values = iteration.variables};
  return AddWithBodies(builder, {.op = Op::kWhile, .attributes = loop}, arguments,
                       {&iteration.nodes, 1}, iteration.results.size());
}

Result<std::optional<bool>> KnownTruth(const Value& condition) {
  return KnownInteger(GRANARY_TRY(AsCondition(condition))).transform([](int64_t truth) {
    return truth != 0;
  });
}

Status RequireCondition(const Value& condition, bool truth, std::string_view reason) {
  GraphBuilder& builder = *condition.builder;
  const Expr number =
      GRANARY_TRY(builder.Extent(GRANARY_TRY(Cast(AsCondition(condition), DType::kI64))));
  const std::string origin =
      std::exchange(builder.origin, Format("{}, as {}", builder.origin, reason));
  Status status = builder.Require(Equal(number, truth ? 1 : 0));
  builder.origin = origin;
  return WithContext(reason, std::move(status));
}

Result<Values> If(const Value& condition, std::array<Branch, 2> branches) {
  GraphBuilder& builder = *condition.builder;
  const std::vector<Shape> shapes = MergeShapes(builder, branches[0].results, branches[1].results);
  std::vector<BodyNodes> bodies;
  for (Branch& branch : branches) {
    GRANARY_TRY(builder.BuildBody(branch.nodes, [&] -> Result<Values> {
      Values renamed;
      for (size_t index = 0; index < shapes.size(); ++index) {
        renamed.push_back(GRANARY_TRY(BindExtents(branch.results[index], shapes[index])));
      }
      return renamed;
    }));
    bodies.push_back(std::move(branch.nodes));
  }
  return AddWithBodies(builder, {.op = Op::kIf}, {GRANARY_TRY(AsCondition(condition))}, bodies,
                       shapes.size());
}

}  // namespace granary::frontend
