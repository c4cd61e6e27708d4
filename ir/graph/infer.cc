#include "ir/graph/infer.h"

#include <algorithm>
#include <set>
#include <span>
#include <utility>

#include "ir/graph/attention.h"
#include "ir/graph/infer_shape.h"
#include "ir/graph/loop.h"
#include "ir/graph/text.h"
#include "ir/graph/tree_ensemble.h"

namespace granary {
namespace {

using Inputs = std::span<const StructInfo>;

bool TakesInputCount(const Node& node, size_t count) {
  if (node.op == Op::kConcat) return count >= 1;
  if (node.op == Op::kAttention) return AttentionInputs::Of(node.attributes, count).has_value();
  if (node.op == Op::kDequantize) return count == 3 || count == 4;
  return count == InfoOf(node.op).input_count.value_or(count);
}

// Returns whether an input holds i64 indices or lengths, rather than the node's data.
bool HoldsPositions(const Node& node, size_t input, size_t count) {
  if (node.op != Op::kAttention) return IsScatter(node.op) && input == 1;
  const AttentionInputs optional = *AttentionInputs::Of(node.attributes, count);
  return input == optional.offset || input == optional.length;
}

Result<DType> DequantizedType(const Attributes& attributes, Inputs inputs) {
  const DType codes = inputs[0].dtype;
  const bool needs_bytes = attributes.bits != 0 || inputs.size() > 3;
  if (needs_bytes ? codes != DType::kU8 : !IsNumber(codes))
    return Fail("these codes cannot be {}", Name(codes));
  if (!IsNumber(inputs[2].dtype)) return Fail("zero points cannot be {}", Name(inputs[2].dtype));
  if (inputs[1].dtype != DType::kF32 || (inputs.size() > 3 && inputs[3].dtype != DType::kF32)) {
    return Fail("scales and codebooks must be f32");
  }
  return DType::kF32;
}

// Returns whether an input is one of the u32 tables of an ensemble of trees.
bool HoldsLinks(Op op, size_t input) {
  using namespace tree_ensemble;
  return WalksTrees(op) && (input == kTrees || input == kNodes || input == kVotes);
}

Result<DType> InferType(const Node& node, Inputs inputs) {
  const Op op = node.op;
  if (IsData(op)) return node.data.dtype;
  if (op == Op::kIota || op == Op::kIntegers) return DType::kI64;
  if (op == Op::kParameter || op == Op::kCast || op == Op::kBitCast) {
    if (!node.attributes.dtype) return Fail("{} needs a type", Name(op));
    const DType into = *node.attributes.dtype;
    if (op == Op::kParameter || (op == Op::kCast ? CanCast : CanBitCast)(inputs[0].dtype, into))
      return into;
    return Fail("there is no {} from {} to {}", Name(op), Name(inputs[0].dtype), Name(into));
  }
  if (op == Op::kDequantize) return DequantizedType(node.attributes, inputs);
  if (op == Op::kQuantizedMatMul) {
    if (inputs[0].dtype != DType::kF32 || inputs[1].dtype != DType::kU8)
      return Fail("{} takes f32 and u8 codes", Name(op));
    return DequantizedType(node.attributes, inputs.subspan(1));
  }
  if (IsGather(op)) {
    if (!IsSigned(inputs[1].dtype)) return Fail("indices cannot be {}", Name(inputs[1].dtype));
    return inputs[0].dtype;
  }
  if (op == Op::kSelect) {
    if (inputs[0].dtype != DType::kBool)
      return Fail("a condition cannot be {}", Name(inputs[0].dtype));
    inputs = inputs.subspan(1);
  }
  const DType dtype = inputs[0].dtype;
  if ((op == Op::kMatMul || op == Op::kConv) && AreDotFactors(dtype, inputs[1].dtype))
    return DType::kI32;
  const bool widens = ClassOf(op) == OpClass::kContraction && IsShortFloat(dtype);
  for (size_t i = 0; i < inputs.size(); ++i) {
    DType expected = widens && i >= 3 ? DType::kF32 : dtype;
    if (HoldsPositions(node, i, inputs.size())) expected = DType::kI64;
    if (op == Op::kAttention && i == AttentionInputs::Of(node.attributes, inputs.size())->mask)
      expected = DType::kBool;
    if (HoldsLinks(op, i)) expected = DType::kU32;
    if (op == Op::kPickBoxes && i == 2) expected = DType::kBool;
    if (inputs[i].dtype != expected)
      return Fail("cannot mix {} and {}", Name(expected), Name(inputs[i].dtype));
  }
  if (!InfoOf(op).takes(dtype)) return Fail("{} does not take {}", Name(op), Name(dtype));
  if (InfoOf(op).trait == OpTrait::kGivesIndices) return DType::kI64;
  if (op == Op::kCenter) return DType::kI16;
  if (widens) return DType::kF32;
  return InfoOf(op).trait == OpTrait::kGivesBool ? DType::kBool : dtype;
}

// Caller and callee share the names of symbolic variables.
Result<StructInfo> InferCall(int64_t index, Inputs arguments, std::span<const Function> callees) {
  if (index < 0 || index >= std::ssize(callees)) return Fail("there is no function {}", index);
  const StructInfo signature = callees[index].Signature();
  if (!std::ranges::equal(arguments, Inputs(signature.fields).first(signature.fields.size() - 1))) {
    return Fail("the arguments do not suit {}", Print(signature));
  }
  // Tuples of tuples could double in size with each function.
  for (const StructInfo& field : signature.fields.back().fields) {
    if (field.kind == StructInfo::Kind::kTuple) return Fail("function {} nests tuples", index);
  }
  return signature.fields.back();
}

Result<StructInfo> InferField(int64_t index, const StructInfo& tuple) {
  if (tuple.kind != StructInfo::Kind::kTuple || index < 0 || index >= std::ssize(tuple.fields)) {
    return Fail("{} has no field {}", Print(tuple), index);
  }
  return tuple.fields[index];
}

// The rest of these rules are those of the effects, whose types are tuples.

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

// Returns the types of the results of `body`. Fails unless it takes exactly `arguments`.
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

// Checks that the first of `infos` is a condition, and returns the rest.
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

// Gives the carried values at the start of `infos` the loop's variables for their varying extents.
Infos WithVariables(Infos infos, const std::vector<VaryingExtent>& varying) {
  for (const auto& [variable, carried, axis] : varying) {
    if (carried < infos.size() && axis < infos[carried].shape.size())
      infos[carried].shape[axis] = variable;
  }
  return infos;
}

Result<Infos> InferLoop(const Node& node, const Expr& count, Infos arguments) {
  const bool stops = node.op == Op::kWhile;
  const std::vector<VaryingExtent> varying = VaryingExtents(node);
  const std::vector<Expr>& variables = node.attributes.values;
  const std::set<Expr> distinct(std::from_range, variables);
  if (!std::ranges::equal(varying, variables, {}, &VaryingExtent::variable) ||
      distinct.size() != variables.size() || std::ranges::any_of(variables, [](const Expr& v) {
        return v.kind() != ExprKind::kVariable;
      })) {
    return Fail("each of the loop's variables must be one extent of a carried value, in order");
  }
  if (stops) arguments = GRANARY_TRY(AfterCondition(arguments));
  arguments = WithVariables(std::move(arguments), varying);
  arguments.insert(arguments.begin(), kCounter);
  Infos results = GRANARY_TRY(Call(*node.bodies[0], arguments));
  if (stops) results = GRANARY_TRY(AfterCondition(results));
  results = WithVariables(std::move(results), varying);

  const int64_t carried = node.attributes.index;
  if (carried < 0 || carried >= std::ssize(arguments) || carried > std::ssize(results)) {
    return Fail("the loop does not have {} carried values", carried);
  }
  const std::set<Expr> local = BoundVariables(*node.bodies[0]);
  for (int64_t i = 0; i < std::ssize(results); ++i) {
    StructInfo& result = results[i];
    if (i < carried && result != arguments[i + 1]) {
      return Fail("a carried value starts as {} and becomes {}", Print(arguments[i + 1]),
                  Print(result));
    }
    for (const std::string& name : SymbolicVariables(result)) {
      const Expr variable = Expr::Variable(name);
      if (local.contains(variable) || (i >= carried && distinct.contains(variable)))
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

Result<StructInfo> InferEffect(const Node& node, std::span<const StructInfo> inputs) {
  const Op op = node.op;
  const Shape shape = GRANARY_TRY(SimplifiedAttributes(node)).shape;
  const Infos arguments(inputs.begin(), inputs.end());
  const size_t bodies = op == Op::kIf ? 2 : op == Op::kScan || op == Op::kWhile ? 1 : 0;
  if (node.bodies.size() != bodies) return Fail("{} needs {} bodies", Name(op), bodies);
  if (op == Op::kExtern) return InferExtern(node.attributes, arguments).transform(Tuple);
  if (op == Op::kDraw) {
    if (!arguments.empty()) return Fail("draw takes no inputs");
    return Tuple(Infos(2, StructInfo::Tensor(DType::kU64, {})));
  }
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
      if (op == Op::kBind && node.attributes.values.size() > 1) return Fail("bind takes one value");
      if (arguments !=
          (op == Op::kBind && node.attributes.values.empty() ? Infos{kCounter} : Infos{})) {
        return Fail("{} does not take {}", Name(op), Print(Tuple(arguments)));
      }
      return Tuple({});
  }
}

}  // namespace

Result<StructInfo> Infer(const Node& node, Inputs inputs, std::span<const Function> callees) {
  if (ClassOf(node.op) == OpClass::kEffect) return InferEffect(node, inputs);
  if (!node.bodies.empty()) return Fail("{} has no body", Name(node.op));
  if (!TakesInputCount(node, inputs.size())) {
    return Fail("{} does not take {} inputs", Name(node.op), inputs.size());
  }
  if (node.op == Op::kCall) return InferCall(node.attributes.index, inputs, callees);
  if (node.op == Op::kField) return InferField(node.attributes.index, inputs[0]);
  for (const StructInfo& input : inputs) {
    if (input.kind != StructInfo::Kind::kTensor) return Fail("{} is no tensor", Print(input));
  }

  const DType dtype = GRANARY_TRY(InferType(node, inputs));
  Result<Shape> shape = InferShape(node, inputs);
  if (!shape) shape.error().kind = ErrorKind::kShapeMismatch;
  return StructInfo::Tensor(dtype, GRANARY_TRY(std::move(shape)));
}

}  // namespace granary
