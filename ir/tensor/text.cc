#include "ir/tensor/text.h"

#include <array>
#include <map>
#include <utility>

#include "ir/expr/text.h"
#include "ir/loops/text.h"
#include "support/enum_table.h"

namespace granary {
namespace {

std::string PrintAxes(const std::vector<Axis>& axes) {
  return Format("[{}]", Join(axes, ", ", [](const Axis& axis) {
                  return Format("{} < {}", axis.name, Print(axis.extent));
                }));
}

Result<std::vector<Axis>> ReadAxes(TokenReader& reader) {
  return reader.List("[", "]", [&] -> Result<Axis> {
    const std::string name = GRANARY_TRY(reader.Word());
    GRANARY_TRY(reader.Expect("<"));
    const Expr extent = GRANARY_TRY(ReadExpr(reader));
    if (extent.dtype() != DType::kI64) return reader.Refuse("an extent must be an i64");
    return Axis{name, extent};
  });
}

// The optional parts of softmax weights, in the order in which they are written.
constexpr auto kWeightParts =
    std::to_array<std::pair<std::string_view, std::optional<Expr> SoftmaxWeights::*>>(
        {{"first", &SoftmaxWeights::first},
         {"end", &SoftmaxWeights::end},
         {"length", &SoftmaxWeights::length},
         {"sink", &SoftmaxWeights::sink}});
constexpr auto kZeroRowsWords = std::to_array<std::pair<std::string_view, ZeroRows>>(
    {{"zeroes_masked", ZeroRows::kMasked}, {"zeroes_nan", ZeroRows::kAll}});

std::string PrintReduction(const Reduction& reduction) {
  if (!reduction.softmax)
    return Format("{}{}", Name(reduction.combiner), PrintAxes(reduction.axes));
  const SoftmaxWeights& weights = *reduction.softmax;
  std::string text = Format("softmax{}({})", PrintAxes(reduction.axes), Print(weights.logit));
  for (const auto& [word, part] : kWeightParts) {
    if (weights.*part) text += Format(" {}({})", word, Print(*(weights.*part)));
  }
  for (const auto& [word, zero_rows] : kZeroRowsWords) {
    if (weights.zero_rows == zero_rows) text += Format(" {}", word);
  }
  return text + " of";
}

Result<Reduction> ReadReduction(TokenReader& reader, const NameTypes& types) {
  if (!reader.Accept("softmax")) {
    const ExprKind combiner = GRANARY_TRY(reader.Keyword("a combiner", ExprKindNamed));
    return Reduction{combiner, GRANARY_TRY(ReadAxes(reader))};
  }
  const auto read_part = [&] -> Result<Expr> {
    GRANARY_TRY(reader.Expect("("));
    Expr part = GRANARY_TRY(ReadExpr(reader, types));
    GRANARY_TRY(reader.Expect(")"));
    return part;
  };
  const std::vector<Axis> axes = GRANARY_TRY(ReadAxes(reader));
  SoftmaxWeights weights{GRANARY_TRY(read_part())};
  for (const auto& [word, part] : kWeightParts) {
    if (reader.Accept(word)) weights.*part = GRANARY_TRY(read_part());
  }
  for (const auto& [word, zero_rows] : kZeroRowsWords) {
    if (reader.Accept(word)) weights.zero_rows = zero_rows;
  }
  GRANARY_TRY(reader.Expect("of"));
  return Reduction{ExprKind::kAdd, axes, weights};
}

constexpr auto kAlgorithms = MakeEnumTable<EnumName<Algorithm::Kind>>({
    {Algorithm::Kind::kPrefixSum, "prefix_sum"},
    {Algorithm::Kind::kArgSort, "arg_sort"},
    {Algorithm::Kind::kArgSortDescending, "arg_sort_descending"},
    {Algorithm::Kind::kScatter, "scatter"},
});

std::string PrintAlgorithm(const Algorithm& algorithm) {
  const auto& [kind, operands, axis, combiner] = algorithm;
  return Format("computes {}[{}] along {} {}", kAlgorithms[kind].name, Join(operands, ", "), axis,
                combiner ? Format("with {} ", Name(*combiner)) : "");
}

Result<Algorithm> ReadAlgorithm(TokenReader& reader) {
  const auto named = [](std::string_view name) { return kAlgorithms.Named(name); };
  Algorithm algorithm{GRANARY_TRY(reader.Keyword("an algorithm", named))};
  algorithm.operands = GRANARY_TRY(reader.List("[", "]", [&] { return reader.Word(); }));
  GRANARY_TRY(reader.Expect("along"));
  algorithm.axis = GRANARY_TRY(reader.Integer());
  if (reader.Accept("with"))
    algorithm.combiner = GRANARY_TRY(reader.Keyword("a combiner", ExprKindNamed));
  return algorithm;
}

Result<Operation> ReadOperation(TokenReader& reader, NameTypes& types) {
  Operation operation{};
  operation.dtype = GRANARY_TRY(ReadDType(reader));
  operation.name = GRANARY_TRY(reader.Word());
  operation.axes = GRANARY_TRY(ReadAxes(reader));
  types[operation.name] = operation.dtype;
  if (!reader.Accept("=")) return operation;
  if (reader.Accept("computes")) operation.algorithm = GRANARY_TRY(ReadAlgorithm(reader));
  if (operation.algorithm || reader.Peek() == "{") {
    operation.loops = GRANARY_TRY(ReadBlock(reader, types));
    return operation;
  }
  if (reader.Accept("reduce")) operation.reduction = GRANARY_TRY(ReadReduction(reader, types));
  operation.body = GRANARY_TRY(ReadExpr(reader, types));
  return operation;
}

}  // namespace

std::string Print(const TensorProgram& program) {
  std::string text;
  if (!program.variables.empty()) text = Format("symbolic [{}]\n", Join(program.variables, ", "));
  for (const Operation& operation : program.operations) {
    text += Format("{} {}{}", Name(operation.dtype), operation.name, PrintAxes(operation.axes));
    if (operation.loops) {
      text += Format(" = {}{}", operation.algorithm.transform(PrintAlgorithm).value_or(""),
                     Print(*operation.loops));
    }
    if (operation.body) {
      text += " = ";
      if (operation.reduction) text += Format("reduce {} ", PrintReduction(*operation.reduction));
      text += Print(*operation.body);
    }
    text += "\n";
  }
  const auto name = [&](Tensor result) { return program[result].name; };
  return text + Format("return [{}]\n", Join(program.results, ", ", name));
}

Result<TensorProgram> ParseProgram(std::string_view text) {
  TokenReader reader(text);
  TensorProgram program;
  NameTypes types;
  std::map<std::string, Tensor, std::less<>> tensors;
  if (reader.Accept("symbolic")) {
    program.variables = GRANARY_TRY(reader.List("[", "]", [&] { return reader.Word(); }));
  }
  while (!reader.Accept("return")) {
    const Operation operation = GRANARY_TRY(ReadOperation(reader, types));
    tensors[operation.name] = {program.operations.size()};
    program.operations.push_back(operation);
  }
  program.results = GRANARY_TRY(reader.List("[", "]", [&] -> Result<Tensor> {
    const auto known = tensors.find(reader.Peek());
    if (known == tensors.end()) return reader.Expected("a tensor");
    reader.Take();
    return known->second;
  }));
  GRANARY_TRY(reader.ExpectEnd());
  GRANARY_TRY(Verify(program));
  return program;
}

}  // namespace granary
