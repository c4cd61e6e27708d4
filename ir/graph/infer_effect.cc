#include "ir/graph/infer_effect.h"

#include <algorithm>
#include <utility>

#include "ir/graph/infer_shape.h"
#include "ir/graph/text.h"

namespace granary {
namespace {

using Infos = std::vector<StructInfo>;

const StructInfo kCondition = StructInfo::Tensor(DType::kBool, {});
const StructInfo kCounter = StructInfo::Tensor(DType::kI64, {});

StructInfo Tuple(Infos fields) {
  return {.kind = StructInfo::Kind::kTuple, .fields = std::move(fields)};
}

Infos InfosOf(const Function& function, const std::vector<NodeId>& ids) {
  Infos infos;
  infos.reserve(ids.size());
  for (const NodeId id : ids) infos.push_back(function[id].info);
  return infos;
}

Result<Infos> Call(const Function& body, const Infos& arguments) {
  if (InfosOf(body, body.Parameters()) != arguments) {
    return Fail("the arguments {} do not suit {}", Print(Tuple(arguments)),
                Print(body.Signature()));
  }
  Infos results = InfosOf(body, body.results);
  for (const StructInfo& result : results) {
    if (result.kind != StructInfo::Kind::kTensor) return Fail("{} is no tensor", Print(result));
  }
  return results;
}

Result<Infos> AfterCondition(const Infos& infos) {
  if (infos.empty() || infos.front() != kCondition)
    return Fail("the condition must be a bool scalar");
  return Infos(infos.begin() + 1, infos.end());
}

Result<Infos> InferIf(const Node& node, const Infos& inputs) {
  const Infos arguments = GRANARY_TRY(AfterCondition(inputs));
  Infos then = GRANARY_TRY(Call(*node.bodies[0], arguments));
  const Infos otherwise = GRANARY_TRY(Call(*node.bodies[1], arguments));
  if (then != otherwise) {
    return Fail("one branch gives {}, and the other {}", Print(Tuple(then)),
                Print(Tuple(otherwise)));
  }
  return then;
}

bool Binds(const Function& function, const std::string& variable) {
  return std::ranges::any_of(function.nodes, [&](const Node& node) {
    const bool is_binder = node.op == Op::kBind || node.op == Op::kWhile;
    return (is_binder && node.attributes.shape.front().name() == variable) ||
           std::ranges::any_of(node.bodies,
                               [&](const auto& body) { return Binds(*body, variable); });
  });
}

Result<Infos> InferLoop(const Node& node, const Expr& count, Infos arguments) {
  const bool stops = node.op == Op::kWhile;
  if (stops) arguments = GRANARY_TRY(AfterCondition(arguments));
  arguments.insert(arguments.begin(), kCounter);
  Infos results = GRANARY_TRY(Call(*node.bodies[0], arguments));
  if (stops) results = GRANARY_TRY(AfterCondition(results));

  const int64_t carried = node.attributes.index;
  if (carried < 0 || carried >= std::ssize(arguments) || carried > std::ssize(results)) {
    return Fail("the loop does not have {} carried values", carried);
  }
  for (int64_t i = 0; i < std::ssize(results); ++i) {
    StructInfo& result = results[i];
    if (i < carried && result != arguments[i + 1]) {
      return Fail("a carried value starts as {} and becomes {}", Print(arguments[i + 1]),
                  Print(result));
    }
    for (const std::string& variable : SymbolicVariables(result)) {
      if (Binds(*node.bodies[0], variable))
        return Fail("{} may differ between iterations", Print(result));
    }
    if (i < carried) continue;
    Node stacked{.op = Op::kParameter, .attributes = {.shape = result.shape}};
    stacked.attributes.shape.insert(stacked.attributes.shape.begin(), count);
    result.shape = GRANARY_TRY(InferShape(stacked, {}));
  }
  return results;
}

Result<Infos> InferExtern(const Attributes& call, const Infos& arguments) {
  const auto is_tensor = [](const StructInfo& info) {
    return info.kind == StructInfo::Kind::kTensor;
  };
  if (call.name.empty() || call.labels.size() > arguments.size() ||
      call.dtypes.size() != call.axes.size() || !std::ranges::all_of(arguments, is_tensor)) {
    return Fail("extern needs a name, a tensor for each label, and a rank for each type");
  }
  Infos results;
  std::span<const Expr> extents = call.shape;
  for (const int64_t rank : call.axes) {
    if (rank < 0 || rank > std::ssize(extents)) return Fail("extern has too few extents");
    const Node result{.op = Op::kParameter,
                      .attributes = {.shape = {extents.begin(), extents.begin() + rank}}};
    results.push_back(
        StructInfo::Tensor(call.dtypes[results.size()], GRANARY_TRY(InferShape(result, {}))));
    extents = extents.subspan(rank);
  }
  return results;
}

}  // namespace

Result<StructInfo> InferEffect(const Node& node, std::span<const StructInfo> inputs) {
  const Op op = node.op;
  const Shape shape = GRANARY_TRY(SimplifiedAttributes(node)).shape;
  const Infos arguments(inputs.begin(), inputs.end());
  const size_t bodies = op == Op::kIf ? 2 : op == Op::kScan || op == Op::kWhile ? 1 : 0;
  if (node.bodies.size() != bodies) return Fail("{} needs {} bodies", Name(op), bodies);
  if (op == Op::kExtern) return InferExtern(node.attributes, arguments).transform(Tuple);
  if (op != Op::kRequire && op != Op::kIf &&
      (shape.size() != 1 || (op != Op::kScan && shape[0].kind() != ExprKind::kVariable))) {
    return Fail("the shape of {} must be one {}", Name(op),
                op == Op::kScan ? "extent" : "variable");
  }
  switch (op) {
    case Op::kIf:
      return InferIf(node, arguments).transform(Tuple);
    case Op::kScan:
    case Op::kWhile:
      return InferLoop(node, shape[0], arguments).transform(Tuple);
    default:
      if (arguments != (op == Op::kBind ? Infos{kCounter} : Infos{})) {
        return Fail("{} does not take {}", Name(op), Print(Tuple(arguments)));
      }
      return Tuple({});
  }
}

}  // namespace granary
