#include "ir/tensor/text.h"

#include <map>

#include "ir/expr/text.h"
#include "ir/loops/text.h"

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

Result<Operation> ReadOperation(TokenReader& reader, NameTypes& types) {
  Operation operation{};
  operation.dtype = GRANARY_TRY(ReadDType(reader));
  operation.name = GRANARY_TRY(reader.Word());
  operation.axes = GRANARY_TRY(ReadAxes(reader));
  types[operation.name] = operation.dtype;
  if (!reader.Accept("=")) return operation;
  if (reader.Peek() == "{") {
    operation.loops = GRANARY_TRY(ReadBlock(reader, types));
    return operation;
  }
  if (reader.Accept("reduce")) {
    const ExprKind combiner = GRANARY_TRY(reader.Keyword("a combiner", ExprKindNamed));
    operation.reduction = Reduction{combiner, GRANARY_TRY(ReadAxes(reader))};
  }
  operation.body = GRANARY_TRY(ReadExpr(reader, types));
  return operation;
}

}  // namespace

std::string Print(const TensorProgram& program) {
  std::string text;
  if (!program.variables.empty()) text = Format("symbolic [{}]\n", Join(program.variables, ", "));
  for (const Operation& operation : program.operations) {
    text += Format("{} {}{}", Name(operation.dtype), operation.name, PrintAxes(operation.axes));
    if (operation.loops) text += " = " + Print(*operation.loops);
    if (operation.body) {
      text += " = ";
      if (const auto& reduction = operation.reduction) {
        text += Format("reduce {}{} ", Name(reduction->combiner), PrintAxes(reduction->axes));
      }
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
